package limiters_test

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"headgate.dev/headgate/limiters"
)

// cached is a gate on a RefusalCache.
type cached struct {
	*rig
	remote *remote
}

func newCached(t *testing.T) *cached {
	store := new(remote)
	return &cached{&rig{Gate: limiters.NewGate(limiters.NewRefusalCache(store), limiters.GateOptions{}), t: t}, store}
}

const (
	fromStore = 1
	fromCache = 0
)

// expect makes a request, and checks its verdict and how many calls reached the store.
func (c *cached) expect(want bool, calls int64, claims ...limiters.Claim) []limiters.Claim {
	c.t.Helper()
	before := c.remote.calls.Load()
	equal(c.t, "granted", c.allows(claims...), want)
	equal(c.t, "calls to the store", c.remote.calls.Load()-before, calls)
	return claims
}

// exhaust uses up a counter and has it remembered. It returns the charge.
func (c *cached) exhaust(rule *limiters.Rule) []limiters.Claim {
	c.t.Helper()
	defer c.expect(false, fromStore, claim(rule, "a", 1))
	return c.expect(true, fromStore, claim(rule, "a", rule.Limit()))
}

func eachTimedRule(t *testing.T, test func(*testing.T, *cached, *limiters.Rule)) {
	for name, algorithm := range algorithms(5, minute, roomy) {
		if name != "Concurrency" {
			bubble(t, name, func(t *testing.T) { test(t, newCached(t), limiters.MustRule("", algorithm)) })
		}
	}
}

func TestAFloodReachesTheStoreOnceASecond(t *testing.T) {
	eachTimedRule(t, func(t *testing.T, c *cached, rule *limiters.Rule) {
		pass(300 * time.Millisecond) // out of step with the cache's own timer
		c.exhaust(rule)
		for i := range 30 {
			pass(100 * time.Millisecond)
			calls := int64(fromCache)
			if i%10 == 9 {
				calls = fromStore
			}
			refused := c.expect(false, calls, claim(rule, "a", 1))[0]
			equal(t, "RetryAfter", refused.RetryAfter, minute-time.Duration(i+1)*100*time.Millisecond)
		}
	})
}

func TestAStateAgesFromWhenItWasAskedFor(t *testing.T) {
	eachTimedRule(t, func(_ *testing.T, c *cached, rule *limiters.Rule) {
		c.remote.back = 400 * time.Millisecond
		c.exhaust(rule)
		c.remote.set(rule, "a", 0)
		pass(599 * time.Millisecond)
		c.expect(false, fromCache, claim(rule, "a", 1))
		pass(time.Millisecond)
		c.expect(true, fromStore, claim(rule, "a", 1))
	})
}

func TestTheCacheNeverGrants(t *testing.T) {
	eachTimedRule(t, func(_ *testing.T, c *cached, rule *limiters.Rule) {
		c.take(claim(rule, "a", 3))
		c.expect(false, fromStore, claim(rule, "a", 3))
		c.expect(false, fromCache, claim(rule, "a", 3))
		c.remote.set(rule, "a", 5)
		c.expect(false, fromStore, claim(rule, "a", 2))
		c.expect(false, fromCache, claim(rule, "a", 0))
	})
}

func TestTheCacheJudgesByTheCurrentRule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, limit := newCached(t), func(n int64) *limiters.Rule { return limiters.MustRule("", window(n, minute, noQueue)) }
		c.exhaust(limit(5))
		c.expect(true, fromStore, shadowed(claim(limit(5), "a", 1)))
		c.expect(true, fromStore, claim(limit(7), "a", 1))
		equal(t, "remaining", c.expect(false, fromCache, claim(limit(7), "a", 2))[0].Remaining, 1)
		equal(t, "RetryAfter", c.expect(false, fromCache, claim(limit(0), "a", 1))[0].RetryAfter, limiters.Never)
	})
}

func TestTheCacheRefusesOnlyIfItKnowsEveryTimedCounter(t *testing.T) {
	eachTimedRule(t, func(t *testing.T, c *cached, rule *limiters.Rule) {
		hourly, slots := limiters.MustRule("", window(1, hour, noQueue)), limiters.MustRule("", inFlight(1, noQueue))
		c.take(claim(hourly, "a", 1))
		c.exhaust(rule)
		c.expect(false, fromStore, claim(rule, "a", 1), claim(hourly, "a", 1))
		refused := c.expect(false, fromCache, claim(rule, "a", 1), claim(hourly, "a", 1))
		equal(t, "RetryAfter", limiters.RetryAfter(refused), hour)
		equal(t, "the answers", answers(refused), "rr")
		c.take(claim(slots, "a", 1))
		refused = c.expect(false, fromStore, claim(rule, "a", 1), claim(slots, "a", 1))
		equal(t, "the answers beside a full concurrency limit", answers(refused), "rr")
	})
}

func TestAConcurrencyLimitIsNeverRefusedFromTheCache(t *testing.T) {
	c, rule := newCached(t), limiters.MustRule("", inFlight(1, noQueue))
	c.exhaust(rule)
	c.expect(false, fromStore, claim(rule, "a", 1))
}

func TestAFailureIsNotRemembered(t *testing.T) {
	eachTimedRule(t, func(t *testing.T, c *cached, rule *limiters.Rule) {
		claims := c.expect(false, fromStore, claim(rule, "a", 6))
		claims[0].Partition, claims[0].Cost, claims[0].State.Used = claim(rule, "b", 0).Partition, 1, 5
		c.remote.down.Store(true)
		_, err := c.Acquire(t.Context(), claims)
		equal(t, "the error", err, errOutage)
		c.remote.down.Store(false)
		c.expect(true, fromStore, claim(rule, "b", 1))
	})
}

func TestARefundIsSeenAtOnce(t *testing.T) {
	eachTimedRule(t, func(t *testing.T, c *cached, rule *limiters.Rule) {
		charge := c.exhaust(rule)
		next := c.wait(claim(rule, "a", 1)).is(t, waiting)
		c.refund(charge)
		next.is(t, granted)
	})
}

func TestAStateFromBeforeARefundIsNotRemembered(t *testing.T) {
	eachTimedRule(t, func(t *testing.T, c *cached, rule *limiters.Rule) {
		charge := c.take(claim(rule, "a", 5))
		c.remote.back = time.Millisecond
		slow := c.wait(claim(rule, "a", 1))
		c.refund(charge)
		pass(2 * time.Millisecond)
		slow.is(t, granted)
	})
}

func TestTheCacheIsHarmlessAroundAMemory(t *testing.T) {
	eachTimedRule(t, func(t *testing.T, _ *cached, rule *limiters.Rule) {
		cache := limiters.NewRefusalCache(limiters.NewMemory(limiters.MemoryOptions{}))
		r := &rig{Gate: limiters.NewGate(cache, limiters.GateOptions{}), t: t}
		equal(t, "admitted", r.admitted(rule), 5)
		equal(t, "admitted later", r.admitted(rule), 0)
	})
}

func TestALoneProcessCannotTellTheCacheFromItsStore(t *testing.T) {
	seeded(t, 10, func(t *testing.T, random *rand.Rand) {
		c, plain := newCached(t), newRig(t, limiters.GateOptions{}, 0)
		rules := []*limiters.Rule{
			limiters.MustRule("", limiters.TokenBucket{Limit: 6, TokensPerPeriod: 2, Period: 300 * time.Millisecond}),
			limiters.MustRule("", window(5, 700*time.Millisecond, noQueue)),
			limiters.MustRule("", limiters.SlidingWindow{Limit: 8, Window: 2 * second}),
		}
		const requests = 500
		for range requests {
			pass(time.Duration(random.IntN(6)) * 10 * time.Millisecond)
			var got, want []limiters.Claim
			for _, i := range random.Perm(len(rules))[random.IntN(len(rules)):] {
				next := claim(rules[i], "a", random.Int64N(4))
				got, want = append(got, next), append(want, next)
			}
			equal(t, "granted", c.allows(got...), plain.allows(want...))
			for i := range got {
				equal(t, "the figures", figuresOf(got[i]), figuresOf(want[i]))
			}
		}
		equal(t, "most requests stayed off the store", c.remote.calls.Load() < requests/2, true)
	})
}

func figuresOf(c limiters.Claim) [4]any { return [4]any{c.Fits, c.Remaining, c.RetryAfter, c.Reset} }

func TestTheCacheIsBoundedAndEmptiesItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := limiters.NewRefusalCache(storeFunc(func(op limiters.Op, claims []limiters.Claim) (bool, error) {
			return limiters.Step(op, claims), nil
		}))
		rule := limiters.MustRule("", window(0, minute, noQueue))
		flood := func(first int) {
			for key := range limiters.MaxRefusals + 10 {
				key += first
				partition := limiters.ID{byte(key), byte(key >> 8), byte(key >> 16)}
				must(cache.Do(t.Context(), limiters.Take, []limiters.Claim{{Rule: rule, Partition: partition}}))
			}
		}
		flood(0)
		equal(t, "states", cache.Remembered(), limiters.MaxRefusals)
		pass(second)
		flood(1 << 20)
		flood(0) // those of the last second, which must not be carried over on top of the new ones
		pass(second)
		equal(t, "states", cache.Remembered(), limiters.MaxRefusals)
		pass(second)
		equal(t, "states", cache.Remembered(), 0)
	})
}
