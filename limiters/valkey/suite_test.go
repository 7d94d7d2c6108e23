package valkey

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"headgate.dev/headgate/limiters"
)

// These tests run on the real clock, so none depends on how soon a call is answered.

// backend gives processes that share their counters.
type backend struct {
	t       *testing.T
	process func() *caller
}

// everywhere runs a test against each kind of store.
func everywhere(t *testing.T, test func(*testing.T, backend)) {
	t.Run("memory", func(t *testing.T) {
		t.Parallel()
		only := newCaller(t, limiters.NewMemory(limiters.MemoryOptions{}))
		test(t, backend{t, func() *caller { return only }})
	})
	for name, newSite := range map[string]func(*testing.T) *site{"standalone": standaloneSite, "cluster": clusterSite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := newSite(t)
			test(t, backend{t, func() *caller { return newCaller(t, site.open()) }})
		})
	}
}

func eachEverywhere(t *testing.T, rules map[string]*limiters.Rule, test func(*testing.T, backend, *limiters.Rule)) {
	for name, rule := range rules {
		t.Run(name, func(t *testing.T) { everywhere(t, func(t *testing.T, b backend) { test(t, b, rule) }) })
	}
}

func aboutAnHour(d time.Duration) bool { return time.Hour-patience < d && d <= time.Hour }

func TestAKeyGetsItsLimitAndNoMore(t *testing.T) {
	eachEverywhere(t, hourly(5), func(t *testing.T, b backend, rule *limiters.Rule) {
		one, other := b.process(), b.process()
		first := one.ask(true, claim(rule, "a", 3))[0]
		equal(t, "remaining", first.Remaining, 2)
		equal(t, "reset", first.Reset, time.Hour)
		refused := other.ask(false, claim(rule, "a", 3))[0]
		equal(t, "remaining", refused.Remaining, 2)
		equal(t, "the retry time is about an hour", aboutAnHour(refused.RetryAfter), true)
		other.ask(true, claim(rule, "a", 2))
		one.ask(false, claim(rule, "a", 1))
		one.ask(true, claim(rule, "b", 5))
		equal(t, "the retry time above the limit", one.ask(false, claim(rule, "c", 6))[0].RetryAfter, limiters.Never)
	})
}

func TestALimitOfZeroRefusesEverything(t *testing.T) {
	eachEverywhere(t, hourly(0), func(t *testing.T, b backend, rule *limiters.Rule) {
		equal(t, "the retry time", b.process().ask(false, claim(rule, "a", 0))[0].RetryAfter, limiters.Never)
	})
}

func TestTheLargestLimitCountsExactly(t *testing.T) {
	eachEverywhere(t, hourly(limiters.MaxCount), func(t *testing.T, b backend, rule *limiters.Rule) {
		c := b.process()
		c.ask(false, claim(rule, "a", limiters.MaxCount+1))
		c.ask(true, claim(rule, "a", limiters.MaxCount-1))
		last := c.ask(true, claim(rule, "a", 1))
		c.ask(false, claim(rule, "a", 1))
		c.refund(last)
		equal(t, "remaining", c.remaining(last[0]), 1)
	})
}

func TestACostOfZeroNeedsAFreePermitAndTakesNone(t *testing.T) {
	eachEverywhere(t, hourly(1), func(t *testing.T, b backend, rule *limiters.Rule) {
		c := b.process()
		equal(t, "charged", c.ask(true, claim(rule, "a", 0))[0].Charged, false)
		c.ask(true, claim(rule, "a", 1))
		c.ask(false, claim(rule, "a", 0))
	})
}

func TestARequestIsChargedByAllItsLimitsOrNone(t *testing.T) {
	eachEverywhere(t, hourly(3), func(t *testing.T, b backend, rule *limiters.Rule) {
		c, one := b.process(), perHour("one", 1)
		// Two share a key, and the others may be on other shards.
		request := []limiters.Claim{claim(rule, "a", 1), claim(rule, "b", 1), claim(one, "b", 1), claim(rule, "c", 1)}
		c.ask(true, request...)
		for i, refused := range c.ask(false, request...) {
			want := []int64{2, 2, 0, 2}[i]
			equal(t, "fits", refused.Fits, want > 0)
			equal(t, "charged", refused.Charged, false)
			equal(t, "remaining in the answer", refused.Remaining, want)
			equal(t, "remaining in the store", c.remaining(refused), want)
		}
	})
}

func TestAShadowIsChargedOnlyIfItFitsAndTheRequestPasses(t *testing.T) {
	eachEverywhere(t, hourly(5), func(t *testing.T, b backend, rule *limiters.Rule) {
		c, shadow, enforced := b.process(), claim(rule, "a", 2), claim(perHour("enforced", 3), "b", 1)
		shadow.Shadow = true
		c.ask(false, shadow, claim(enforced.Rule, "b", 4))
		equal(t, "remaining", c.remaining(shadow), 5)
		for _, fits := range []bool{true, true, false} {
			equal(t, "fits", c.ask(true, shadow, enforced)[0].Fits, fits)
		}
		equal(t, "remaining", [2]int64{c.remaining(shadow), c.remaining(enforced)}, [2]int64{1, 0})
	})
}

func TestARefundGivesBackItsOwnChargeOnce(t *testing.T) {
	eachEverywhere(t, hourly(5), func(t *testing.T, b backend, rule *limiters.Rule) {
		c := b.process()
		c.ask(true, claim(rule, "a", 1))
		charge := c.ask(true, claim(rule, "a", 3), claim(rule, "b", 2))
		c.refund(charge)
		c.refund(charge)
		equal(t, "remaining", [2]int64{c.remaining(charge[0]), c.remaining(charge[1])}, [2]int64{4, 5})
	})
}

func TestPermitsReturnAndALateRefundAddsNone(t *testing.T) {
	t.Parallel()
	const period = 200 * time.Millisecond // ten of eventually's steps, so that an early return shows
	eachEverywhere(t, rulesOf(2, period, limiters.Queue{}), func(t *testing.T, b backend, rule *limiters.Rule) {
		c, began := b.process(), time.Now()
		old := c.ask(true, claim(rule, "a", 2))
		eventually(t, "the permits return", func() bool { return c.remaining(old[0]) == 2 })
		equal(t, "they took a period", time.Since(began) >= period-time.Millisecond, true)
		began = time.Now()
		c.ask(true, claim(rule, "a", 2))
		c.refund(old)
		equal(t, "the new charge stands for its period", c.remaining(old[0]) == 0 || time.Since(began) >= period-time.Millisecond, true)
	})
}

func TestAnEditKeepsUsage(t *testing.T) {
	for name, rule := range hourly(5) {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, b backend) {
				c, higher, lower := b.process(), claim(hourly(8)[name], "a", 1), claim(hourly(2)[name], "a", 1)
				c.ask(true, claim(rule, "a", 5))
				equal(t, "remaining under a higher limit", c.ask(true, higher)[0].Remaining, 2)
				equal(t, "remaining under a lower one", c.ask(false, lower)[0].Remaining, 0)
				want := int64(2)
				if name == "TokenBucket" { // it never counts more than its limit as used
					want = 6
				}
				equal(t, "remaining under the higher one again", c.remaining(higher), want)
			})
		})
	}
}

func byTicket(claims []limiters.Claim) []limiters.Claim {
	return must(limiters.ParseTicket(string(limiters.AppendTicket(nil, claims))))
}

func TestAnyProcessCanReleaseALeaseOnce(t *testing.T) {
	everywhere(t, func(t *testing.T, b backend) {
		one, other, rule := b.process(), b.process(), hourly(3)["Concurrency"]
		one.ask(true, claim(rule, "a", 1))
		held := one.ask(true, claim(rule, "a", 2), claim(rule, "b", 2))
		guessed := byTicket(held)
		guessed[0].Receipt.Secret++
		other.refund(guessed[:1])
		equal(t, "remaining after a wrong ticket", one.remaining(held[0]), 0)
		for range 2 {
			other.refund(byTicket(held))
			equal(t, "remaining", [2]int64{one.remaining(held[0]), one.remaining(held[1])}, [2]int64{2, 3})
		}
	})
}

func TestALeaseExpiresUnlessRenewedAndIsNeverRevived(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, b backend) {
		c, brief := b.process(), rulesOf(3, 2*time.Second, limiters.Queue{})["Concurrency"]
		renew := func(lease []limiters.Claim) {
			lease[0].Rule = hourly(3)["Concurrency"] // a longer timeout, so that once is enough
			check(t, c.Renew(t.Context(), byTicket(lease)))
		}
		kept := c.ask(true, claim(brief, "a", 1))
		renew(kept)
		lost := c.ask(true, claim(brief, "a", 2))
		eventually(t, "a lease expires", func() bool { return c.remaining(lost[0]) > 0 })
		renew(lost)
		equal(t, "remaining after a late renewal", c.remaining(lost[0]), 2)
		c.refund(byTicket(lost))
		equal(t, "remaining after a late release", c.remaining(lost[0]), 2)
		c.refund(byTicket(kept))
		renew(kept)
		equal(t, "remaining after a release and a renewal", c.remaining(kept[0]), 3)
	})
}

// queue returns once the request is waiting. Its error comes on the channel, nil if it is granted.
func (c *caller) queue(ctx context.Context, claims ...limiters.Claim) <-chan error {
	c.t.Helper()
	before, done := c.Waiters(), make(chan error, 1)
	go func() {
		verdict, err := c.Wait(ctx, claims)
		if err == nil && !verdict.Granted {
			err = errors.New(verdict.Reason)
		}
		done <- err
	}()
	eventually(c.t, "the request waits", func() bool { return c.Waiters() > before })
	return done
}

func answer(t *testing.T, done <-chan error) error {
	t.Helper()
	eventually(t, "the waiter is answered", func() bool { return len(done) > 0 })
	return <-done
}

func TestWaitersAreServedInOrderAndNobodyPassesThem(t *testing.T) {
	eachEverywhere(t, rulesOf(3, time.Hour, limiters.Queue{Limit: 5}), func(t *testing.T, b backend, rule *limiters.Rule) {
		c := b.process()
		held := c.ask(true, claim(rule, "a", 2))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		first, second, third := c.queue(ctx, claim(rule, "a", 2)), c.queue(t.Context(), claim(rule, "a", 1)), c.queue(t.Context(), claim(rule, "a", 2))
		c.ask(false, claim(rule, "a", 1))
		cancel()
		equal(t, "the first's error", answer(t, first), context.Canceled)
		check(t, answer(t, second))
		equal(t, "waiters", c.Waiters(), 1)
		c.refund(held)
		check(t, answer(t, third))
		equal(t, "remaining", c.remaining(held[0]), 0)
	})
}

func TestAWaiterIsServedWhenPermitsReturn(t *testing.T) {
	t.Parallel()
	const period = 50 * time.Millisecond
	eachEverywhere(t, rulesOf(1, period, limiters.Queue{Limit: 1, MaxWait: patience}), func(t *testing.T, b backend, rule *limiters.Rule) {
		c, began := b.process(), time.Now()
		for range 3 {
			equal(t, "granted", must(c.Wait(t.Context(), []limiters.Claim{claim(rule, "a", 1)})).Granted, true)
		}
		took := time.Since(began)
		equal(t, "it took two periods, and not the longest wait", took >= 2*period-time.Millisecond && took < patience, true)
	})
}

func TestAReleaseServesAWaiterInAnotherProcess(t *testing.T) {
	everywhere(t, func(t *testing.T, b backend) {
		one, other, rule := b.process(), b.process(), rulesOf(1, time.Hour, limiters.Queue{Limit: 1})["Concurrency"]
		held := one.ask(true, claim(rule, "a", 1))
		next := other.queue(t.Context(), claim(rule, "a", 1))
		one.refund(held)
		check(t, answer(t, next))
	})
}

// crowd does work from several goroutines in each of three processes.
func (b backend) crowd(work func(c *caller, worker int) error) {
	var workers sync.WaitGroup
	for _, c := range []*caller{b.process(), b.process(), b.process()} {
		for worker := range 10 {
			workers.Go(func() {
				if err := errors.Join(work(c, worker), flush(c.store)); err != nil {
					b.t.Error(err)
				}
			})
		}
	}
	workers.Wait()
}

// admitted counts the requests that pass, of 600 in parallel.
func (b backend) admitted(request func(worker int) []limiters.Claim) int64 {
	var admitted atomic.Int64
	b.crowd(func(c *caller, worker int) error {
		for range 20 {
			verdict, err := c.Acquire(b.t.Context(), request(worker))
			if err != nil {
				return err
			} else if verdict.Granted {
				admitted.Add(1)
			}
		}
		return nil
	})
	return admitted.Load()
}

func TestProcessesAdmitExactlyTheLimitBetweenThem(t *testing.T) {
	eachEverywhere(t, hourly(100), func(t *testing.T, b backend, rule *limiters.Rule) {
		equal(t, "admitted", b.admitted(func(int) []limiters.Claim { return []limiters.Claim{claim(rule, "a", 1)} }), 100)
	})
}

func TestTwoKeysCountExactlyWhatWasAdmitted(t *testing.T) {
	eachEverywhere(t, hourly(15), func(t *testing.T, b backend, perWorker *limiters.Rule) {
		c, all := b.process(), claim(perHour("all", 100), "all", 1)
		admitted := b.admitted(func(worker int) []limiters.Claim { return []limiters.Claim{claim(perWorker, worker, 1), all} })
		var used int64
		for worker := range 10 {
			used += 15 - c.remaining(claim(perWorker, worker, 1))
		}
		equal(t, "admitted, used in all, and used by the workers", [3]int64{admitted, 100 - c.remaining(all), used}, [3]int64{100, 100, 100})
	})
}

func TestAConcurrencyLimitIsNeverExceeded(t *testing.T) {
	everywhere(t, func(t *testing.T, b backend) {
		rule := hourly(4)["Concurrency"]
		var inFlight, served atomic.Int64
		b.crowd(func(c *caller, _ int) error {
			for range 20 {
				claims := []limiters.Claim{claim(rule, "a", 1)}
				verdict, err := c.Acquire(t.Context(), claims)
				if verdict.Granted {
					if served.Add(1); inFlight.Add(1) > 4 {
						return errors.New("more than the limit are in flight")
					}
					time.Sleep(time.Millisecond)
					inFlight.Add(-1)
					err = c.Refund(t.Context(), claims)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		equal(t, "at least the limit were served", served.Load() >= 4, true)
		equal(t, "remaining at the end", b.process().remaining(claim(rule, "a", 1)), 4)
	})
}

func shared(gate *limiters.Gate, rule *limiters.Rule) *limiters.Partitioned[string] {
	return limiters.NewShared(func(user string) limiters.Partition[string] { return limiters.Limit(user, rule) }, gate)
}

func TestSharedLimitersShareTheirPermits(t *testing.T) {
	eachEverywhere(t, hourly(3), func(t *testing.T, b backend, rule *limiters.Rule) {
		one, other := shared(b.process().Gate, rule), shared(b.process().Gate, rule)
		lease := must(one.Acquire("ada", 2))
		equal(t, "granted", [2]bool{lease.Granted(), must(other.Acquire("ada", 2)).Granted()}, [2]bool{true, false})
		equal(t, "available", [2]int64{other.Available("ada"), other.Available("bob")}, [2]int64{1, 3})
		lease.Release()
		equal(t, "the release gave permits back", one.Available("ada") == 3, rule.Shape().Kind == limiters.KindConcurrency)
	})
}

func TestTheExamplesWrappersShareALimitAndOutlastTheStore(t *testing.T) {
	server, err := startStandalone()
	check(t, err)
	site, rule := newSite(t, server.URL, server.Client), hourly(2)["SlidingWindow"]
	process := func() *limiters.Partitioned[string] {
		store := site.open()
		resilient := limiters.NewFallback(limiters.NewRefusalCache(store), limiters.NewMemory(limiters.MemoryOptions{}), store.Replicas)
		return shared(limiters.NewGate(resilient, limiters.GateOptions{}), rule)
	}
	one, other := process(), process()
	grants := func(l *limiters.Partitioned[string], user string) bool { return must(l.Acquire(user, 1)).Granted() }
	equal(t, "granted", [3]bool{grants(one, "ada"), grants(other, "ada"), grants(one, "ada")}, [3]bool{true, true, false})
	server.Kill()
	equal(t, "granted without the store", grants(one, "bob"), true)
}
