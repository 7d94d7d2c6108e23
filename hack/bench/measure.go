package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"headgate.dev/headgate/test/rig"
)

const (
	connections    = 2
	profileSeconds = 5
)

// A method is how each row is measured.
type method struct {
	rounds, keys, inFlight int
	duration               time.Duration
	profiles               string // a folder, or ""
}

// A contender is a server or a library.
type contender struct {
	name  string
	role  role
	takes func(row) bool
	// enter starts it, until the rig closes, and shows it every key, so that the rounds measure a steady state.
	enter func(context.Context, *rig.Rig, row) (runner, error)
}

type role int

const (
	ours      role = iota
	rival          // the best of these is what ours is held against
	yardstick      // only shown
)

// A runner is a contender that is ready for its rounds.
type runner interface {
	running() instance
	// run does the row's work for about that long. It fails for one wrong verdict: a fast wrong answer is no result.
	run(context.Context, time.Duration) (tally, error)
	// audit checks, after the rounds, that the work was what the row says.
	audit(context.Context) error
}

// An instance is a running program.
type instance struct {
	addr netip.AddrPort
	// pprof is valid if there is a profile to be had.
	pprof netip.AddrPort
	// pids are the processes whose CPU time counts: its own, and then its store's or its Envoy's.
	pids []int
}

// A tally is what one run did. Only a server has latencies, and only a library's allocations are counted.
type tally struct {
	Decisions, Allocations int
	p50, p99               time.Duration
}

// An entry is one contender in one row.
type entry struct {
	contender
	runner
	row     row
	samples []sample
}

func (e *entry) blame(err error) error {
	if err != nil {
		return fmt.Errorf("row %s: %s: %w", e.row.name, e.name, err)
	}
	return nil
}

// measure starts fresh contenders for the rows and gives them their work in turn, round after
// round, so that a change in the machine's speed falls on all alike.
func (m method) measure(ctx context.Context, heat []row, contenders []contender) ([]*entry, error) {
	r, err := rig.New()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var entries []*entry
	for _, work := range heat {
		fmt.Fprintf(os.Stderr, "%s ", work.name)
		for _, c := range contenders {
			if !c.takes(work) {
				continue
			}
			e := &entry{contender: c, row: m.complete(work)}
			if e.runner, err = c.enter(ctx, r, e.row); err != nil {
				return nil, fmt.Errorf("%w\n%s", e.blame(err), r.Logs())
			}
			entries = append(entries, e)
		}
	}
	if err := m.race(ctx, entries); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, r.Logs())
	}
	return entries, nil
}

func (m method) complete(r row) row {
	if r.keys = m.keys; r.scale != nil {
		r.keys = r.scale(m.keys)
	}
	if r.first == nil {
		r.first = used(1)
	}
	r.inFlight, r.connections, r.cores = cmp.Or(r.inFlight, m.inFlight), cmp.Or(r.connections, connections), cmp.Or(r.cores, 1)
	return r
}

func (m method) race(ctx context.Context, entries []*entry) error {
	for range m.rounds {
		fmt.Fprint(os.Stderr, ".")
		for _, e := range entries {
			duration := m.duration
			if e.row.brief {
				duration /= 4
			}
			if err := e.takeSample(ctx, duration); err != nil {
				return e.blame(err)
			}
		}
	}
	for i, e := range entries {
		if m.profiles != "" && e.running().pprof.IsValid() {
			name := e.row.name
			if earlier := sameRow(entries[:i], e.row.name); len(earlier) > 0 {
				name += fmt.Sprint("-", len(earlier)+1)
			}
			if err := e.profile(ctx, filepath.Join(m.profiles, name+".pprof")); err != nil {
				return e.blame(err)
			}
		}
		if err := e.audit(ctx); err != nil {
			return e.blame(err)
		}
	}
	return nil
}

func (e *entry) takeSample(ctx context.Context, duration time.Duration) error {
	if _, err := e.run(ctx, duration/10); err != nil { // the others have had the caches
		return err
	}
	pids, began := e.running().pids, time.Now()
	before, errBefore := readClocks(pids)
	done, err := e.run(ctx, duration)
	after, errAfter := readClocks(pids)
	took := time.Since(began)
	status, errStatus := processStatus(pids[0])
	if err := errors.Join(errBefore, err, errAfter, errStatus); err != nil {
		return err
	}
	each := func(d time.Duration) float64 { return micros(d) / float64(done.Decisions) }
	others := after.others - before.others
	all := after.own - before.own + others
	e.samples = append(e.samples, sample{
		cpu: each(all), besides: each(others), elapsed: each(took),
		p50: micros(done.p50), p99: micros(done.p99), busy: 100 * all.Seconds() / took.Seconds(),
		resident: float64(status.VmRSS) / 1e6, allocations: float64(done.Allocations) / float64(done.Decisions),
	})
	return nil
}

type clocks struct{ own, others time.Duration }

func readClocks(pids []int) (clocks, error) {
	own, errOwn := cpuTime(pids[:1])
	others, errOthers := cpuTime(pids[1:])
	return clocks{own, others}, errors.Join(errOwn, errOthers)
}

func micros(d time.Duration) float64 { return d.Seconds() * 1e6 }

// profile has a run of its own, as profiling costs CPU.
func (e *entry) profile(ctx context.Context, path string) error {
	var group errgroup.Group
	group.Go(func() error {
		_, err := e.run(ctx, profileSeconds*time.Second)
		return err
	})
	profile, err := rig.Page(e.running().pprof, fmt.Sprint("/debug/pprof/profile?seconds=", profileSeconds))
	if err := errors.Join(err, group.Wait(), os.MkdirAll(filepath.Dir(path), 0o750)); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(profile), 0o600)
}
