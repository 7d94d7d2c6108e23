package limiters_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"headgate.dev/headgate/limiters"
)

func (r *rig) flood(rule *limiters.Rule, from, keys int) {
	for key := range keys {
		if !r.allows(claim(rule, from+key, 1)) {
			r.t.Error("a new key was refused")
		}
	}
}

func TestFloodDoesNotFreeAThrottledClient(t *testing.T) {
	for _, maxPartitions := range []int{2, 3, 10, 100, 5000} {
		// Under a limit of 1 the flood's counters are as full as the client's.
		for _, limit := range []int64{1, 5} {
			for name, algorithm := range algorithms(limit, hour, noQueue) {
				if name == "Concurrency" {
					continue
				}
				bubble(t, fmt.Sprintf("cap %d/limit %d/%s", maxPartitions, limit, name), func(t *testing.T) {
					r := newRig(t, limiters.GateOptions{}, maxPartitions)
					rule, _ := r.spent("", algorithm)
					equal(t, "granted before the flood", r.allows(claim(rule, 0, 1)), false)
					keys := 3*maxPartitions + 200
					r.flood(rule, 1, keys)
					equal(t, "granted after it", r.allows(claim(rule, 0, 1)), false)
					equal(t, "Partitions", r.store.Partitions(), maxPartitions)
					equal(t, "Dropped", r.store.Dropped(), uint64(keys+1-maxPartitions))
				})
			}
		}
	}
}

func TestCapDropsABucketThatHasRefilled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limiters.GateOptions{}, 2)
		rule, _ := r.spent("", limiters.TokenBucket{Limit: 100, TokensPerPeriod: 1, Period: second})
		pass(98 * second)
		equal(t, "granted to a second client", r.allows(claim(rule, 1, 50)), true)
		r.flood(rule, 2, 10)
		equal(t, "granted more than it had left", r.allows(claim(rule, 1, 51)), false)
	})
}

func TestParallelFloodDoesNotFreeAThrottledClient(t *testing.T) {
	seeded(t, 10, func(t *testing.T, random *rand.Rand) {
		r := newRig(t, limiters.GateOptions{}, 2)
		rule, _ := r.spent("", window(5, hour, noQueue))
		crowd(4, random, func(worker int, _ *rand.Rand) { r.flood(rule, 1+worker*1000, 1000) })
		equal(t, "Remaining", r.remaining(rule, 0), 0)
		equal(t, "Partitions", r.store.Partitions(), 2)
	})
}

func TestNewKeyIsCountedAtTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, rule := newRig(t, limiters.GateOptions{}, 4), limiters.MustRule("", window(3, hour, noQueue))
		for key := range 50 {
			for range 3 {
				r.take(claim(rule, key, 1))
			}
			equal(t, "granted above the limit", r.allows(claim(rule, key, 1)), false)
		}
	})
}

func TestCapNeverDropsLeasesOrWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limiters.GateOptions{}, 2)
		slots, timed := limiters.MustRule("slots", inFlight(100, noQueue)), limiters.MustRule("timed", window(100, minute, roomy))
		r.take(claim(timed, 0, 1))
		w := r.wait(claim(timed, 0, 100))
		leases := r.take(claim(slots, 0, 1), claim(slots, 1, 1), claim(slots, 2, 1))

		heavy := limiters.MustRule("heavy", window(1, hour, noQueue))
		r.flood(heavy, 0, 100)
		equal(t, "left beside the waiter", r.remaining(timed, 0), 99)
		for key := range leases {
			equal(t, "left beside a lease", r.remaining(slots, key), 99)
		}

		r.refund(leases)
		pass(minute)
		w.is(t, granted)
		r.flood(heavy, 100, 5)
		equal(t, "Partitions once they may be dropped", r.store.Partitions(), 2)
	})
}

func TestSweepDropsOnlyIdleCounters(t *testing.T) {
	for name, algorithm := range algorithms(2, 10*second, noQueue) {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, limiters.GateOptions{}, 0)
			brief, lasting := limiters.MustRule("brief", algorithm), limiters.MustRule("lasting", window(2, minute, noQueue))
			r.flood(brief, 0, 20_000)
			r.flood(lasting, 0, 500)
			pass(10*second - 1)
			equal(t, "Partitions in use", r.store.Partitions(), 20_500)
			pass(2 * second)
			equal(t, "Partitions", r.store.Partitions(), 500)
			for key := range 500 {
				equal(t, "Remaining", r.remaining(lasting, key), 1)
			}
			pass(minute)
			equal(t, "Partitions at last", r.store.Partitions(), 0)
			equal(t, "Dropped", r.store.Dropped(), 0)
		})
	}
}

func TestRefusedRequestLeavesNoCounter(t *testing.T) {
	gateTest(t, func(t *testing.T, r *rig) {
		rule, _ := r.spent("", window(1, hour, noQueue))
		equal(t, "granted", r.allows(claim(rule, 0, 1), claim(rule, 1, 1)), false)
		equal(t, "Partitions", r.store.Partitions(), 1)
	})
}

func TestUnusedStoreIsCollected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := weak.Make(newRig(t, limiters.GateOptions{}, 0).store)
		pass(5 * time.Second)
		runtime.GC()
		equal(t, "collected", store.Value() == nil, true)
	})
}

func TestASlowerRefillKeepsIdleBuckets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limiters.GateOptions{}, 0)
		bucket := limiters.TokenBucket{Limit: 10, TokensPerPeriod: 10, Period: minute}
		fast, _ := r.spent("", bucket)
		r.SetRules([]*limiters.Rule{fast})
		bucket.TokensPerPeriod = 1
		slow := limiters.MustRule("", bucket)
		r.SetRules([]*limiters.Rule{slow})
		pass(3 * minute)
		equal(t, "remaining", r.remaining(slow, 0), 3)
		pass(8 * minute)
		equal(t, "Partitions", r.store.Partitions(), 0)
	})
}
