package test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"iter"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"

	"headgate.dev/headgate/test/rig"
)

const (
	pauseAfterStart = 250 * time.Millisecond
	timeToReload    = time.Second
	// costHeader is the one header of a response that a case's final cost can read.
	costHeader = "x-cost"
)

var caseFiles = flag.String("cases", "testdata/*.yaml", "a pattern for the files of black-box cases")

func TestCases(t *testing.T) {
	t.Parallel()
	for name, c := range allCases(t) {
		for mode, raw := range map[string]bool{"joined": false, "raw": true} {
			if c.RawHeaders != nil && *c.RawHeaders != raw {
				continue
			}
			t.Run(name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				serveFile(t, c.Policies.file(), c.Flags, append(c.envoyEdits(), rig.RawHeaders(raw))...).play(c.Steps)
			})
		}
	}
}

func TestStoreCases(t *testing.T) {
	t.Parallel()
	for name, c := range allCases(t) {
		replicas, known := map[string]int{"": 3, "one replica": 1, "memory": 0}[c.Only]
		if !known {
			t.Fatalf("%s: only is %q", name, c.Only)
		}
		if replicas == 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			f := startFleet(t, r, replicas, c.Policies.file(), startValkey(t, r).URL, c.Flags...)
			f.behindEnvoy(append(c.envoyEdits(), rig.RawHeaders(c.RawHeaders != nil && *c.RawHeaders))...).play(c.Steps)
			f.expectNoFallback()
		})
	}
}

// allCases yields each case, under its file's name and its own.
func allCases(t *testing.T) iter.Seq2[string, blackBoxCase] {
	paths, err := filepath.Glob(*caseFiles)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s (%v)", *caseFiles, err)
	}
	return func(yield func(string, blackBoxCase) bool) {
		for _, path := range paths {
			for _, c := range readCases(t, path) {
				if !yield(strings.TrimSuffix(filepath.Base(path), ".yaml")+"/"+c.Name, c) {
					return
				}
			}
		}
	}
}

func (c blackBoxCase) envoyEdits() []rig.Edit {
	edits := []rig.Edit{
		rig.Route(c.defaultRoute()),
		rig.Set(rig.ManagerPath+"/access_log/0/typed_config/additional_response_headers_to_log", []string{costHeader}),
	}
	if c.Timeout != "" {
		edits = append(edits, rig.Set(rig.ExtAuthzPath+"/grpc_service/timeout", c.Timeout))
	}
	for _, s := range c.Steps {
		if r := cmp.Or(s.Send, s.Start); r != nil && r.Route != nil {
			edits = append(edits, rig.ExtraRoute(*r.Route))
		}
	}
	return edits
}

func (g *gateway) play(steps []step) {
	var started sync.WaitGroup
	defer started.Wait()
	for i, s := range steps {
		switch {
		case g.t.Failed():
			return
		case s.Send != nil:
			s.check(g.t, i+1, g.sendAll(*s.Send))
		case s.Start != nil:
			started.Go(func() { s.check(g.t, i+1, g.sendAll(*s.Start)) })
			time.Sleep(pauseAfterStart)
		case s.Join:
			started.Wait()
		case s.Edit != nil:
			g.writePolicies(s.Edit.file())
			time.Sleep(timeToReload)
		case s.Sleep > 0:
			time.Sleep(s.Sleep.duration())
		default:
			g.t.Errorf("step %d does nothing", i+1)
		}
	}
}

// An outcome is a reply, or the reason why there was none.
type outcome struct {
	rig.Reply
	err  error
	took time.Duration
}

func (o outcome) String() string {
	switch {
	case errors.Is(o.err, context.DeadlineExceeded):
		return "gone"
	case o.err != nil:
		return o.err.Error()
	}
	return strconv.Itoa(o.Status)
}

func (g *gateway) sendAll(r requests) []outcome {
	outcomes := make([]outcome, max(r.Times, 1))
	var clients errgroup.Group
	clients.SetLimit(max(r.Parallel, 1))
	began := time.Now()
	for i := range outcomes {
		clients.Go(func() error {
			time.Sleep(time.Until(began.Add(time.Duration(i) * r.Every.duration())))
			ctx, cancel := context.WithTimeout(g.t.Context(), cmp.Or(r.GiveUp.duration(), patience))
			defer cancel()
			outcomes[i] = g.attempt(ctx, r.numbered(i+1))
			return nil
		})
	}
	_ = clients.Wait() // errors are in the outcomes
	return outcomes
}

func (g *gateway) attempt(ctx context.Context, request rig.Request) outcome {
	sent := time.Now()
	reply, err := g.envoy.Send(ctx, request)
	return outcome{reply, err, time.Since(sent)}
}

func (r requests) numbered(i int) rig.Request {
	number := strings.NewReplacer("{i}", strconv.Itoa(i))
	headers := http.Header{}
	for name, values := range r.Headers {
		for _, value := range values {
			headers.Add(name, number.Replace(value))
		}
	}
	return rig.Request{
		Method: r.Method, Path: number.Replace(r.Path), Headers: headers, Route: r.Route,
		Order: rig.Order{Hold: r.Hold.duration(), Status: r.Reply.Status, Headers: r.Reply.Headers},
	}
}

func tally(outcomes []outcome) map[string]int {
	counts := map[string]int{}
	for _, o := range outcomes {
		counts[o.String()]++
	}
	return counts
}

func (s step) check(t *testing.T, number int, outcomes []outcome) {
	if got := tally(outcomes); !maps.Equal(got, s.Expect) {
		t.Errorf("step %d: got %v, want %v", number, got, s.Expect)
	}
	last := outcomes[len(outcomes)-1]
	for name, want := range s.Headers {
		if got := last.Headers.Values(name); !headerMatches(got, want) {
			wanted, _ := yaml.Marshal(&want)
			t.Errorf("step %d: %s is %q, want %s", number, name, got, wanted)
		}
	}
	if !regexp.MustCompile(s.Body).MatchString(last.Body) {
		t.Errorf("step %d: the body is %q, want a match for %s", number, last.Body, s.Body)
	}
	if s.Seconds != nil && (last.took < s.Seconds[0].duration() || last.took > s.Seconds[1].duration()) {
		t.Errorf("step %d: took %s, want %v seconds", number, last.took, *s.Seconds)
	}
}

// headerMatches is false for a header that came twice.
func headerMatches(got []string, want yaml.Node) bool {
	switch {
	case want.Tag == "!!null":
		return len(got) == 0
	case len(got) != 1:
		return false
	case want.Kind == yaml.SequenceNode:
		var bounds [2]int
		n, err := strconv.Atoi(got[0])
		return err == nil && want.Decode(&bounds) == nil && bounds[0] <= n && n <= bounds[1]
	}
	return got[0] == want.Value
}
