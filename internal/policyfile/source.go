package policyfile

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headgate.dev/headgate/internal/policy"
)

// Source serves the policies of a file or folder. No fault takes a policy out of force.
type Source struct {
	log     *slog.Logger
	publish func([]*policy.Policy)
	invalid atomic.Int64

	// Only Open, and then Run, use these.
	watcher    watcher
	inForce    map[string]document
	fileFaults Faults
	logged     map[Fault]bool
	skipped    string
}

// Open loads the policies at path and publishes them. If there is any fault, it returns Faults.
// Each call of publish gets the complete set, with the same *Policy for one that has not changed.
func Open(path string, log *slog.Logger, publish func([]*policy.Policy)) (*Source, error) {
	if info := stat(path); info != nil && !info.IsDir() && !info.Mode().IsRegular() {
		return nil, Faults{{File: path, Cause: "must be a regular file or a folder, so that it can be read again"}}
	}
	s := &Source{log: log, publish: publish}
	if err := s.watcher.open(path, s.newCompiler); err != nil {
		return nil, Faults{unreadable(path, err)}
	}
	valid, faults := resolve(s.watcher.files)
	if len(faults) > 0 {
		return nil, faults
	}
	s.inForce = valid
	s.announce()
	s.noteSkipped()
	return s, nil
}

// Run publishes each change until ctx ends, and then returns nil.
func (s *Source) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(s.watcher.interval()):
			s.poll()
		}
	}
}

// Invalid returns the number of policies and files that now have faults. It is safe to call at any time.
func (s *Source) Invalid() int { return int(s.invalid.Load()) }

func (s *Source) poll() {
	changed, err := s.watcher.poll(sync.OnceValue(s.newCompiler))
	if changed {
		s.reload()
	}
	if err != nil {
		s.report(append(Faults{unreadable(s.watcher.path, err)}, s.fileFaults...))
	} else {
		s.report(s.fileFaults)
	}
}

func (s *Source) newCompiler() *compiler {
	known := make(map[digest]*policy.Policy, len(s.inForce))
	for _, doc := range s.inForce {
		known[doc.digest] = doc.policy
	}
	return &compiler{rootNamespace: metav1.NamespaceDefault, known: known}
}

func (s *Source) reload() {
	next, faults := resolve(s.watcher.files)
	s.fileFaults = slices.Concat(faults, s.keepLastValid(next, faults))
	same := maps.EqualFunc(s.inForce, next, func(a, b document) bool { return a.policy == b.policy })
	removed := slices.DeleteFunc(slices.Sorted(maps.Keys(s.inForce)), func(name string) bool { return next[name].policy != nil })
	if s.inForce = next; len(removed) > 0 {
		s.log.Info("removed policies that the files no longer hold", "path", s.watcher.path, "removed", listNames(removed))
	}
	if !same {
		s.announce()
	}
	s.noteSkipped()
}

func (s *Source) noteSkipped() {
	before := s.skipped
	if s.skipped = describeSkipped(s.watcher.others, s.watcher.files); s.skipped != before && s.skipped != "" {
		s.log.Info("skipped what is not a policy", "path", s.watcher.path, "skipped", s.skipped)
	}
}

// keepLastValid adds to next the policies in force that a fault, or a writer's pause, would otherwise drop.
// It returns a fault for each faulty file that no longer shows some of them.
func (s *Source) keepLastValid(next map[string]document, faults Faults) (missing Faults) {
	faultyIn := map[string]string{}
	for _, fault := range faults {
		faultyIn[fault.Policy] = fault.File
	}
	absent := map[*file][]string{}
	for _, name := range slices.Sorted(maps.Keys(s.inForce)) {
		doc := s.inForce[name]
		if _, replaced := next[name]; replaced {
			continue
		}
		if path, faulty := faultyIn[name]; faulty {
			doc.file = path
			next[name] = doc
		} else if file := s.watcher.files[doc.file]; file != nil {
			absent[file] = append(absent[file], name)
		}
	}
	for file, names := range absent {
		if !file.trustworthy() {
			missing = append(missing, stillInForce(file, names))
		} else if file.unrested == 0 {
			continue
		}
		for _, name := range names {
			next[name] = s.inForce[name]
		}
	}
	return missing
}

func stillInForce(f *file, names []string) Fault {
	state := "has faults"
	if f.blank {
		state = "is empty"
	}
	return Fault{File: f.path, Cause: fmt.Sprintf("the file %s and may be half-written, so these stay in force although they were not found in it: %s", state, listNames(names))}
}

func (s *Source) announce() {
	s.publish(policiesOf(s.inForce))
	if len(s.inForce) == 0 {
		s.log.Warn("found no policies", "path", s.watcher.path)
	} else {
		s.log.Info("loaded policies", "path", s.watcher.path, "policies", len(s.inForce))
	}
}

// report logs the faults that are new, and counts the policies and files that have any.
func (s *Source) report(faults Faults) {
	current, culprits := map[Fault]bool{}, map[Fault]bool{}
	for _, fault := range faults {
		identity := fault
		identity.Line = 0 // An edit further up moves a fault without making it news.
		if !s.logged[identity] && !current[identity] {
			s.logFault(fault)
		}
		current[identity] = true
		culprits[Fault{File: fault.File, Policy: fault.Policy}] = true
	}
	if len(current) == 0 && len(s.logged) > 0 {
		s.log.Info("the policy files are valid again", "path", s.watcher.path)
	}
	s.logged = current
	s.invalid.Store(int64(len(culprits)))
}

func (s *Source) logFault(fault Fault) {
	message := "invalid policy is not in force"
	if fault.Policy == "" {
		message = "invalid policy file; its last valid policies stay in force"
	} else if _, kept := s.inForce[fault.Policy]; kept {
		message = "invalid policy; its last valid spec stays in force"
	}
	s.log.Error(message, "fault", fault.String())
}
