package limiters_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"headgate.dev/headgate/limiters"
)

func TestNewRuleNamesEachFault(t *testing.T) {
	for _, test := range []struct {
		algorithm limiters.Algorithm
		faults    []string
	}{
		{nil, []string{"nil"}},
		{limiters.TokenBucket{Limit: -1}, []string{"Limit is", "TokensPerPeriod is", " Period is"}},
		{limiters.FixedWindow{Limit: limiters.MaxCount + 1, Window: math.MaxInt64}, []string{"Limit is", "Window is"}},
		{limiters.SlidingWindow{Segments: -1}, []string{"Segments is", "Window is"}},
		{limiters.SlidingWindow{Window: hour, Segments: limiters.MaxSegments + 1}, []string{"Segments is"}},
		{limiters.SlidingWindow{Window: limiters.DefaultSegments - 1}, []string{"Window is"}},
		{limiters.Concurrency{LeaseTimeout: -1, RetryAfter: -1}, []string{"LeaseTimeout is", "RetryAfter is"}},
		{inFlight(1, limiters.Queue{Limit: -1, Order: 2, MaxWait: -1}), []string{"Queue.Limit", "Queue.Order", "Queue.MaxWait"}},
	} {
		_, err := limiters.NewRule("", test.algorithm)
		for _, fault := range test.faults {
			if err == nil || !strings.Contains(err.Error(), fault) {
				t.Errorf("%+v: the error %v does not say %q", test.algorithm, err, fault)
			}
		}
	}
}

func TestWhatNamesACounter(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		r.spent("api", window(5, minute, noQueue))
		r.spent("api", limiters.Concurrency{Limit: 5, LeaseTimeout: minute})
		left := func(name string, algorithm limiters.Algorithm) int64 {
			return r.remaining(limiters.MustRule(name, algorithm), 0)
		}
		equal(t, "with another limit and queue", left("api", window(8, minute, roomy)), 3)
		equal(t, "with another lease timeout", left("api", limiters.Concurrency{Limit: 8, LeaseTimeout: hour}), 3)
		equal(t, "with another name", left("web", window(8, minute, noQueue)), 8)
		equal(t, "with another window", left("api", window(8, hour, noQueue)), 8)
		equal(t, "with another algorithm", left("api", limiters.TokenBucket{Limit: 8, TokensPerPeriod: 8, Period: minute}), 8)
	})
}

func TestGateRejectsBadClaims(t *testing.T) {
	rule := limiters.MustRule("", inFlight(1, noQueue))
	for name, claims := range map[string][]limiters.Claim{
		"a negative cost":   {claim(rule, 0, -1)},
		"one counter twice": {claim(rule, 0, 1), claim(rule, 1, 1), claim(rule, 0, 1)},
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, limiters.GateOptions{}, 0)
			_, acquireErr := r.Acquire(t.Context(), claims)
			_, waitErr := r.Wait(t.Context(), claims)
			equal(t, "both calls fail", acquireErr != nil && waitErr != nil, true)
			equal(t, "Partitions", r.store.Partitions(), 0)
		})
	}
}

func TestFailedRequestCarriesNoEarlierCharge(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		rule, claims := r.spent("", inFlight(1, noQueue))
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		r.waitIn(ctx, claims...).is(t, cancelled)
		r.refund(claims)
		equal(t, "Remaining", r.remaining(rule, 0), 0)
	})
}

func TestExtremesDoNotOverflow(t *testing.T) {
	const decades = 50 * 365 * 24 * hour
	gateTest(t, func(t *testing.T, r *rig) {
		rule, _ := r.spent("", limiters.TokenBucket{Limit: limiters.MaxCount, TokensPerPeriod: 1, Period: decades})
		pass(minute)
		claims := []limiters.Claim{claim(rule, 0, limiters.MaxCount), claim(rule, 1, math.MaxInt64)}
		equal(t, "granted", r.allows(claims...), false)
		for _, d := range []time.Duration{claims[0].RetryAfter, claims[0].Reset} {
			equal(t, "a far but finite time", d > decades && d < limiters.Never, true)
		}
		equal(t, "RetryAfter above the limit", claims[1].RetryAfter, limiters.Never)
	})
}

type flakyStore struct {
	limiters.Store
	failure error
}

func (s *flakyStore) Do(ctx context.Context, op limiters.Op, claims []limiters.Claim) (bool, error) {
	if s.failure != nil {
		return false, s.failure
	}
	return s.Store.Do(ctx, op, claims)
}

func TestStoreFailureReachesEveryWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &flakyStore{Store: limiters.NewMemory(limiters.MemoryOptions{})}
		r := &rig{Gate: limiters.NewGate(store, limiters.GateOptions{}), t: t}
		rule, lease := r.spent("", inFlight(1, roomy))
		first, next := r.wait(claim(rule, 0, 1)), r.wait(claim(rule, 0, 1))
		store.failure = errors.New("down")
		equal(t, "Refund", r.Refund(t.Context(), lease), store.failure)
		first.is(t, "down")
		next.is(t, "down")
		r.hasNoQueues()
	})
}
