package limiters_test

import (
	"crypto/subtle"
	"testing"
	"testing/synctest"
	"time"

	"headgate.dev/headgate/limiters"
)

// bill takes cost permits, and returns a function that settles them.
func (r *rig) bill(rule *limiters.Rule, cost int64) (settle func(final int64)) {
	text := string(limiters.AppendBill(nil, r.take(claim(rule, 0, cost))))
	return func(final int64) {
		bill := must(limiters.ParseBill(text, func(key limiters.ID) *limiters.Rule {
			equal(r.t, "key", key, rule.Key())
			return rule
		}))
		equal(r.t, "error", r.Settle(r.t.Context(), bill, []int64{final}), nil)
	}
}

func timedAlgorithms(limit int64) map[string]limiters.Algorithm {
	all := algorithms(limit, minute, noQueue)
	delete(all, "Concurrency")
	all["Quota"] = limiters.Quota{Limit: limit, Per: limiters.Minute}
	return all
}

func TestSettling(t *testing.T) {
	for name, algorithm := range timedAlgorithms(10) {
		rule := limiters.MustRule("", algorithm).WithFinalCost()
		bubble(t, name+"/once", func(t *testing.T) {
			r := newRig(t, limiters.GateOptions{}, 0)
			refund, surplus, free := r.bill(rule, 4), r.bill(rule, 1), r.bill(rule, 0)
			for range 2 {
				refund(1)
				surplus(3)
				free(2)
			}
			equal(t, "remaining", r.remaining(rule, 0), 4)
		})
		bubble(t, name+"/in a later period", func(t *testing.T) {
			r := newRig(t, limiters.GateOptions{}, 0)
			refund, surplus := r.bill(rule, 4), r.bill(rule, 1)
			pass(minute)
			r.take(claim(rule, 0, 5))
			refund(0)
			surplus(3)
			equal(t, "remaining", r.remaining(rule, 0), 3)
		})
		bubble(t, name+"/debt", func(t *testing.T) {
			r := newRig(t, limiters.GateOptions{}, 0)
			r.bill(rule, 1)(35)
			want := minute // a window drops it, and a bucket pays it off
			if name == "TokenBucket" {
				want = 3 * minute
			}
			claims := []limiters.Claim{claim(rule, 0, 5)}
			must(r.Acquire(t.Context(), claims))
			equal(t, "RetryAfter", claims[0].RetryAfter, want)
			pass(want - 1)
			equal(t, "granted just before", r.allows(claim(rule, 0, 5)), false)
			pass(1)
			equal(t, "granted then", r.allows(claim(rule, 0, 5)), true)
		})
	}
}

// FuzzBill holds that a bill with any numbers in it is settled once, changes a counter by no more than it
// says, and mints no permits.
func FuzzBill(f *testing.F) {
	const serialAt = 33
	f.Add([]byte{}, int64(0))
	f.Add([]byte{}, int64(1<<63-1))
	f.Add([]byte{7: 1}, int64(0))
	f.Add([]byte{0: 0x80, 31: 1}, int64(7))
	f.Add([]byte{25: 0x1f}, int64(1))
	f.Add([]byte{32: 1}, int64(0))
	f.Fuzz(func(t *testing.T, flips []byte, final int64) {
		for _, algorithm := range timedAlgorithms(10) {
			synctest.Test(t, func(t *testing.T) {
				r, rule := newRig(t, limiters.GateOptions{}, 0), limiters.MustRule("", algorithm).WithFinalCost()
				text := altered(string(limiters.AppendBill(nil, r.take(claim(rule, 0, 4)))), func(raw []byte) []byte {
					subtle.XORBytes(raw[serialAt:], raw[serialAt:], flips)
					return raw
				})
				bill, err := limiters.ParseBill(text, func(limiters.ID) *limiters.Rule { return rule })
				if err != nil || final < 0 {
					return
				}
				settle := func() int64 {
					equal(t, "error", r.Settle(t.Context(), bill, []int64{final}), nil)
					return r.remaining(rule, 0)
				}
				// A refund for another period is not made.
				want := min(max(6+bill.Claims[0].Cost-final, 0), 10)
				got := settle()
				equal(t, "remaining is what the bill says", got == want || got == 6 && want > 6, true)
				equal(t, "remaining after a copy", settle(), got)
			})
		}
	})
}

func TestDebtStopsAtTheLargestCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limiters.GateOptions{}, 0)
		rule := limiters.MustRule("", limiters.TokenBucket{Limit: 9, TokensPerPeriod: limiters.MaxCount, Period: second}).WithFinalCost()
		for _, settle := range []func(int64){r.bill(rule, 1), r.bill(rule, 1), r.bill(rule, 1)} {
			settle(1<<63 - 1)
		}
		equal(t, "remaining", r.remaining(rule, 0), 0)
		pass(time.Second)
		equal(t, "remaining after a tick", r.remaining(rule, 0), 9)
	})
}

func TestAWaiterKeepsItsVariant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limiters.GateOptions{}, 0)
		basic, _ := r.spent("plan", window(1, minute, roomy))
		gold := limiters.MustRule("plan", window(9, minute, roomy)).Variant("gold")
		waiter := r.wait(claim(basic, 0, 1))
		r.SetRules([]*limiters.Rule{basic, gold})
		waiter.is(t, waiting)
		equal(t, "remaining for gold", r.remaining(gold, 0), 8)
	})
}

func TestSettledBillsPushNoClientOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limiters.GateOptions{}, 8)
		rule := limiters.MustRule("", window(10, hour, noQueue)).WithFinalCost()
		r.take(claim(rule, "other", 1))
		for range 100 {
			r.bill(rule, 1)(0)
		}
		equal(t, "remaining", r.remaining(rule, "other"), 9)
		equal(t, "Dropped", r.store.Dropped(), 0)
	})
}
