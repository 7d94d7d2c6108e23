package limiters_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"headgate.dev/headgate/limiters"
)

func TestChainChargesAllOrNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wide, narrow := must(limiters.New(window(5, hour, noQueue))), must(limiters.New(window(1, minute, noQueue)))
		slots, user := must(limiters.New(inFlight(3, noQueue))), newOwn(3)
		l := limiters.Chain(wide, user, limiters.Chain(slots, narrow, wide))
		left := func() [3]int64 { return [3]int64{wide.Available(), slots.Available(), user.Available()} }

		first := startWait(t, l, 1).is(t, granted)
		startWait(t, l, 1).is(t, limiters.ReasonLimited).advises(t, minute)
		equal(t, "permits after a grant and a refusal", left(), [3]int64{4, 2, 2})
		equal(t, "Available", l.Available(), 0)
		first.lease.Release()
		equal(t, "permits after the release", left(), [3]int64{4, 3, 3})

		_, err := l.Acquire(2)
		equal(t, "ErrExceedsLimit", errors.Is(err, limiters.ErrExceedsLimit), true)
		equal(t, "IdleFor", idleFor(l), busy)
		pass(hour + second)
		equal(t, "IdleFor", idleFor(l), second)
	})
}

func TestChainAsksUsersLimitersFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		builtIn, user := must(limiters.New(window(1, hour, noQueue))), newOwn(1)
		held := must(user.Acquire(1))
		w := startWait(t, limiters.Chain(builtIn, user), 1).is(t, waiting)
		equal(t, "Available meanwhile", builtIn.Available(), 1)
		held.Release()
		w.is(t, granted)
		equal(t, "Available", builtIn.Available(), 0)
	})
}

func TestChainReleasesEarlierLinksWhenALaterOneFails(t *testing.T) {
	for name, acquire := range map[string]func(int64) (limiters.Lease, error){
		"refusal": func(int64) (limiters.Lease, error) { return limiters.Refuse("no", 0), nil },
		"error":   func(int64) (limiters.Lease, error) { return limiters.Lease{}, errors.New("broken") },
		"panic":   func(int64) (limiters.Lease, error) { panic("broken") },
	} {
		t.Run(name, func(t *testing.T) {
			first := newOwn(1)
			defer func() {
				equal(t, "panicked", recover() != nil, name == "panic")
				equal(t, "Available", first.Available(), 1)
			}()
			lease, _ := limiters.Chain(first, &own{acquire: acquire}).Acquire(1)
			equal(t, "Granted", lease.Granted(), false)
		})
	}
}

func TestChainCarriesItsLinksMetadata(t *testing.T) {
	a, b := limiters.NewMetadataKey[int]("a"), limiters.NewMetadataKey[int]("b")
	link := func(key limiters.MetadataKey[int], value int) limiters.Limiter {
		return &own{acquire: func(int64) (limiters.Lease, error) { return key.With(limiters.Grant(nil), value), nil }}
	}
	lease := must(limiters.Chain(link(a, 1), link(b, 2)).Acquire(1))
	first, _ := a.Get(lease)
	next, _ := b.Get(lease)
	equal(t, "the values", [2]int{first, next}, [2]int{1, 2})
}

func TestClosingAChainClosesItsLinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		builtIn, user := must(limiters.New(inFlight(1, roomy))), newOwn(1)
		must(builtIn.Acquire(1))
		l := limiters.Chain(builtIn, user)
		w := startWait(t, l, 1)
		equal(t, "Close", l.Close(), nil)
		w.is(t, limiters.ReasonClosed)
		equal(t, "closings", user.closed.Load(), 1)
	})
}

func TestChainPartitionedWithAUsersLink(t *testing.T) {
	type ownPartitions struct {
		limiters.PartitionedLimiter[int]
	}
	user := ownPartitions{perKey(inFlight(2, noQueue), 0)}
	l := limiters.ChainPartitioned[int](perKey(window(1, hour, noQueue), 0), user)
	lease := must(l.Wait(t.Context(), 7, 1))
	equal(t, "granted again", must(l.Acquire(7, 1)).Granted(), false)
	equal(t, "the user's permits", user.Available(7), 1)
	equal(t, "another key's permits", l.Available(8), 1)
	lease.Release()
	equal(t, "the user's permits", user.Available(7), 2)
	equal(t, "Close", l.Close(), nil)
	equal(t, "the user's permits when closed", user.Available(7), 0)
}

func TestChainOfTwoPartitionsOfOneLimiter(t *testing.T) {
	rule, next := limiters.MustRule("", window(2, hour, noQueue)), 0
	// Each call names the other of two partitions.
	twice := limiters.NewPartitioned(func(int) limiters.Partition[int] {
		next++
		return limiters.Limit(next%2, rule)
	}, limiters.MemoryOptions{})
	between := perKey(window(2, hour, noQueue), 0)
	equal(t, "Granted", must(limiters.ChainPartitioned(twice, between, twice).Acquire(0, 1)).Granted(), true)
	equal(t, "permits left", [3]int64{twice.Available(0), twice.Available(0), between.Available(0)}, [3]int64{1, 1, 1})
}
