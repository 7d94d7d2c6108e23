package limiters_test

import (
	"context"
	"errors"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"headgate.dev/headgate/limiters"
)

const busy = time.Duration(-1)

func idleFor(l limiters.Limiter) time.Duration {
	if d, idle := l.IdleFor(); idle {
		return d
	}
	return busy
}

func TestIdleForCountsFromTheLastPermitsReturn(t *testing.T) {
	for name, algorithm := range algorithms(1, 10*second, noQueue) {
		bubble(t, name, func(t *testing.T) {
			l := must(limiters.New(algorithm))
			pass(20 * second)
			equal(t, "IdleFor when new", idleFor(l), 20*second)
			must(l.Acquire(1))
			pass(9 * second)
			must(l.Acquire(1)) // a refusal is not use
			equal(t, "IdleFor in use", idleFor(l), busy)
			pass(4 * second)
			l.Available()
			equal(t, "IdleFor", idleFor(l), 3*second)
		})
	}
}

func TestIdleForAfterRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := must(limiters.New(limiters.Concurrency{Limit: 2, LeaseTimeout: 10 * second}))
		lease := must(l.Acquire(1))
		pass(second)
		lease.Release()
		pass(second)
		equal(t, "IdleFor", idleFor(l), second)

		must(l.Acquire(1))
		pass(5 * second)
		must(l.Acquire(1)).Release()
		pass(7 * second)
		equal(t, "IdleFor since the forgotten lease expired", idleFor(l), 2*second)
	})
}

func TestManualLimiterWaitsForTryReplenish(t *testing.T) {
	timed := algorithms(1, 10*second, roomy)
	delete(timed, "Concurrency")
	for name, algorithm := range timed {
		bubble(t, name, func(t *testing.T) {
			l := must(limiters.NewManual(algorithm))
			must(l.Acquire(1))
			w := startWait(t, l, 1)
			pass(9 * second)
			equal(t, "TryReplenish", l.TryReplenish(), true)
			w.is(t, waiting)
			pass(minute)
			w.is(t, waiting)
			l.TryReplenish()
			w.is(t, granted)

			pass(minute)
			equal(t, "Available", l.Available(), 0)
			equal(t, "IdleFor", idleFor(l), busy)
			l.TryReplenish()
			pass(second)
			equal(t, "IdleFor", idleFor(l), second)
		})
	}
}

func TestTryReplenishNeedsAnOpenManualLimiter(t *testing.T) {
	closed := must(limiters.NewManual(window(1, second, noQueue)))
	equal(t, "Close", closed.Close(), nil)
	equal(t, "on a closed limiter", closed.TryReplenish(), false)
	equal(t, "on an automatic one", must(limiters.New(window(1, second, noQueue))).TryReplenish(), false)
	for _, algorithm := range []limiters.Algorithm{inFlight(1, noQueue), limiters.FixedWindow{}} {
		if _, err := limiters.NewManual(algorithm); err == nil {
			t.Errorf("NewManual(%+v) did not fail", algorithm)
		}
	}
}

func TestClose(t *testing.T) {
	for name, algorithm := range algorithms(1, minute, roomy) {
		bubble(t, name, func(t *testing.T) {
			l := must(limiters.New(algorithm))
			lease := must(l.Acquire(1))
			w := startWait(t, l, 1)
			equal(t, "Close", errors.Join(l.Close(), l.Close()), nil)
			w.is(t, limiters.ReasonClosed).advises(t, 0)
			lease.Release()
			startWait(t, l, 1).is(t, limiters.ErrClosed.Error())
			equal(t, "Available", l.Available(), 0)
		})
	}
}

func TestBadRequestsTakeNothing(t *testing.T) {
	l := must(limiters.New(window(2, hour, roomy)))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, negative := l.Acquire(-1)
	_, large := l.Wait(t.Context(), 3)
	_, ended := l.Wait(ctx, 1)
	equal(t, "a negative count fails", negative != nil, true)
	equal(t, "ErrExceedsLimit", errors.Is(large, limiters.ErrExceedsLimit), true)
	equal(t, "the error of an ended context", ended, context.Canceled)
	equal(t, "Available", l.Available(), 2)
}

func TestOldLeaseCannotReleaseANewOne(t *testing.T) {
	l := must(limiters.New(inFlight(1, noQueue)))
	var old limiters.Lease
	for range 100 {
		lease := must(l.Acquire(1))
		old.Release()
		equal(t, "Available", l.Available(), 0)
		lease.Release()
		old = lease
	}
}

func TestMetadata(t *testing.T) {
	tier, rank := limiters.NewMetadataKey[string]("tier"), limiters.NewMetadataKey[int]("rank")
	gold := rank.With(tier.With(limiters.Refuse("busy", second), "gold"), 1)
	changed := limiters.MetadataReason.With(limiters.MetadataRetryAfter.With(tier.With(gold, "tin"), minute), "closed")

	for lease, want := range map[limiters.Lease]map[string]any{
		gold:                                {"retry-after": second, "reason": "busy", "tier": "gold", "rank": 1},
		changed:                             {"retry-after": minute, "reason": "closed", "tier": "tin", "rank": 1},
		limiters.Grant(nil):                 {},
		limiters.Refuse("", limiters.Never): {},
	} {
		if got := maps.Collect(lease.Metadata()); !maps.Equal(got, want) {
			t.Errorf("Metadata = %v, want %v", got, want)
		}
	}
	equal(t, "Reason", changed.Reason(), "closed")
	retryAfter, _ := limiters.MetadataRetryAfter.Get(changed)
	equal(t, "the retry time", retryAfter, minute)
	number, _ := rank.Get(gold)
	equal(t, "the rank", number, 1)
	_, found := limiters.NewMetadataKey[int]("tier").Get(gold)
	equal(t, "found as another type", found, false)
}
