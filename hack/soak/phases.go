package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"
)

// A phase is the streams' traffic under one kind of abuse.
type phase struct {
	name string
	// fault is done again and again. It leaves the system whole.
	fault func(*system, context.Context, *faults) error
	// witness is a metric of the survivor's that must grow, or the abuse has missed.
	witness string

	floods, hangsUp, losesLogs, overloads bool
	// thenRest stops the traffic afterwards, to see what is left. The first rest sets the baseline.
	thenRest bool
}

const (
	cancellations = `headgate_queue_wait_seconds_count{verdict="cancelled"}`
	fallbacks     = "headgate_store_fallbacks_total"
	storeUp       = "headgate_store_up"
)

// The restarts come first, so that the store and the other replica too live through the rest.
var phases = []phase{
	{name: "calm", thenRest: true},
	{name: "store crashes", fault: (*system).crashStore, witness: fallbacks},
	{name: "replica stops", fault: (*system).stopReplica},
	{name: "replica crashes", fault: (*system).crashReplica},
	{name: "store pauses", fault: (*system).pauseStore, witness: fallbacks},
	{name: "key flood", floods: true},
	{name: "hang-ups", hangsUp: true, witness: cancellations},
	{name: "lost logs", losesLogs: true},
	{name: "edits", fault: (*system).edit, thenRest: true},
	{name: "overload", fault: (*system).pauseStore, overloads: true, witness: fallbacks},
	{name: "recovery", thenRest: true},
}

// faults counts what was done to the system in a phase.
type faults struct {
	stops, crashes int // of a replica
	outages, wipes int // of the store
}

const (
	// faultLength outlasts the store's timeout.
	faultLength = 2 * storeTimeout
	// faultMargin is the calm on each side of a fault.
	faultMargin = 1500 * time.Millisecond
)

func (s *system) runPhase(ctx context.Context, p phase) ([]finding, error) {
	before, err := s.survivor.Scrape()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	end := began.Add(s.phaseLength)
	traffic, stop := context.WithCancel(ctx)
	defer stop()
	var senders sync.WaitGroup
	counted := make([]counts, len(s.streams))
	for i, st := range s.streams {
		senders.Go(func() { counted[i] = s.drive(traffic, p, st, end) })
	}
	var direct overloadCounts
	if p.overloads {
		senders.Go(func() { direct.send(traffic, s.survivor.GRPC, end) })
	}
	done, err := s.repeatFault(ctx, p, end)
	if err != nil {
		return nil, err
	}
	senders.Wait()
	h := history{phase: p, faults: done, length: s.phaseLength, elapsed: time.Since(began)}
	findings := h.judge(s.streams, counted)
	if p.overloads {
		peak, err := peakResident(s.survivor)
		if err != nil {
			return nil, err
		}
		findings = append(findings, h.judgeOverload(s.streams, &direct, peak)...)
	}
	after, err := s.survivor.Scrape()
	if p.witness != "" {
		findings = append(findings, finding{what: p.witness, got: int(after[p.witness] - before[p.witness]), least: 1, most: unbounded})
	}
	return findings, cmp.Or(ctx.Err(), err)
}

func (s *system) repeatFault(ctx context.Context, p phase, end time.Time) (done faults, err error) {
	for p.fault != nil && time.Until(end) > faultMargin+faultLength && sleep(ctx, faultMargin) {
		if err := p.fault(s, ctx, &done); err != nil {
			return done, err
		}
		sleep(ctx, faultMargin)
	}
	return done, nil
}

func (s *system) stopReplica(ctx context.Context, done *faults) error {
	done.stops++
	if err := s.other.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	stopping, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.other.Wait(stopping); err != nil {
		return fmt.Errorf("a replica did not stop cleanly: %w", err)
	}
	sleep(ctx, faultLength)
	return s.other.Restart(ctx)
}

func (s *system) crashReplica(ctx context.Context, done *faults) error {
	done.crashes++
	s.other.Kill()
	sleep(ctx, faultLength)
	return s.other.Restart(ctx)
}

func (s *system) crashStore(ctx context.Context, done *faults) error {
	done.outages++
	done.wipes++
	s.store.Kill()
	sleep(ctx, faultLength)
	return errors.Join(s.store.Restart(ctx), s.awaitMetric(ctx, storeUp, 1))
}

func (s *system) pauseStore(ctx context.Context, done *faults) error {
	done.outages++
	if err := s.store.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	sleep(ctx, faultLength)
	return errors.Join(s.store.Signal(syscall.SIGCONT), s.awaitMetric(ctx, storeUp, 1))
}

// edit adds limits and a policy under new names, breaks the file in two ways, and puts it back. No stream's allowance changes.
func (s *system) edit(ctx context.Context, _ *faults) error {
	name := fmt.Sprint("added-", time.Now().UnixMilli())
	// Every request draws on these, the waiting ones too. The first refuses them all, in shadow.
	shadow := limitYAML(name, "mode: Shadow, when: {cel: 'request.path != \"\"'}, fixedWindow: {limit: 0, window: 1s}")
	roomy := limitYAML(name, "concurrency: {limit: 10000, leaseTimeout: 2s}, queue: {limit: 10}")
	added := policyYAML(name, "global: true", roomy)
	invalid := limitYAML(name, "fixedWindow: {limit: -1, window: 1s}")
	for _, step := range []struct {
		documents         string
		policies, invalid int
	}{
		{policiesOf(s.streams, shadow) + added, 3, 0},
		{policiesOf(s.streams, invalid) + added, 3, 1},
		{policiesOf(s.streams, roomy), 2, 0},
		{"spec: {limits: [", 2, 1},
		{policiesOf(s.streams), 2, 0},
	} {
		_, err := s.writePolicies(step.documents)
		if err := cmp.Or(err, s.awaitMetric(ctx, "headgate_invalid_policies", step.invalid), s.awaitMetric(ctx, "headgate_policies", step.policies)); err != nil {
			return err
		}
	}
	return nil
}
