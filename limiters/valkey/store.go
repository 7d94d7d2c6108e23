// Package valkey is a [limiters.Store] on Valkey or Redis 7, so that any number of
// processes admit exactly one limit between them.
//
// Each request is decided against all its limits by one script, on the store's
// clock. One batch is in flight at a time: the requests that arrive meanwhile go
// in the next, so a lone request waits for nothing and a busy store does little
// for each. Wrap a Store in [limiters.NewRefusalCache] to keep floods off it, and
// in [limiters.NewFallback] to go on deciding while it fails.
package valkey

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"headgate.dev/headgate/limiters"
)

// maxBacklog bounds the refunds and releases that wait for the store.
const maxBacklog = 1 << 17

// Store is a connection to a standalone store, to one behind Sentinel, or to a
// cluster. It is safe for concurrent use.
//
// When a call fails, the store is out of use: requests fail at once with
// [limiters.ErrStoreFailed], until a probe on a new connection succeeds. A charge is
// never sent twice. Refunds and renewals return before the store has had them, but
// reach it ahead of this process's later requests, unless thousands are waiting;
// releases outlast an outage.
type Store struct {
	options Options
	script  *script

	wake      chan struct{}
	stop      func()
	stopped   chan struct{}
	tried     chan struct{} // closed once the first connection has succeeded or failed
	isCluster atomic.Bool   // written under mu
	replicas  atomic.Int64
	observer  atomic.Pointer[func(time.Duration)]

	mu       sync.Mutex
	down     error // nil while the store is in use
	waiting  batch
	failures map[Cause]uint64
}

// batch is the work for one round trip.
type batch struct {
	settlements []settlement
	requests    []*request
}

// request is a Take or a Peek. The worker owns it until it signals done.
type request struct {
	op     limiters.Op
	claims []limiters.Claim
	leases []limiters.Receipt // scratch for the worker

	granted bool
	err     error
	owed    []settlement // what was charged although it failed
	done    chan struct{}
}

var requests = sync.Pool{New: func() any { return &request{done: make(chan struct{}, 1)} }}

// settlement is a Refund, a Renew or a Force of one claim.
type settlement struct {
	op        limiters.Op
	rule      limiters.Shape
	partition limiters.ID
	cost      int64
	receipt   limiters.Receipt
}

func newSettlement(op limiters.Op, c *limiters.Claim) settlement {
	return settlement{op, c.Rule.Shape(), c.Partition, c.Cost, c.Receipt}
}

// isRelease reports whether sending it twice, or late, does no harm.
func (s *settlement) isRelease() bool {
	return s.op == limiters.Refund && s.rule.Kind == limiters.KindConcurrency
}

// New returns a store that connects in the background, and again whenever it must. It fails
// only if the options are wrong or their files cannot be read. The caller must call [Store.Close].
func New(options Options) (*Store, error) { return start(options, countersScript) }

func start(options Options, counters *script) (*Store, error) {
	if err := options.setDefaults(); err != nil {
		return nil, err
	}
	if _, err := options.clientOption(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Store{
		options: options, script: counters, stop: stop,
		wake: make(chan struct{}, 1), stopped: make(chan struct{}), tried: make(chan struct{}),
		down: errConnecting, failures: map[Cause]uint64{},
	}
	for cause := range explanations {
		s.failures[cause] = 0
	}
	go newWorker(s).run(ctx)
	return s, nil
}

// Close sends the releases that are waiting, and disconnects. Later requests fail with [limiters.ErrClosed].
func (s *Store) Close() error {
	s.stop()
	<-s.stopped
	return nil
}

// Replicas returns the number of processes last seen using the store with this prefix, at least 1.
func (s *Store) Replicas() int { return max(int(s.replicas.Load()), 1) }

// Err returns why the store is out of use, or nil if it is in use.
func (s *Store) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.down
}

// Failures returns how often each cause has occurred, failed probes included.
func (s *Store) Failures() map[Cause]uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.failures)
}

// ObserveRoundTrips has observe told how long each batch took, failed ones too. It must be quick, as the next batch waits for it.
func (s *Store) ObserveRoundTrips(observe func(time.Duration)) { s.observer.Store(&observe) }

func (s *Store) noteRoundTrip(began time.Time) {
	if observe := s.observer.Load(); observe != nil {
		(*observe)(time.Since(began))
	}
}

// Do implements [limiters.Store]. It does not heed ctx: a call ends by [Options.Timeout],
// and its caller must learn whether it was charged.
func (s *Store) Do(_ context.Context, op limiters.Op, claims []limiters.Claim) (bool, error) {
	if err := supports(claims); err != nil || len(claims) == 0 {
		return err == nil, err
	}
	if op <= limiters.Peek {
		if err := limiters.Distinct(claims); err != nil {
			return false, err
		}
		s.awaitFirstConnection()
	}
	if s.isCluster.Load() && spansPartitions(claims) {
		return limiters.InTurn(op, claims, func(c *limiters.Claim) limiters.ID { return c.Partition }, s.do)
	}
	return s.do(op, claims)
}

func supports(claims []limiters.Claim) error {
	if len(claims) > maxClaims {
		return fmt.Errorf("valkey: a request has %d limits, and may have at most %d", len(claims), maxClaims)
	}
	for i := range claims {
		switch rule := claims[i].Rule.Shape(); {
		case rule.Tick%time.Microsecond != 0 || rule.Span%time.Microsecond != 0:
			return errors.New("valkey: a rule's durations must be whole microseconds")
		case rule.Kind == limiters.KindConcurrency && rule.Span == 0:
			return errors.New("valkey: a concurrency limit needs a LeaseTimeout, or a process that died would hold its permits for ever")
		}
	}
	return nil
}

func spansPartitions(claims []limiters.Claim) bool {
	for i := range claims[1:] {
		if claims[i+1].Partition != claims[0].Partition {
			return true
		}
	}
	return false
}

// awaitFirstConnection keeps a process that has just started from taking a healthy store for a failed one.
func (s *Store) awaitFirstConnection() {
	select {
	case <-s.tried:
		return
	default:
	}
	select {
	case <-s.tried:
	case <-time.After(s.options.Timeout):
	}
}

func (s *Store) do(op limiters.Op, claims []limiters.Claim) (bool, error) {
	if op > limiters.Peek {
		err := s.settle(op, claims)
		return limiters.Step(op, claims), err
	}
	r := requests.Get().(*request)
	r.op, r.claims = op, claims
	err := s.enqueue(r)
	if err == nil {
		err = s.await(r)
	}
	granted := r.granted && err == nil
	*r = request{done: r.done, leases: r.leases[:0]}
	requests.Put(r)
	return granted, err
}

func (s *Store) await(r *request) error {
	<-r.done
	if len(r.owed) > 0 {
		s.settleLater(r.owed)
	}
	return r.err
}

func (s *Store) enqueue(r *request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down != nil {
		return s.down
	}
	if s.isCluster.Load() && spansPartitions(r.claims) { // it has only now turned out to be a cluster
		return errConnecting
	}
	s.waiting.requests = append(s.waiting.requests, r)
	s.wakeWorkerLocked()
	return nil
}

func (s *Store) settle(op limiters.Op, claims []limiters.Claim) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range claims {
		c := &claims[i]
		if !needs(op, c) {
			continue
		}
		if len(s.waiting.settlements) >= maxBacklog {
			s.failures[CauseBacklog]++
			return errBacklog
		}
		if next := newSettlement(op, c); s.down == nil || next.isRelease() {
			s.waiting.settlements = append(s.waiting.settlements, next)
		}
	}
	s.wakeWorkerLocked()
	return nil
}

// needs reports whether op does anything to a claim's counter.
func needs(op limiters.Op, c *limiters.Claim) bool {
	switch op {
	case limiters.Renew:
		return c.Leased()
	case limiters.Force:
		return c.Cost > 0 && c.Rule.Shape().Kind != limiters.KindConcurrency
	}
	return c.Charged
}

func (s *Store) wakeWorkerLocked() {
	if len(s.wake) == 0 {
		s.wake <- struct{}{}
	}
}

// maxBatch is the most requests, and the most settlements, that must fit in one timeout.
const maxBatch = 2048

// take moves the next batch into b, whose buffers it reuses.
func (s *Store) take(b *batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b.settlements, b.requests = b.settlements[:0], b.requests[:0]
	b.settlements, s.waiting.settlements = moveFirst(b.settlements, s.waiting.settlements)
	b.requests, s.waiting.requests = moveFirst(b.requests, s.waiting.requests)
	if len(s.waiting.settlements)+len(s.waiting.requests) > 0 {
		s.wakeWorkerLocked()
	}
}

func moveFirst[T any](empty, from []T) (taken, left []T) {
	if len(from) <= maxBatch {
		return from, empty
	}
	return append(empty, from[:maxBatch]...), from[maxBatch:]
}

func (s *Store) count(cause Cause) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures[cause]++
}

// setUp puts the store in use.
func (s *Store) setUp(isCluster bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = nil
	s.isCluster.Store(isCluster)
	s.wakeWorkerLocked()
}

// setDown takes the store out of use, and fails the requests that were waiting for it.
// Of the settlements that were, and those that are unsure, it keeps the releases.
func (s *Store) setDown(err error, unsure []settlement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = err
	for _, r := range s.waiting.requests {
		r.err = err
		r.done <- struct{}{}
	}
	s.waiting.requests = nil
	s.waiting.settlements = slices.DeleteFunc(append(s.waiting.settlements, unsure...), func(s settlement) bool { return !s.isRelease() })
}

// settleLater queues settlements that the store did not run.
func (s *Store) settleLater(settlements []settlement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting.settlements = append(s.waiting.settlements, settlements...)
	s.wakeWorkerLocked()
}
