package limiters_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"headgate.dev/headgate/limiters"
)

func TestInTurn(t *testing.T) {
	rule, other := limiters.MustRule("", window(2, hour, noQueue)), limiters.MustRule("other", inFlight(2, noQueue))
	groups := map[limiters.ID]string{}
	for _, key := range []string{"a", "b", "c"} {
		groups[claim(rule, key, 0).Partition] = key
	}
	names := map[limiters.Op]string{limiters.Take: "take", limiters.Peek: "peek", limiters.Refund: "refund"}
	for name, c := range map[string]struct {
		op             limiters.Op
		full, fails    string
		calls, answers string
		granted        bool
		err            error
	}{
		"all fit":           {limiters.Take, "", "", "take a, take b, take c", "cccc", true, nil},
		"the first refuses": {limiters.Take, "a", "", "take a, peek b, peek c", "r---", false, nil},
		"the last refuses":  {limiters.Take, "c", "", "take a, take b, take c, refund a, refund b", "---r", false, nil},
		"one fails":         {limiters.Take, "", "take b", "take a, take b, refund a", "-r-r", false, errOutage},
		"a refund fails":    {limiters.Take, "c", "refund a", "take a, take b, take c, refund a, refund b", "c-cr", false, nil},
		"a peek":            {limiters.Peek, "b", "", "peek a, peek b, peek c", "-r--", false, nil},
		"refunds go on":     {limiters.Refund, "", "refund a", "refund a, refund b, refund c", "rrrr", false, errOutage},
	} {
		t.Run(name, func(t *testing.T) {
			store, calls := new(remote), []string{}
			store.set(rule, c.full, 2)
			claims := []limiters.Claim{claim(rule, "a", 1), claim(rule, "b", 1), claim(other, "a", 1), claim(rule, "c", 1)}
			group := func(c *limiters.Claim) string { return groups[c.Partition] }
			granted, err := limiters.InTurn(c.op, claims, group, func(op limiters.Op, part []limiters.Claim) (bool, error) {
				if calls = append(calls, names[op]+" "+group(&part[0])); calls[len(calls)-1] == c.fails {
					return false, errOutage
				}
				return store.step(op, part), nil
			})
			equal(t, "the calls", strings.Join(calls, ", "), c.calls)
			equal(t, "the answers", answers(claims), c.answers)
			equal(t, "granted", granted, c.granted)
			equal(t, "the error is as expected", errors.Is(err, c.err), true)
			equal(t, "the third claim's rule", claims[2].Rule, other)
			equal(t, "b is charged", store.used(rule, "b") == 1, c.granted)
		})
	}
}

func sharedPerKey(gate *limiters.Gate, rule *limiters.Rule) *limiters.Partitioned[string] {
	return limiters.NewShared(func(key string) limiters.Partition[string] { return limiters.Limit(key, rule) }, gate)
}

// mixed is a chain of a limiter in this process and, after it, one on a shared store.
type mixed struct {
	*limiters.Partitioned[string]
	local  *limiters.Standalone
	remote *remote
	rule   *limiters.Rule
}

func newMixed(local, shared limiters.Algorithm) *mixed {
	m := &mixed{local: must(limiters.New(local)), remote: new(remote), rule: limiters.MustRule("", shared)}
	gate := limiters.NewGate(m.remote, limiters.GateOptions{})
	m.Partitioned = limiters.ChainPartitioned(limiters.Unpartitioned[string](m.local), sharedPerKey(gate, m.rule))
	return m
}

func (m *mixed) wait(t *testing.T, key string) *call {
	return start(t.Context(), func(ctx context.Context) (limiters.Lease, error) { return m.Wait(ctx, key, 1) })
}

func TestAMixedChainChargesAllOrNothing(t *testing.T) {
	for name, algorithm := range algorithms(3, minute, noQueue) {
		bubble(t, name, func(t *testing.T) {
			m := newMixed(algorithm, window(2, hour, noQueue))
			equal(t, "granted", must(m.Acquire("a", 2)).Granted(), true)
			m.wait(t, "a").is(t, limiters.ReasonLimited).advises(t, hour)
			equal(t, "left here", m.local.Available(), 1)
			equal(t, "granted", must(m.Acquire("b", 2)).Granted(), false)
			equal(t, "used in the store", m.remote.used(m.rule, "b"), 0)
			equal(t, "available", [2]int64{m.Available("a"), m.Available("b")}, [2]int64{0, 1})

			m.remote.down.Store(true)
			m.wait(t, "b").is(t, errOutage.Error())
			equal(t, "left here", m.local.Available(), 1)
		})
	}
}

func TestAMixedChainsLeaseIsReleasedOnBothSides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMixed(inFlight(1, roomy), inFlight(1, roomy))
		held := m.wait(t, "a").is(t, granted)
		next := m.wait(t, "a").is(t, waiting)
		held.lease.Release()
		next.is(t, granted).lease.Release()
		equal(t, "available", m.Available("a"), 1)
	})
}

func TestAMixedChainsWaiterHoldsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMixed(inFlight(1, roomy), window(1, minute, roomy))
		m.remote.set(m.rule, "a", 1)
		next := m.wait(t, "a").is(t, waiting)
		equal(t, "left here", m.local.Available(), 1)
		pass(minute)
		next.is(t, granted)
		equal(t, "left here", m.local.Available(), 0)
	})
}

func TestPermitsThatAMixedChainGivesBackGoToWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMixed(inFlight(1, roomy), window(1, minute, noQueue))
		m.remote.set(m.rule, "a", 1)
		m.remote.there = time.Millisecond
		doomed := m.wait(t, "a")
		next := startWait(t, m.local, 1).is(t, waiting)
		pass(time.Millisecond)
		doomed.is(t, limiters.ReasonLimited)
		next.is(t, granted)
	})
}

func TestACancelledChainStillRefundsASharedStore(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	first, rule := new(remote), limiters.MustRule("", window(1, hour, noQueue))
	cancelling := storeFunc(func(limiters.Op, []limiters.Claim) (bool, error) {
		cancel()
		return false, ctx.Err()
	})
	chain := limiters.ChainPartitioned(
		sharedPerKey(limiters.NewGate(first, limiters.GateOptions{}), rule),
		sharedPerKey(limiters.NewGate(cancelling, limiters.GateOptions{}), rule))
	_, err := chain.Wait(ctx, "a", 1)
	equal(t, "it was cancelled", errors.Is(err, context.Canceled), true)
	equal(t, "used", first.used(rule, "a"), 0)
}

func TestSharedLimitersOnOneGateAreChainedInOneCall(t *testing.T) {
	store := new(remote)
	gate := limiters.NewGate(store, limiters.GateOptions{})
	daily, hourly := limiters.MustRule("", window(5, 24*hour, noQueue)), limiters.MustRule("", window(5, hour, noQueue))
	first, second := sharedPerKey(gate, daily), sharedPerKey(gate, hourly)
	equal(t, "granted", must(limiters.ChainPartitioned(first, second).Acquire("a", 2)).Granted(), true)
	equal(t, "calls", store.calls.Load(), 1)
	equal(t, "used", [2]int64{store.used(daily, "a"), store.used(hourly, "a")}, [2]int64{2, 2})

	equal(t, "the error of Close", first.Close(), nil)
	_, err := second.Acquire("a", 1)
	equal(t, "the other's error", err, limiters.ErrClosed)
}
