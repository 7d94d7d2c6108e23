package policyfile

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"
)

const (
	// Polling, unlike inotify, needs no special case for swapped links, replaced folders,
	// network file systems or a file mounted into a container.
	pollInterval = 150 * time.Millisecond
	// intervalPerFile keeps the polling of thousands of files to a small share of a core.
	intervalPerFile = 50 * time.Microsecond

	// restTime is how long a writer may pause before what it has not yet written counts as removed.
	restTime = 3 * time.Second

	// maxPostponements bounds how many polls one restless file can hold up the others.
	maxPostponements = 2

	// timestampGrain is the coarsest clock of a file system. A file that was read sooner than this
	// after it was written can change again without its size or time showing it.
	timestampGrain = 2 * time.Second
)

// watcher keeps the parsed form of the files at a path up to date. It reads a changed file, or
// forgets a deleted one, only when two polls in a row agree, so as not to catch a writer at work.
type watcher struct {
	path      string
	files     map[string]*file
	readings  map[string]reading
	lastSeen  listing
	others    []string
	postponed int
}

// reading records what a file was like when it was last read.
type reading struct {
	state fs.FileInfo
	sum   digest
	final bool // While state holds, reading again would give the same.
}

// open reads every file at once.
func (w *watcher) open(path string, newCompiler func() *compiler) error {
	found, err := find(path)
	if err != nil {
		return err
	}
	*w = watcher{path: path, files: map[string]*file{}, readings: map[string]reading{}, lastSeen: found.files, others: found.others}
	for path, state := range found.files {
		w.refresh(path, state, newCompiler)
	}
	return nil
}

func (w *watcher) interval() time.Duration {
	return max(pollInterval, time.Duration(len(w.files)+len(w.others))*intervalPerFile)
}

// poll calls newCompiler only for a file that has changed.
func (w *watcher) poll(newCompiler func() *compiler) (changed bool, err error) {
	found, err := find(w.path)
	if err != nil {
		w.lastSeen = nil
		return false, err
	}
	before, seen := w.lastSeen, found.files
	w.lastSeen = seen
	// Changes to several files, as when a policy moves between two, are best taken together.
	if !maps.EqualFunc(before, seen, sameState) && w.postponed < maxPostponements {
		w.postponed++
		return false, nil
	}
	w.postponed = 0
	changed = w.forgetDeleted(before, seen) || !slices.Equal(w.others, found.others)
	w.others = found.others
	for path, state := range seen {
		if earlier, ok := before[path]; ok && sameState(earlier, state) {
			changed = w.refresh(path, state, newCompiler) || w.rest(path) || changed
		}
	}
	return changed, nil
}

func (w *watcher) forgetDeleted(before, seen listing) (changed bool) {
	for path := range w.files {
		_, wasThere := before[path]
		if _, isThere := seen[path]; !wasThere && !isThere && before != nil {
			delete(w.files, path)
			delete(w.readings, path)
			changed = true
		}
	}
	return changed
}

func (w *watcher) refresh(path string, state fs.FileInfo, newCompiler func() *compiler) (changed bool) {
	last, known := w.readings[path]
	if last.final && sameState(last.state, state) {
		return false
	}
	started := time.Now()
	content := read(path)
	if known && !sameState(state, stat(path)) {
		return false
	}
	final := (content.err == nil || errors.Is(content.err, errTooLarge)) &&
		state != nil && started.Sub(state.ModTime()).Abs() > timestampGrain
	w.readings[path] = reading{state: state, sum: content.sum(), final: final}
	if known && last.sum == w.readings[path].sum {
		return false
	}
	parsed := content.parse(newCompiler())
	restPolls := max(int(restTime/w.interval()), 1)
	if earlier := w.files[path]; known && os.SameFile(last.state, state) {
		parsed.unrested = restPolls
		parsed.cutShort = parsed.midLine && (!earlier.midLine || earlier.cutShort)
	} else if known && parsed.blank {
		// An empty file in another's place is meant so, unless it has only just been created and its writer follows.
		parsed.blank, parsed.unrested = false, restPolls
	}
	w.files[path] = parsed
	return true
}

// rest counts a poll that found a file unchanged, and reports whether that ends the wait for its writer.
func (w *watcher) rest(path string) (rested bool) {
	f := w.files[path]
	if f.unrested == 0 {
		return false
	}
	if f.unrested--; f.unrested == 0 {
		f.cutShort = false
	}
	return f.unrested == 0
}
