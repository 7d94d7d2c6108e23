package limiters_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"headgate.dev/headgate/limiters"
)

// crowd runs work in n goroutines, each with its own source of randomness, and waits for them.
func crowd(n int, random *rand.Rand, work func(worker int, random *rand.Rand)) {
	var group sync.WaitGroup
	for worker := range n {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		group.Go(func() { work(worker, own) })
	}
	group.Wait()
}

func randomOrder(random *rand.Rand) limiters.Order {
	return oneOf(random, limiters.OldestFirst, limiters.NewestFirst)
}

// patient returns a context that ends only if a waiter is left asleep.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), hour)
	t.Cleanup(cancel)
	return ctx
}

func TestRacingRequestsGetExactlyTheLimit(t *testing.T) {
	for name, algorithm := range algorithms(500, minute, noQueue) {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, limiters.GateOptions{}, 0)
			tight, loose := limiters.MustRule("tight", algorithm), limiters.MustRule("loose", window(9000, minute, noQueue))
			var admitted atomic.Int64
			crowd(8, rand.New(rand.NewPCG(1, 0)), func(worker int, _ *rand.Rand) {
				claims := []limiters.Claim{claim(tight, 0, 1), claim(loose, 0, 1)}
				claims[0], claims[worker%2] = claims[worker%2], claims[0]
				for range 200 {
					if r.allows(claims...) {
						admitted.Add(1)
					}
				}
			})
			equal(t, "admitted", admitted.Load(), 500)
			equal(t, "left of the other limit", r.remaining(loose, 0), 8500)
		})
	}
}

// The clock moves only when every goroutine is blocked, and no holder ever is. So if it moves, a waiter was forgotten.
func TestRaceOfGrantsCancelsAndReleases(t *testing.T) {
	const limit = 3
	seeded(t, 40, func(t *testing.T, random *rand.Rand) {
		r, ctx, began := newRig(t, limiters.GateOptions{MaxWaiters: 6}, 2), patient(t), time.Now()
		var rules [3]*limiters.Rule
		var held [3]atomic.Int64
		for i := range rules {
			queue := limiters.Queue{Limit: oneOf[int64](random, 3, 100), Order: randomOrder(random)}
			rules[i] = limiters.MustRule(string(rune('a'+i)), inFlight(limit, queue))
		}
		crowd(8, random, func(_ int, random *rand.Rand) {
			for range 60 {
				counters := random.Perm(len(rules))[:1+random.IntN(len(rules))]
				var claims []limiters.Claim
				for _, i := range counters {
					claims = append(claims, claim(rules[i], 0, 1+random.Int64N(limit)))
				}
				ctx, cancel := context.WithCancel(ctx)
				if random.IntN(3) == 0 {
					go cancel()
				}
				if verdict, _ := r.Wait(ctx, claims); verdict.Granted {
					for j, i := range counters {
						if n := held[i].Add(claims[j].Cost); n > limit {
							t.Errorf("%d permits are held", n)
						}
					}
					runtime.Gosched()
					for j, i := range counters {
						held[i].Add(-claims[j].Cost)
					}
					r.refund(claims)
				}
				cancel()
			}
		})
		equal(t, "time spent asleep", time.Since(began), 0)
		equal(t, "counters with leases", r.store.Partitions(), 0)
		r.hasNoQueues()
	})
}

func TestReleaseThenWaitNeverFindsTheQueueFull(t *testing.T) {
	seeded(t, 20, func(t *testing.T, random *rand.Rand) {
		limit, queue := 1+random.Int64N(3), limiters.Queue{Limit: 1 + random.Int64N(3), Order: randomOrder(random)}
		l, ctx := must(limiters.New(inFlight(limit, queue))), patient(t)
		crowd(int(limit+queue.Limit), random, func(int, *rand.Rand) {
			for range 300 {
				lease, err := l.Wait(ctx, 1)
				if !lease.Granted() {
					t.Errorf("refused: %q, %v", lease.Reason(), err)
					return
				}
				runtime.Gosched()
				lease.Release()
			}
		})
		equal(t, "Available", l.Available(), limit)
	})
}

func TestChainsInOppositeOrdersAllFinish(t *testing.T) {
	seeded(t, 30, func(t *testing.T, random *rand.Rand) {
		link := func() limiters.Algorithm {
			queue := limiters.Queue{Limit: 100, Order: randomOrder(random)}
			return algorithms(2, second, queue)[oneOf(random, "TokenBucket", "FixedWindow", "SlidingWindow", "Concurrency")]
		}
		// Under these caps most new keys drop a counter, while other stores are locked.
		a, b := perKey(link(), 1), perKey(link(), 2)
		c := limiters.Unpartitioned[int](must(limiters.New(link())))
		chains := []*limiters.Partitioned[int]{
			limiters.ChainPartitioned(a, b, c), limiters.ChainPartitioned(c, b, a),
			limiters.ChainPartitioned(b, a), limiters.ChainPartitioned(a, b), a, c,
		}
		ctx := patient(t)
		crowd(12, random, func(worker int, random *rand.Rand) {
			for range 15 {
				lease, err := chains[worker%len(chains)].Wait(ctx, random.IntN(4), 1+random.Int64N(2))
				if !lease.Granted() {
					t.Errorf("refused: %q, %v", lease.Reason(), err)
				}
				runtime.Gosched()
				lease.Release()
			}
		})
		pass(second)
		for key := range 4 {
			equal(t, "Available", chains[0].Available(key), 2)
		}
	})
}

func TestCloseAndDrainLeaveNobodyWaiting(t *testing.T) {
	seeded(t, 50, func(t *testing.T, random *rand.Rand) {
		algorithm := inFlight(1, limiters.Queue{Limit: 100, Order: randomOrder(random)})
		l, r, rule := must(limiters.New(algorithm)), newRig(t, limiters.GateOptions{}, 0), limiters.MustRule("", algorithm)
		must(l.Acquire(1))
		r.take(claim(rule, 0, 1))
		ctx, began := patient(t), time.Now()
		crowd(12, random, func(worker int, _ *rand.Rand) {
			switch {
			case worker == 5:
				r.Drain()
				_ = l.Close()
			case worker%2 == 0:
				_, _ = l.Wait(ctx, 1)
			default:
				_, _ = r.Wait(ctx, []limiters.Claim{claim(rule, 0, 1)})
			}
		})
		equal(t, "time spent asleep", time.Since(began), 0)
		r.hasNoQueues()
	})
}

func TestRacingReleasesCountOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var releases atomic.Int64
		for range 200 {
			lease := limiters.Grant(func() { releases.Add(1) })
			crowd(4, rand.New(rand.NewPCG(1, 0)), func(int, *rand.Rand) { lease.Release() })
		}
		equal(t, "releases", releases.Load(), 200)
	})
}
