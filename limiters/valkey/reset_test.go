package valkey

import (
	"testing"
	"time"

	"headgate.dev/headgate/limiters"
)

func (c *caller) reset(rule *limiters.Rule, partition *limiters.ID, want int) {
	c.t.Helper()
	removed, err := c.Reset(c.t.Context(), rule, partition)
	check(c.t, err)
	equal(c.t, "counters removed", removed, want)
}

func TestResetClearsOnePartition(t *testing.T) {
	eachEverywhere(t, hourly(2), func(_ *testing.T, b backend, rule *limiters.Rule) {
		one, other := b.process(), b.process()
		spent := one.ask(true, claim(rule, "a", 2))
		one.ask(true, claim(rule, "b", 2))
		other.reset(rule, &spent[0].Partition, 1)
		other.reset(rule, &spent[0].Partition, 0)
		one.ask(false, claim(rule, "b", 1))
		one.ask(true, claim(rule, "a", 2))
		if spent[0].Leased() {
			one.refund(spent) // a lease from before the reset frees nothing
		}
		one.ask(false, claim(rule, "a", 1))
	})
}

func TestResetClearsAWholeRuleAndNoOther(t *testing.T) {
	everywhere(t, func(_ *testing.T, b backend) {
		const partitions = scanCount + 200
		c, cleared, kept := b.process(), perHour("cleared", 1), perHour("kept", 1)
		for i := range partitions {
			c.ask(true, claim(cleared, i, 1), claim(kept, i, 1))
		}
		c.reset(cleared, nil, partitions)
		c.reset(cleared, nil, 0)
		c.ask(true, claim(cleared, 7, 1))
		c.reset(kept, nil, partitions)
	})
}

func TestResetTakesThePrefixLiterally(t *testing.T) {
	wild, plain := standaloneSite(t), standaloneSite(t)
	wild.prefix = plain.prefix[:len(plain.prefix)-1] + "*"
	rule := perHour("rule", 1)
	one, neighbour := newCaller(t, wild.open()), newCaller(t, plain.open())
	one.ask(true, claim(rule, "a", 1))
	neighbour.ask(true, claim(rule, "a", 1))
	one.reset(rule, nil, 1)
	neighbour.ask(false, claim(rule, "a", 1))
}

func TestRecheckServesAWaiterAfterAResetElsewhere(t *testing.T) {
	site := standaloneSite(t)
	local := limiters.NewMemory(limiters.MemoryOptions{})
	here := newCaller(t, limiters.NewFallback(limiters.NewRefusalCache(site.open()), local, func() int { return 2 }))
	rule := rulesOf(1, time.Hour, limiters.Queue{Limit: 1})["FixedWindow"]
	spent := here.ask(true, claim(rule, "a", 1))
	granted := make(chan bool, 1)
	go func() {
		verdict, _ := here.Wait(t.Context(), []limiters.Claim{claim(rule, "a", 1)})
		granted <- verdict.Granted
	}()
	eventually(t, "a request waits", func() bool { return here.Waiters() == 1 })
	newCaller(t, site.open()).reset(rule, &spent[0].Partition, 1)
	here.Recheck()
	equal(t, "waiters", here.Waiters(), 0)
	equal(t, "granted", <-granted, true)
}

func TestAStoresNameHoldsNoPassword(t *testing.T) {
	store := &Store{options: Options{URL: "valkey://user:swordfish@valkey.example:6379/2", Prefix: "hg:"}}
	equal(t, "name", store.Name(), "valkey://valkey.example:6379/2#hg:")
}
