package limiters_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"headgate.dev/headgate/limiters"
)

const (
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
)

// bubble runs a subtest on a fake clock.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// seeded runs a test on a fake clock, once for each seed.
func seeded(t *testing.T, seeds uint64, test func(*testing.T, *rand.Rand)) {
	t.Helper()
	for seed := range seeds {
		bubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// pass moves the fake clock, and lets all that is then due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %+v, want %+v", what, got, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// algorithms returns one of each, with all permits back within a window.
func algorithms(limit int64, window time.Duration, queue limiters.Queue) map[string]limiters.Algorithm {
	return map[string]limiters.Algorithm{
		"TokenBucket":   limiters.TokenBucket{Limit: limit, TokensPerPeriod: max(limit, 1), Period: window, Queue: queue},
		"FixedWindow":   limiters.FixedWindow{Limit: limit, Window: window, Queue: queue},
		"SlidingWindow": limiters.SlidingWindow{Limit: limit, Window: window, Queue: queue},
		"Concurrency":   limiters.Concurrency{Limit: limit, LeaseTimeout: window, Queue: queue},
	}
}

func window(limit int64, length time.Duration, queue limiters.Queue) limiters.Algorithm {
	return limiters.FixedWindow{Limit: limit, Window: length, Queue: queue}
}

func inFlight(limit int64, queue limiters.Queue) limiters.Algorithm {
	return limiters.Concurrency{Limit: limit, Queue: queue}
}

var (
	noQueue = limiters.Queue{}
	roomy   = limiters.Queue{Limit: 100}
)

// perKey returns a limiter with a partition for each number.
func perKey(algorithm limiters.Algorithm, maxPartitions int) *limiters.Partitioned[int] {
	rule := limiters.MustRule("", algorithm)
	return limiters.NewPartitioned(func(key int) limiters.Partition[int] { return limiters.Limit(key, rule) },
		limiters.MemoryOptions{MaxPartitions: maxPartitions})
}

// call is a request that runs in a goroutine of its own.
type call struct {
	cancel   context.CancelFunc
	finished chan struct{}
	at       time.Time
	lease    limiters.Lease
	err      error
}

// start makes a request, and returns once it is answered or waits.
func start(ctx context.Context, request func(context.Context) (limiters.Lease, error)) *call {
	c := &call{finished: make(chan struct{})}
	ctx, c.cancel = context.WithCancel(ctx)
	go func() {
		defer close(c.finished)
		c.lease, c.err = request(ctx)
		c.at = time.Now()
	}()
	synctest.Wait()
	return c
}

func startWait(t *testing.T, l limiters.Limiter, n int64) *call {
	return start(t.Context(), func(ctx context.Context) (limiters.Lease, error) { return l.Wait(ctx, n) })
}

const (
	waiting = "waiting"
	granted = "granted"
)

// state is waiting, granted, the reason of a refusal, or the text of an error.
func (c *call) state() string {
	synctest.Wait()
	select {
	case <-c.finished:
	default:
		return waiting
	}
	switch {
	case c.err != nil:
		return c.err.Error()
	case c.lease.Granted():
		return granted
	default:
		return c.lease.Reason()
	}
}

func (c *call) is(t *testing.T, want string) *call {
	t.Helper()
	equal(t, "the request", c.state(), want)
	return c
}

func (c *call) advises(t *testing.T, want time.Duration) {
	t.Helper()
	got, _ := c.lease.RetryAfter()
	equal(t, "RetryAfter", got, want)
}

// rig is a gate on a memory store.
type rig struct {
	*limiters.Gate
	store *limiters.Memory
	t     *testing.T
}

func newRig(t *testing.T, options limiters.GateOptions, maxPartitions int) *rig {
	store := limiters.NewMemory(limiters.MemoryOptions{MaxPartitions: maxPartitions})
	return &rig{limiters.NewGate(store, options), store, t}
}

func claim(rule *limiters.Rule, key any, cost int64) limiters.Claim {
	return limiters.Claim{Rule: rule, Partition: limiters.HashID(fmt.Append(nil, key)), Cost: cost}
}

// allows makes a request that does not wait.
func (r *rig) allows(claims ...limiters.Claim) bool {
	return must(r.Acquire(r.t.Context(), claims)).Granted
}

// take makes a request that must be granted, and returns its answered claims.
func (r *rig) take(claims ...limiters.Claim) []limiters.Claim {
	r.t.Helper()
	equal(r.t, "granted", r.allows(claims...), true)
	return claims
}

func (r *rig) remaining(rule *limiters.Rule, key any) int64 {
	claims := []limiters.Claim{claim(rule, key, 0)}
	r.allows(claims...)
	return claims[0].Remaining
}

func (r *rig) refund(claims []limiters.Claim) {
	if err := r.Refund(context.Background(), claims); err != nil {
		r.t.Error(err)
	}
}

func (r *rig) wait(claims ...limiters.Claim) *call { return r.waitIn(r.t.Context(), claims...) }

func (r *rig) waitIn(ctx context.Context, claims ...limiters.Claim) *call {
	return start(ctx, func(ctx context.Context) (limiters.Lease, error) {
		verdict, err := r.Wait(ctx, claims)
		if verdict.Granted {
			return limiters.Grant(func() { r.refund(claims) }), err
		}
		return limiters.Refuse(verdict.Reason, limiters.RetryAfter(claims)), err
	})
}

func (r *rig) hasNoQueues() {
	r.t.Helper()
	equal(r.t, "waiters", r.Waiters(), 0)
	equal(r.t, "queues and groups", r.Bookkeeping(), 0)
}
