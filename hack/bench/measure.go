package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"headgate.dev/headgate/hack/bench/load"
	"headgate.dev/headgate/test/rig"
)

const (
	connections = 2
	warmUp      = 300 * time.Millisecond
)

// A method is how each row is measured.
type method struct {
	rounds, keys, inFlight int
	duration               time.Duration
}

// An entry is one server in one row.
type entry struct {
	server  string
	load    load.Load
	pids    []int
	want    load.Verdict
	samples []sample
}

// A sample is one round. Times are in microseconds.
type sample struct {
	cpuPerDecision, p50, p99 float64
	// busy is the share of its core that the server used. Far below 1, the load was the limit.
	busy float64
}

// measure starts fresh servers and gives them the row's load in turn, round after round, so that
// a change in the machine's speed falls on all alike.
func (m method) measure(ctx context.Context, work row, servers []server) ([]*entry, error) {
	r, err := rig.New()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var entries []*entry
	for _, s := range servers {
		if api, able := s.api(work); able {
			e, err := m.prepare(ctx, r, work, s, api)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s.name, err)
			}
			entries = append(entries, e)
		}
	}
	for round := range m.rounds {
		fmt.Fprintf(os.Stderr, "%s: round %d of %d\n", work.name, round+1, m.rounds)
		for _, e := range entries {
			if err := e.takeSample(ctx, m.duration); err != nil {
				return nil, fmt.Errorf("%s: %w\n%s", e.server, err, r.Logs())
			}
		}
	}
	return entries, nil
}

// prepare starts a server and shows it every key, so that the rounds measure a steady state.
func (m method) prepare(ctx context.Context, r *rig.Rig, work row, s server, api load.API) (*entry, error) {
	running, err := s.start(ctx, r, work)
	if err == nil && work.throughEnvoy {
		running.addr, err = behindEnvoy(ctx, r, running.addr, work.policy)
	}
	if err != nil {
		return nil, err
	}
	e := &entry{server: s.name, pids: running.pids, want: work.verdict()}
	e.load = load.Load{Addr: running.addr, API: api, Keys: m.keys, InFlight: cmp.Or(work.inFlight, m.inFlight), Connections: connections}
	if work.maxKeys > 0 {
		e.load.Keys = min(m.keys, work.maxKeys)
	}
	if s.alwaysAllow {
		e.want = load.Allowed
	}
	_, err = e.load.Fill(ctx)
	return e, err
}

func (e *entry) takeSample(ctx context.Context, duration time.Duration) error {
	if _, err := e.load.Sustain(ctx, min(warmUp, duration)); err != nil {
		return err
	}
	began := time.Now()
	before, errBefore := cpuSeconds(e.pids)
	result, err := e.load.Sustain(ctx, duration)
	after, errAfter := cpuSeconds(e.pids)
	if err := errors.Join(errBefore, err, errAfter); err != nil {
		return err
	}
	if err := checkVerdicts(result, e.want); err != nil {
		return err
	}
	e.samples = append(e.samples, sample{
		cpuPerDecision: (after - before) * 1e6 / float64(len(result.Latencies)),
		p50:            result.Percentile(50).Seconds() * 1e6,
		p99:            result.Percentile(99).Seconds() * 1e6,
		busy:           (after - before) / time.Since(began).Seconds(),
	})
	return nil
}

// checkVerdicts fails unless every reply is the wanted one: a fast wrong answer is no result.
func checkVerdicts(result load.Result, want load.Verdict) error {
	if right := result.Count[want]; right == 0 || right != len(result.Latencies) {
		return fmt.Errorf("wrong verdicts: %d allowed, %d denied and %d failed",
			result.Count[load.Allowed], result.Count[load.Denied], result.Count[load.Failed])
	}
	return nil
}
