//go:build !race

package limiters_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"

	"headgate.dev/headgate/limiters"
)

// deciders returns each way to make a request of one permit, and to end it.
func deciders(algorithm limiters.Algorithm) map[string]func(release bool) bool {
	ctx := context.Background()
	alone := func() limiters.Limiter { return must(limiters.New(algorithm)) }
	rule := limiters.MustRule("", algorithm)
	byName := limiters.NewPartitioned(func(name string) limiters.Partition[string] { return limiters.Limit(name, rule) }, limiters.MemoryOptions{})
	acquired, waited, chain := alone(), alone(), limiters.Chain(alone(), alone())
	custom := customPerKey(func(int) limiters.Limiter { return &own{Limiter: alone()} })
	chained := limiters.ChainPartitioned(perKey(algorithm, 0), perKey(algorithm, 0), limiters.Unpartitioned[int](alone()))

	all := map[string]func(bool) bool{}
	for name, request := range map[string]func() (limiters.Lease, error){
		"Acquire":          func() (limiters.Lease, error) { return acquired.Acquire(1) },
		"Wait":             func() (limiters.Lease, error) { return waited.Wait(ctx, 1) },
		"Chain":            func() (limiters.Lease, error) { return chain.Acquire(1) },
		"Partitioned":      func() (limiters.Lease, error) { return byName.Acquire("key", 1) },
		"Custom":           func() (limiters.Lease, error) { return custom.Acquire(1000, 1) },
		"ChainPartitioned": func() (limiters.Lease, error) { return chained.Wait(ctx, 1000, 1) },
	} {
		all[name] = func(release bool) bool {
			lease, _ := request()
			if release {
				lease.Release()
			}
			return lease.Granted()
		}
	}

	gate := limiters.NewGate(limiters.NewMemory(limiters.MemoryOptions{}), limiters.GateOptions{})
	claims, ticket := []limiters.Claim{claim(rule, 0, 1), claim(rule, 1, 1)}, make([]byte, 0, 256)
	all["Gate"] = func(release bool) bool {
		verdict, _ := gate.Wait(ctx, claims)
		if release && len(limiters.AppendTicket(ticket, claims)) > 0 {
			_ = gate.Refund(ctx, claims)
		}
		return verdict.Granted
	}
	return all
}

func TestDecisionsAllocateNothing(t *testing.T) {
	for outcome, limit := range map[string]int64{"allowed": 1 << 40, "refused": 1, "limit of 0": 0} {
		for name, algorithm := range algorithms(limit, hour, noQueue) {
			for way, decide := range deciders(algorithm) {
				t.Run(outcome+"/"+name+"/"+way, func(t *testing.T) {
					decide(false)
					// The average is rounded down. Long runs keep it from hiding more than the runtime's own few.
					allocations := testing.AllocsPerRun(20, func() {
						for range 200 {
							if decide(true) != (outcome == "allowed") {
								t.Fatal("the wrong answer")
							}
						}
					})
					equal(t, "allocations", allocations, 0)
				})
			}
		}
	}
}

func TestLoneLeaseAllocatesNothing(t *testing.T) {
	for way, decide := range deciders(inFlight(1, noQueue)) {
		equal(t, way+" allocations", testing.AllocsPerRun(200, func() { decide(true) }), 0)
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

const million = 1_000_000

func TestHeapPerPartition(t *testing.T) {
	for _, name := range []string{"TokenBucket", "FixedWindow"} {
		bubble(t, name, func(t *testing.T) {
			before := liveHeap()
			l := perKey(algorithms(5, minute, noQueue)[name], 0)
			// Tables grow by half at a time, so this range has both sides of a step.
			var least, most float64 = million, 0
			for keys := 1; keys <= 3*million/2; keys++ {
				must(l.Acquire(keys, 1))
				if keys < 9*million/10 || keys%20_000 != 0 {
					continue
				}
				each := float64(liveHeap()-before) / float64(keys)
				if least, most = min(least, each), max(most, each); keys == million {
					t.Logf("%.1f bytes each for a million partitions", each)
				}
			}
			t.Logf("%.1f to %.1f bytes each around that", least, most)
			equal(t, "at most 80 bytes each", most <= 80, true)
			equal(t, "the first key's permits", l.Available(1), 4)
		})
	}
}

func TestHeapComesBackWhenPartitionsGoIdle(t *testing.T) {
	for name, algorithm := range algorithms(5, 10*second, noQueue) {
		bubble(t, name, func(t *testing.T) { heapComesBack(t, perKey(algorithm, 0), million) })
	}
	t.Run("Custom", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			l := customPerKey(func(int) limiters.Limiter { return must(limiters.New(window(5, 10*second, noQueue))) })
			heapComesBack(t, l, million/10)
		})
	})
}

func heapComesBack(t *testing.T, l *limiters.Partitioned[int], keys int) {
	before := liveHeap()
	for key := range keys {
		must(l.Acquire(key, 1))
	}
	full := liveHeap() - before
	// A few stay in use, so that it is not enough to let go of an empty table.
	for range 30 {
		for key := range 200 {
			must(l.Acquire(key, 1))
		}
		pass(second)
	}
	left := liveHeap() - before
	t.Logf("%d bytes each in use, and %d kB in all when idle", full/int64(keys), left/1000)
	equal(t, "under a megabyte is left", left < million, true)
	runtime.KeepAlive(l)
}
