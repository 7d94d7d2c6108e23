package limiters_test

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"headgate.dev/headgate/limiters"
)

// outage is a gate on a Fallback whose store can be switched off.
type outage struct {
	*rig
	remote   *remote
	fallback *limiters.Fallback
	replicas int
}

func newOutage(t *testing.T, replicas int) *outage {
	o := &outage{remote: new(remote), replicas: replicas}
	local := limiters.NewMemory(limiters.MemoryOptions{})
	o.fallback = limiters.NewFallback(o.remote, local, func() int { return o.replicas })
	o.rig = &rig{limiters.NewGate(o.fallback, limiters.GateOptions{}), local, t}
	return o
}

func (o *outage) begin() *outage { o.remote.down.Store(true); return o }
func (o *outage) end()           { o.remote.down.Store(false) }

// admitted makes requests of cost 1 until one is refused.
func (r *rig) admitted(rule *limiters.Rule) (n int64) {
	for n <= rule.Limit() && r.allows(claim(rule, "a", 1)) {
		n++
	}
	return n
}

func failing(name string, mode limiters.FailureMode, algorithm limiters.Algorithm) *limiters.Rule {
	return limiters.MustRule(name, algorithm).OnStoreFailure(mode)
}

func TestAShareIsTheLimitOverTheReplicasRoundedUp(t *testing.T) {
	for _, c := range []struct{ limit, replicas, share int64 }{{10, 1, 10}, {10, 0, 10}, {10, 3, 4}, {9, 3, 3}, {1, 5, 1}, {0, 3, 0}} {
		for name, algorithm := range algorithms(c.limit, minute, noQueue) {
			bubble(t, name, func(t *testing.T) {
				o, rule := newOutage(t, int(c.replicas)), limiters.MustRule("", algorithm)
				equal(t, "admitted by the store", o.admitted(rule), c.limit)
				equal(t, "decisions without it", o.fallback.Decisions(), 0)
				equal(t, "admitted in the outage", o.begin().admitted(rule), c.share)
				equal(t, "decisions without it", o.fallback.Decisions(), uint64(c.share+1))
			})
		}
	}
}

func TestABucketsSharesTogetherRefillAtItsRate(t *testing.T) {
	const periods = 60
	for _, c := range []struct{ tokens, replicas int64 }{{1, 1}, {1, 3}, {1, 10}, {4, 3}, {6, 3}, {7, 2}} {
		synctest.Test(t, func(t *testing.T) {
			o := newOutage(t, int(c.replicas)).begin()
			rule := limiters.MustRule("", limiters.TokenBucket{Limit: 300, TokensPerPeriod: c.tokens, Period: second})
			equal(t, "admitted at once", o.admitted(rule), 300/c.replicas)
			var refilled int64
			for range periods {
				pass(second)
				refilled += o.admitted(rule)
			}
			// The last refill may be yet to come.
			if most := periods * c.tokens / c.replicas; refilled > most || refilled < most-c.tokens+1 {
				t.Errorf("with %+v, a share refilled by %d in %d periods, want %d", c, refilled, periods, most)
			}
		})
	}
}

func TestAShareIsNotWrittenBackAndLastsIntoTheNextOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, rule := newOutage(t, 2), limiters.MustRule("", window(10, minute, noQueue))
		equal(t, "admitted in the outage", o.begin().admitted(rule), 5)
		o.end()
		equal(t, "admitted after it", o.admitted(rule), 10)
		equal(t, "admitted in the next", o.begin().admitted(rule), 0)
	})
}

func TestACostAboveTheShareMayComeBack(t *testing.T) {
	o, rule := newOutage(t, 3).begin(), limiters.MustRule("", window(9, minute, noQueue))
	claims := []limiters.Claim{claim(rule, "a", 4), claim(rule, "b", 10)}
	equal(t, "granted", o.allows(claims...), false)
	equal(t, "RetryAfter above the share", claims[0].RetryAfter, limiters.OutageRetryAfter)
	equal(t, "RetryAfter above the limit", claims[1].RetryAfter, limiters.Never)
	equal(t, "the claim's rule", claims[0].Rule, rule)
}

func TestFailureModesTogether(t *testing.T) {
	one := window(1, hour, noQueue)
	local := claim(failing("local", limiters.FailLocal, one), "a", 1)
	allow := claim(failing("allow", limiters.FailAllow, one), "a", 1)
	deny := claim(failing("deny", limiters.FailDeny, one), "a", 1)
	// Each claim's answer is written as c if charged, s if skipped, r if it refuses, and - if none of these.
	for name, c := range map[string]struct {
		claims        []limiters.Claim
		first, second string
		err           error
	}{
		"local":                  {[]limiters.Claim{local}, "c", "r", nil},
		"allow":                  {[]limiters.Claim{allow}, "s", "s", nil},
		"deny":                   {[]limiters.Claim{deny}, "r", "r", errOutage},
		"allow and local":        {[]limiters.Claim{allow, local}, "sc", "sr", nil},
		"all three":              {[]limiters.Claim{local, deny, allow}, "-rs", "-rs", errOutage},
		"a shadow that denies":   {[]limiters.Claim{shadowed(deny), local}, "sc", "sr", nil},
		"a shadow that is local": {[]limiters.Claim{shadowed(local), allow}, "cs", "-s", nil},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOutage(t, 1).begin()
			for _, want := range []string{c.first, c.second} {
				verdict, err := o.Acquire(t.Context(), c.claims)
				equal(t, "the error", err, c.err)
				equal(t, "the answers", answers(c.claims), want)
				equal(t, "granted", verdict.Granted, !slices.Contains([]byte(want), 'r'))
			}
			o.end()
			o.take(c.claims...)
			equal(t, "the answers after the outage", answers(c.claims), "ccc"[:len(c.claims)])
		})
	}
}

func answers(claims []limiters.Claim) (text string) {
	for _, c := range claims {
		switch {
		case c.Refuses():
			text += "r"
		case c.Charged:
			text += "c"
		case c.Skipped:
			text += "s"
		default:
			text += "-"
		}
	}
	return text
}

func TestOnlyAStoreFailureIsFallenBackFrom(t *testing.T) {
	closed := storeFunc(func(limiters.Op, []limiters.Claim) (bool, error) { return false, limiters.ErrClosed })
	fallback := limiters.NewFallback(closed, limiters.NewMemory(limiters.MemoryOptions{}), func() int { return 1 })
	_, err := fallback.Do(t.Context(), limiters.Take, []limiters.Claim{claim(failing("", limiters.FailAllow, timedSlot), "a", 1)})
	equal(t, "it is ErrClosed", errors.Is(err, limiters.ErrClosed), true)
	equal(t, "decisions", fallback.Decisions(), 0)
}

func TestASkippedLimitHasAllItsPermitsAvailable(t *testing.T) {
	o := newOutage(t, 1).begin()
	limiter := sharedPerKey(o.Gate, failing("", limiters.FailAllow, window(7, minute, noQueue)))
	equal(t, "available", limiter.Available("a"), 7)
}

func TestASkippedClaimKeepsNoEarlierState(t *testing.T) {
	o, algorithm := newOutage(t, 1).begin(), limiters.SlidingWindow{Limit: 5, Window: hour}
	claims := o.take(claim(failing("", limiters.FailLocal, algorithm), "a", 1))
	claims[0].Rule = failing("", limiters.FailAllow, algorithm)
	o.take(claims...)
	equal(t, "used", claims[0].State.Used, 0)
}

func TestARefundGoesToWhereTheChargeWasMade(t *testing.T) {
	for name, algorithm := range algorithms(5, minute, noQueue) {
		bubble(t, name, func(t *testing.T) {
			o, rule := newOutage(t, 1), limiters.MustRule("", algorithm)
			before := o.take(claim(rule, "a", 2))
			during := o.begin().take(claim(rule, "a", 3))
			o.end()
			o.refund(during)
			equal(t, "used in the store", o.remote.used(rule, "a"), 2)
			equal(t, "left in memory", o.begin().remaining(rule, "a"), 5)
			o.take(claim(rule, "a", 1))
			o.end()
			o.refund(before)
			equal(t, "used in the store", o.remote.used(rule, "a"), 0)
			equal(t, "left in memory", o.begin().remaining(rule, "a"), 4)
		})
	}
}

func TestOneRefundCanGoToBothPlaces(t *testing.T) {
	o, rule := newOutage(t, 1), limiters.MustRule("", inFlight(1, noQueue))
	claims := append(o.take(claim(rule, "a", 1)), o.begin().take(claim(rule, "b", 1))...)
	o.end()
	o.refund(claims)
	equal(t, "used in the store", o.remote.used(rule, "a"), 0)
	equal(t, "left in memory", o.begin().remaining(rule, "b"), 1)
}

func TestATicketRemembersWhereItsLeaseIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, rule := newOutage(t, 1), limiters.MustRule("", limiters.Concurrency{Limit: 1, LeaseTimeout: minute})
		before := ticketOf(o.take(claim(rule, "a", 1)))
		during := ticketOf(o.begin().take(claim(rule, "a", 1)))
		o.end()
		pass(50 * second)
		for _, ticket := range []string{before, during} {
			equal(t, "the error", o.Renew(t.Context(), must(limiters.ParseTicket(ticket))), nil)
		}
		pass(50 * second)
		equal(t, "left in memory", o.begin().remaining(rule, "a"), 0)
		o.refund(must(limiters.ParseTicket(during)))
		equal(t, "left in memory", o.remaining(rule, "a"), 1)
		equal(t, "used in the store", o.remote.used(rule, "a"), 1)
		o.end()
		o.refund(must(limiters.ParseTicket(before)))
		equal(t, "used in the store", o.remote.used(rule, "a"), 0)
	})
}

func TestWaitersAtTheStartOfAnOutage(t *testing.T) {
	for name, c := range map[string]struct {
		mode         limiters.FailureMode
		first, third string
	}{
		"local": {limiters.FailLocal, granted, waiting},
		"allow": {limiters.FailAllow, granted, granted},
		"deny":  {limiters.FailDeny, errOutage.Error(), errOutage.Error()},
	} {
		bubble(t, name, func(t *testing.T) {
			o, rule := newOutage(t, 2), failing("", c.mode, window(4, minute, roomy))
			o.take(claim(rule, "a", 4))
			calls := []*call{o.wait(claim(rule, "a", 1)), o.wait(claim(rule, "a", 1)), o.wait(claim(rule, "a", 1))}
			o.begin()
			pass(minute)
			calls[0].is(t, c.first)
			calls[2].is(t, c.third)
			pass(minute)
			o.hasNoQueues()
		})
	}
}

func TestWaitersGoBackToTheStoreWithinASecond(t *testing.T) {
	for name, algorithm := range algorithms(4, hour, roomy) {
		bubble(t, name, func(t *testing.T) {
			o, rule := newOutage(t, 4).begin(), limiters.MustRule("", algorithm)
			o.take(claim(rule, "a", 1))
			small, large := o.wait(claim(rule, "a", 1)), o.wait(claim(rule, "a", 3))
			pass(minute)
			small.is(t, waiting)
			o.end()
			pass(second)
			large.is(t, granted)
			equal(t, "used in the store", o.remote.used(rule, "a"), 4)
			small.is(t, granted).lease.Release()
			equal(t, "used after a refund", o.remote.used(rule, "a"), 3)
		})
	}
}

func TestALocalReleaseServesALocalWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, rule := newOutage(t, 2).begin(), limiters.MustRule("", inFlight(2, roomy))
		held := o.take(claim(rule, "a", 1))
		next := o.wait(claim(rule, "a", 1)).is(t, waiting)
		o.refund(held)
		next.is(t, granted)
	})
}
