package limiters_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"headgate.dev/headgate/limiters"
)

var cancelled = context.Canceled.Error()

// spent returns a rule whose counter for key 0 has no permits left.
func (r *rig) spent(name string, algorithm limiters.Algorithm) (*limiters.Rule, []limiters.Claim) {
	rule := limiters.MustRule(name, algorithm)
	return rule, r.take(claim(rule, 0, rule.Limit()))
}

func gateTest(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, limiters.GateOptions{}, 0)) })
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestWaiterHoldsNoPermits(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		short, _ := r.spent("short", window(1, second, roomy))
		long, _ := r.spent("long", window(1, 5*second, roomy))
		w := r.wait(claim(short, 0, 1), claim(long, 0, 1))
		pass(second)
		r.take(claim(short, 0, 1))
		pass(4*second - 1)
		w.is(t, waiting)
		pass(1)
		w.is(t, granted)
		equal(t, "permits left", r.remaining(short, 0)+r.remaining(long, 0), 0)
		r.hasNoQueues()
	})
}

func TestWaiterMovesAndKeepsItsSeniority(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		timed, _ := r.spent("timed", window(1, second, roomy))
		slots, lease := r.spent("slots", inFlight(1, roomy))
		older := r.wait(claim(timed, 0, 1), claim(slots, 0, 1))
		newer := r.wait(claim(slots, 0, 1))
		pass(second)
		equal(t, "left of the first limit", r.remaining(timed, 0), 1)
		r.refund(lease)
		older.is(t, granted)
		newer.is(t, waiting)
		older.lease.Release()
		newer.is(t, granted)
	})
}

func TestWaiterIsRefusedAtItsTurnByALimitWithNoQueue(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		queued, _ := r.spent("queued", window(1, second, roomy))
		strict := limiters.MustRule("strict", window(1, minute, noQueue))
		first, next := r.wait(claim(queued, 0, 1), claim(strict, 0, 1)), r.wait(claim(queued, 0, 1))
		r.take(claim(strict, 0, 1))
		pass(second)
		first.is(t, limiters.ReasonLimited).advises(t, 59*second)
		next.is(t, granted)
	})
}

func TestWhoMayNotWait(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		queued, _ := r.spent("queued", window(3, second, limiters.Queue{Limit: 2}))
		small, _ := r.spent("small", window(1, second, roomy))
		strict, _ := r.spent("strict", window(1, minute, noQueue))
		r.wait(claim(queued, 0, 0)).is(t, limiters.ReasonLimited).advises(t, second)
		r.wait(claim(queued, 0, 3)).is(t, limiters.ReasonLimited).advises(t, second)
		r.wait(claim(small, 0, 2)).is(t, limiters.ReasonLimited).advises(t, 0)
		r.wait(claim(queued, 0, 1), claim(strict, 0, 1)).is(t, limiters.ReasonLimited).advises(t, minute)
		r.hasNoQueues()
	})
}

func TestShadowClaimNeverDelays(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		watched, _ := r.spent("watched", window(1, minute, roomy))
		enforced, _ := r.spent("enforced", window(1, second, roomy))
		shadow := claim(watched, 0, 1)
		shadow.Shadow = true
		r.wait(shadow).is(t, granted)
		w := r.wait(shadow, claim(enforced, 0, 1)).is(t, waiting)
		pass(second)
		w.is(t, granted)
	})
}

func TestMaxWait(t *testing.T) {
	queue := limiters.Queue{Limit: 100, MaxWait: 2 * second}
	bubble(t, "ends a wait", func(t *testing.T) {
		r := newRig(t, limiters.GateOptions{}, 0)
		slots, _ := r.spent("slots", limiters.Concurrency{Limit: 1, RetryAfter: minute, Queue: queue})
		w := r.wait(claim(slots, 0, 1))
		pass(2*second - 1)
		w.is(t, waiting)
		pass(1)
		w.is(t, limiters.ReasonTooLate).advises(t, minute)
		r.hasNoQueues()
	})
	bubble(t, "refuses at once a turn that comes later", func(t *testing.T) {
		r := newRig(t, limiters.GateOptions{}, 0)
		timed, _ := r.spent("timed", window(1, second, queue))
		r.wait(claim(timed, 0, 1)).is(t, waiting)
		r.wait(claim(timed, 0, 1)).is(t, waiting)
		r.wait(claim(timed, 0, 1)).is(t, limiters.ReasonTooLate).advises(t, 3*second)
	})
	bubble(t, "counts the time in earlier queues", func(t *testing.T) {
		r := newRig(t, limiters.GateOptions{}, 0)
		timed, _ := r.spent("timed", window(1, second, roomy))
		slots, _ := r.spent("slots", inFlight(1, queue))
		w := r.wait(claim(timed, 0, 1), claim(slots, 0, 1))
		pass(2 * second)
		w.is(t, limiters.ReasonTooLate)
	})
}

func TestTurnAtTheLastInstantIsGranted(t *testing.T) {
	const waiters = 50
	gateTest(t, func(t *testing.T, r *rig) {
		timed, _ := r.spent("timed", window(waiters, second, limiters.Queue{Limit: waiters, MaxWait: second}))
		for range 200 {
			var calls []*call
			for range waiters {
				calls = append(calls, r.wait(claim(timed, 0, 1)))
			}
			pass(second)
			for _, c := range calls {
				c.is(t, granted)
			}
		}
	})
}

func TestDeadline(t *testing.T) {
	bubble(t, "with no margin", func(t *testing.T) {
		r := newRig(t, limiters.GateOptions{}, 0)
		slots, _ := r.spent("slots", inFlight(1, roomy))
		timed, _ := r.spent("timed", window(1, second+1, roomy))
		r.waitIn(within(t, second), claim(timed, 0, 1)).is(t, limiters.ReasonTooLate).advises(t, second+1)
		w := r.waitIn(within(t, second), claim(slots, 0, 1)).is(t, waiting)
		pass(second)
		w.is(t, context.DeadlineExceeded.Error())
	})
	bubble(t, "with a margin", func(t *testing.T) {
		r := newRig(t, limiters.GateOptions{DeadlineMargin: 0.1}, 0)
		slots, _ := r.spent("slots", inFlight(1, roomy))
		timed, _ := r.spent("timed", window(1, 9*second+1, roomy))
		r.waitIn(within(t, 10*second), claim(timed, 0, 1)).is(t, limiters.ReasonTooLate)
		w := r.waitIn(within(t, 10*second), claim(slots, 0, 1))
		pass(9*second - 1)
		w.is(t, waiting)
		pass(1)
		w.is(t, limiters.ReasonTooLate)
	})
}

func TestWaiterCaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limiters.GateOptions{MaxWaiters: 4, MaxGroupWaiters: 3, MaxPartitionWaiters: 2}, 0)
		shop, _ := r.spent("shop", inFlight(1, limiters.Queue{Limit: 100, Group: "shop"}))
		blog, _ := r.spent("blog", inFlight(1, limiters.Queue{Limit: 100, Group: "blog"}))
		r.take(claim(shop, 1, 1))

		first := r.wait(claim(shop, 0, 1)).is(t, waiting)
		r.wait(claim(shop, 0, 1)).is(t, waiting)
		r.wait(claim(shop, 0, 1)).is(t, limiters.ReasonQueueFull) // the partition's cap
		r.wait(claim(shop, 1, 1)).is(t, waiting)
		r.wait(claim(shop, 1, 1)).is(t, limiters.ReasonQueueFull) // the group's
		r.wait(claim(blog, 0, 1)).is(t, waiting)
		r.wait(claim(blog, 0, 1)).is(t, limiters.ReasonQueueFull) // the gate's
		equal(t, "Waiters", r.Waiters(), 4)

		first.cancel()
		first.is(t, cancelled)
		r.wait(claim(shop, 0, 1)).is(t, waiting)
	})
}

func TestNewestFirstDisplacesAtAWaiterCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limiters.GateOptions{MaxWaiters: 2}, 0)
		stack, _ := r.spent("stack", window(1, second, limiters.Queue{Limit: 100, Order: limiters.NewestFirst}))
		r.take(claim(stack, 1, 1))
		oldest, middle, newest := r.wait(claim(stack, 0, 1)), r.wait(claim(stack, 0, 1)), r.wait(claim(stack, 0, 1))
		oldest.is(t, limiters.ReasonDisplaced).advises(t, 3*second)
		r.wait(claim(stack, 1, 1)).is(t, limiters.ReasonQueueFull) // it displaces nobody from another queue
		pass(second)
		newest.is(t, granted)
		middle.is(t, waiting)
	})
}

func TestWaiterThatFindsNoRoomDisplacesNobody(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		timed, _ := r.spent("timed", window(1, second, roomy))
		stack, _ := r.spent("stack", inFlight(3, limiters.Queue{Limit: 3, Order: limiters.NewestFirst}))
		oldest := r.wait(claim(stack, 0, 1))
		mover := r.wait(claim(timed, 0, 1), claim(stack, 0, 2))
		newest := r.wait(claim(stack, 0, 2))
		pass(second)
		mover.is(t, limiters.ReasonQueueFull)
		oldest.is(t, waiting)
		newest.is(t, waiting)
	})
}

func TestRetryAfterCountsTheWaitersAhead(t *testing.T) {
	for name, algorithm := range map[string]limiters.Algorithm{
		"TokenBucket":   limiters.TokenBucket{Limit: 2, TokensPerPeriod: 1, Period: 5 * second, Queue: roomy},
		"FixedWindow":   limiters.FixedWindow{Limit: 2, Window: 10 * second, Queue: roomy},
		"SlidingWindow": limiters.SlidingWindow{Limit: 2, Window: 10 * second, Queue: roomy},
	} {
		bubble(t, name, func(t *testing.T) {
			l := must(limiters.New(algorithm))
			must(l.Acquire(2))
			pass(second)
			for range 5 {
				startWait(t, l, 1).is(t, waiting)
			}
			retryAfter, _ := must(l.Acquire(1)).RetryAfter()
			equal(t, "RetryAfter", retryAfter, 29*second)
			pass(retryAfter - 1)
			equal(t, "granted early", must(l.Acquire(1)).Granted(), false)
			pass(1)
			equal(t, "granted on time", must(l.Acquire(1)).Granted(), true)
		})
	}
}

func TestCancellationServesTheNextWaiter(t *testing.T) {
	for name, algorithm := range algorithms(3, minute, roomy) {
		bubble(t, name, func(t *testing.T) {
			l := must(limiters.New(algorithm))
			must(l.Acquire(2))
			large, small := startWait(t, l, 3), startWait(t, l, 1).is(t, waiting)
			large.cancel()
			large.is(t, cancelled)
			small.is(t, granted)
		})
	}
}

// endsOnGrant is a store that ends a context at the moment when it grants a request.
type endsOnGrant struct {
	limiters.Store
	cancel context.CancelFunc
}

func (s *endsOnGrant) Do(ctx context.Context, op limiters.Op, claims []limiters.Claim) (bool, error) {
	granted, err := s.Store.Do(ctx, op, claims)
	if granted && op == limiters.Take && s.cancel != nil {
		s.cancel()
	}
	return granted, err
}

func TestWaiterCancelledAsItIsGrantedPaysNothing(t *testing.T) {
	for name, algorithm := range algorithms(1, second, roomy) {
		bubble(t, name, func(t *testing.T) {
			store := &endsOnGrant{Store: limiters.NewMemory(limiters.MemoryOptions{})}
			r := &rig{Gate: limiters.NewGate(store, limiters.GateOptions{}), t: t}
			rule, _ := r.spent("", algorithm)
			var ctx context.Context
			ctx, store.cancel = context.WithCancel(t.Context())
			w := r.waitIn(ctx, claim(rule, 0, 1))
			pass(second)
			w.is(t, cancelled)
			equal(t, "Remaining", r.remaining(rule, 0), 1)
		})
	}
}

func TestDrain(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		timed, _ := r.spent("timed", window(1, minute, roomy))
		first, next := r.wait(claim(timed, 0, 1)), r.wait(claim(timed, 0, 1))
		pass(second)
		r.Drain()
		first.is(t, limiters.ReasonLimited).advises(t, 59*second)
		next.is(t, limiters.ReasonLimited)
		r.wait(claim(timed, 0, 1)).is(t, limiters.ReasonLimited)
		r.wait(claim(timed, 1, 1)).is(t, granted)
		r.hasNoQueues()
	})
}

func TestSetRulesJudgesWaitersAnew(t *testing.T) {
	for name, test := range map[string]struct {
		rule        string
		algorithm   limiters.Algorithm
		first, next string
	}{
		"a higher limit":  {"api", window(2, minute, roomy), granted, waiting},
		"a limit of 0":    {"api", window(0, minute, roomy), limiters.ReasonLimited, limiters.ReasonLimited},
		"no queue":        {"api", window(1, minute, noQueue), limiters.ReasonLimited, limiters.ReasonLimited},
		"the other order": {"api", window(2, minute, limiters.Queue{Limit: 100, Order: limiters.NewestFirst}), waiting, granted},
		"other timing":    {"api", window(9, hour, roomy), limiters.ReasonRetired, limiters.ReasonRetired},
		"another name":    {"web", window(9, minute, roomy), limiters.ReasonRetired, limiters.ReasonRetired},
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, limiters.GateOptions{}, 0)
			old, _ := r.spent("api", window(1, minute, roomy))
			first, next := r.wait(claim(old, 0, 1)), r.wait(claim(old, 0, 1))
			r.SetRules([]*limiters.Rule{limiters.MustRule(test.rule, test.algorithm)})
			first.is(t, test.first)
			next.is(t, test.next)
		})
	}
}
