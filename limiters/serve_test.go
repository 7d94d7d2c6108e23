package limiters_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"headgate.dev/headgate/limiters"
)

// queueUp returns n waiters for one counter, in the order in which they are to be served.
func queueUp(r *rig, rule *limiters.Rule, order limiters.Order, n int) (calls []*call) {
	for range n {
		calls = append(calls, r.wait(claim(rule, "a", 1)).is(r.t, waiting))
	}
	if order == limiters.NewestFirst {
		slices.Reverse(calls)
	}
	return calls
}

func onlyTheFirstAreGranted(t *testing.T, calls []*call, n int) {
	t.Helper()
	for i, c := range calls {
		equal(t, fmt.Sprint("waiter ", i, " is granted"), c.state() == granted, i < n)
		c.cancel()
	}
}

func eachQueue(t *testing.T, limit int64, test func(*testing.T, *limiters.Rule, limiters.Order)) {
	for _, order := range []limiters.Order{limiters.OldestFirst, limiters.NewestFirst} {
		for name, algorithm := range algorithms(limit, minute, limiters.Queue{Limit: 2 * limit, Order: order}) {
			bubble(t, fmt.Sprint(name, " ", order), func(t *testing.T) { test(t, limiters.MustRule("", algorithm), order) })
		}
	}
}

func TestWaitersShareRoundTripsToASharedStore(t *testing.T) {
	const limit, roundTrip = 100, time.Millisecond
	eachQueue(t, limit, func(t *testing.T, rule *limiters.Rule, order limiters.Order) {
		store := new(remote)
		var slow atomic.Bool
		r := &rig{t: t, Gate: limiters.NewGate(storeFunc(func(op limiters.Op, claims []limiters.Claim) (bool, error) {
			if slow.Load() && op == limiters.Take {
				defer time.Sleep(roundTrip)
			}
			return store.step(op, claims), nil
		}), limiters.GateOptions{})}
		held := r.take(claim(rule, "a", limit))
		calls := queueUp(r, rule, order, limit+20)

		slow.Store(true)
		began := time.Now()
		r.refund(held)
		equal(t, "the time that the refund took", time.Since(began), 0)
		pass(20 * roundTrip)
		slow.Store(false)
		equal(t, "used", store.used(rule, "a"), limit)
		onlyTheFirstAreGranted(t, calls, limit)
	})
}

func TestWaitersKeepTheirOrderWhenAnotherProcessTakesTheirPermits(t *testing.T) {
	const limit, left = 20, 3
	eachQueue(t, limit, func(t *testing.T, rule *limiters.Rule, order limiters.Order) {
		store := new(remote)
		var rival atomic.Bool
		r := &rig{t: t, Gate: limiters.NewGate(storeFunc(func(op limiters.Op, claims []limiters.Claim) (bool, error) {
			fits := store.step(op, claims)
			if op == limiters.Take && rival.Swap(false) {
				store.set(rule, "a", limit-left)
			}
			return fits, nil
		}), limiters.GateOptions{})}
		held := r.take(claim(rule, "a", limit))
		calls := queueUp(r, rule, order, limit)

		rival.Store(true)
		r.refund(held)
		pass(0)
		onlyTheFirstAreGranted(t, calls, 1+left)
	})
}

func TestWaitersKeepTheirOrderUnderAnotherLimit(t *testing.T) {
	const limit, left = 20, 5
	for _, headIsUnderIt := range []bool{true, false} {
		eachQueue(t, limit, func(t *testing.T, rule *limiters.Rule, order limiters.Order) {
			r := &rig{t: t, Gate: limiters.NewGate(new(remote), limiters.GateOptions{})}
			other := limiters.MustRule("other", limiters.FixedWindow{Limit: left, Window: time.Hour})
			held := r.take(claim(rule, "a", limit))
			calls, head, fitting := make([]*call, limit), 0, left
			if order == limiters.NewestFirst {
				head = limit - 1
			}
			for i := range calls {
				claims := []limiters.Claim{claim(rule, "a", 1), claim(other, "a", 1)}
				if i == head && !headIsUnderIt {
					claims, fitting = claims[:1], left+1
				}
				calls[i] = r.wait(claims...).is(t, waiting)
			}
			if order == limiters.NewestFirst {
				slices.Reverse(calls)
			}
			r.refund(held)
			pass(0)
			onlyTheFirstAreGranted(t, calls, fitting)
		})
	}
}
