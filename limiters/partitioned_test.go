package limiters_test

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"headgate.dev/headgate/limiters"
)

// own is a user's limiter: a concurrency limit that counts its calls.
type own struct {
	limiters.Limiter
	acquire func(int64) (limiters.Lease, error) // replaces Acquire
	closed  atomic.Int64
}

func newOwn(limit int64) *own { return &own{Limiter: must(limiters.New(inFlight(limit, roomy)))} }

func (o *own) Acquire(n int64) (limiters.Lease, error) {
	if o.acquire != nil {
		return o.acquire(n)
	}
	return o.Limiter.Acquire(n)
}

func (o *own) Close() error {
	o.closed.Add(1)
	return o.Limiter.Close()
}

func customPerKey[K comparable](create func(K) limiters.Limiter) *limiters.Partitioned[K] {
	return limiters.NewPartitioned(func(key K) limiters.Partition[K] { return limiters.Custom(key, create) }, limiters.MemoryOptions{})
}

// ownPerKey also returns the limiters that were made, in order.
func ownPerKey[K comparable]() (*limiters.Partitioned[K], *[]*own) {
	var made []*own
	return customPerKey(func(K) limiters.Limiter {
		made = append(made, newOwn(1))
		return made[len(made)-1]
	}), &made
}

func TestKindsOfPartition(t *testing.T) {
	l := limiters.NewPartitioned(func(key string) limiters.Partition[string] {
		return map[string]limiters.Partition[string]{
			"free":     limiters.NoLimit(key),
			"nil rule": limiters.Limit(key, nil),
			"nil made": limiters.Custom(key, func(string) limiters.Limiter { return nil }),
		}[key]
	}, limiters.MemoryOptions{})
	equal(t, "granted with no limit", must(l.Acquire("free", math.MaxInt64)).Granted(), true)
	equal(t, "Available with no limit", l.Available("free"), math.MaxInt64)
	for _, key := range []string{"zero value", "nil rule", "nil made"} {
		lease, err := l.Acquire(key, 1)
		equal(t, key+" fails", err != nil && !lease.Granted() && l.Available(key) == 0, true)
	}
}

func TestClosingPartitions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		custom, made := ownPerKey[int]()
		for _, l := range []*limiters.Partitioned[int]{perKey(inFlight(1, roomy), 0), custom} {
			must(l.Acquire(0, 1))
			w := start(t.Context(), func(ctx context.Context) (limiters.Lease, error) { return l.Wait(ctx, 0, 1) })
			equal(t, "Close", errors.Join(l.Close(), l.Close()), nil)
			w.is(t, limiters.ReasonClosed)
			_, err := l.Wait(t.Context(), 1, 1)
			equal(t, "the error", err, limiters.ErrClosed)
		}
		pass(minute)
		equal(t, "closings", (*made)[0].closed.Load(), 1)
	})
}

func TestCustomPartitionIsDroppedOnlyWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, made := ownPerKey[int]()
		lease := must(l.Acquire(0, 1))
		pass(minute + 5*second)
		equal(t, "granted beside the lease", must(l.Acquire(0, 1)).Granted(), false)
		lease.Release()
		pass(10*second - 1)
		equal(t, "closings before its time", (*made)[0].closed.Load(), 0)
		pass(11 * second)
		equal(t, "closings", (*made)[0].closed.Load(), 1)
		equal(t, "granted afresh", must(l.Acquire(0, 1)).Granted(), true)
		equal(t, "limiters made", len(*made), 2)
	})
}

func TestCustomPartitionOutlivesAWaitForAnotherLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		custom := customPerKey(func(int) limiters.Limiter { return must(limiters.New(inFlight(1, noQueue))) })
		slow := perKey(window(1, minute, roomy), 0)
		must(slow.Acquire(0, 1))
		w := start(t.Context(), func(ctx context.Context) (limiters.Lease, error) {
			return limiters.ChainPartitioned(custom, slow).Wait(ctx, 0, 1)
		})
		pass(minute)
		w.is(t, granted)
		equal(t, "Available", custom.Available(0), 0)
	})
}

func TestCustomPartitionWithAKeyUnequalToItselfIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, made := ownPerKey[float64]()
		must(l.Acquire(math.NaN(), 1)).Release()
		pass(minute)
		equal(t, "closings", (*made)[0].closed.Load(), 1)
		equal(t, "Close", l.Close(), nil)
	})
}
