package valkey

import (
	"errors"
	"regexp"
	"strconv"
	"testing"
	"time"

	"headgate.dev/headgate/limiters"
	"headgate.dev/headgate/test/rig"
)

func TestNothingIsLeftAfterIdling(t *testing.T) {
	t.Parallel()
	server, err := startStandalone()
	check(t, err)
	c := newCaller(t, newSite(t, server.URL, server.Client).open())
	for _, rule := range rulesOf(5, 200*time.Millisecond, limiters.Queue{}) {
		c.ask(true, claim(rule, "a", 2))
		c.ask(true, claim(rule, "a", 2))
		c.ask(false, claim(rule, "b", 6))
	}
	eventually(t, "the store is empty", func() bool { return must(server.Do(t.Context(), "DBSIZE").AsInt64()) == 0 })
}

func TestAKeyExpiresWhenItsPartitionIsFull(t *testing.T) {
	site := standaloneSite(t)
	store, clock := site.openOnVirtualClock(countersSource)
	c := newCaller(t, store)
	for algorithm, want := range map[limiters.Algorithm]time.Duration{
		limiters.TokenBucket{Limit: 9, TokensPerPeriod: 2, Period: time.Minute}: 4 * time.Minute,
		limiters.FixedWindow{Limit: 9, Window: time.Minute}:                     time.Minute,
		limiters.SlidingWindow{Limit: 9, Window: time.Minute}:                   66 * time.Second,
		limiters.Concurrency{Limit: 9, LeaseTimeout: time.Minute}:               70 * time.Second,
	} {
		rule, began := limiters.MustRule("", algorithm), clock.now
		first := c.ask(true, claim(rule, "a", 3))
		clock.pass(10 * time.Second)
		second := c.ask(true, claim(rule, "a", 4))
		equal(t, "the expiry", must(site.do("PEXPIRETIME", site.key(first[0])).AsInt64()), (began + want).Milliseconds())
		c.refund(first)
		c.refund(second)
		equal(t, "keys after the refunds", must(site.do("EXISTS", site.key(first[0])).AsInt64()), 0)
	}
}

func TestAClockThatStepsBackFreesNothing(t *testing.T) {
	store, clock := standaloneSite(t).openOnVirtualClock(countersSource)
	c := newCaller(t, store)
	for _, rule := range hourly(2) {
		c.ask(true, claim(rule, "a", 1))
		clock.pass(-2 * time.Hour)
		c.ask(true, claim(rule, "a", 1))
		c.ask(false, claim(rule, "a", 1))
	}
}

func usedMemory(t *testing.T, server *rig.Valkey) int {
	info := must(server.Do(t.Context(), "INFO", "memory").ToString())
	return must(strconv.Atoi(regexp.MustCompile(`used_memory:(\d+)`).FindStringSubmatch(info)[1]))
}

func TestACounterTakesAtMost128Bytes(t *testing.T) {
	const counters, perRequest = 100_000, 100
	for _, name := range []string{"TokenBucket", "FixedWindow"} {
		server, err := startStandalone()
		check(t, err)
		store, rule := (&site{t, server.URL, DefaultPrefix, server.Client}).open(), hourly(5)[name]
		before, claims := usedMemory(t, server), make([]limiters.Claim, perRequest)
		for key := range counters {
			if claims[key%perRequest] = claim(rule, key, 1); (key+1)%perRequest == 0 {
				equal(t, "granted", must(store.Do(t.Context(), limiters.Take, claims)), true)
			}
		}
		each := float64(usedMemory(t, server)-before) / counters
		t.Logf("%s: %.1f bytes", name, each)
		// Redis and earlier versions of Valkey have larger hash tables.
		if regexp.MustCompile(`valkey_version:(9|\d\d)\.`).MatchString(must(server.Do(t.Context(), "INFO", "server").ToString())) {
			equal(t, "it is at most 128 bytes", each <= 128, true)
		} else {
			equal(t, "it is at most 192 bytes", each <= 192, true)
		}
	}
}

func TestCountersLandOnEveryShard(t *testing.T) {
	site := clusterSite(t)
	c := newCaller(t, site.open())
	for key := range 30 {
		c.ask(true, claim(perHour("", 1), key, 1))
	}
	for _, shard := range must(cluster()).Shards {
		equal(t, "the shard has counters", len(must(shard.Do(t.Context(), "KEYS", site.prefix+"*").AsStrSlice())) > 1, true)
	}
}

func TestPrefixesKeepInstallationsApart(t *testing.T) {
	for range 2 {
		newCaller(t, standaloneSite(t).open()).ask(true, claim(perHour("", 1), "a", 1))
	}
}

func onKeys(rule *limiters.Rule, first, n int) (claims []limiters.Claim) {
	for key := range n {
		claims = append(claims, claim(rule, first+key, 1))
	}
	return claims
}

func TestTheLargestCallIsDecided(t *testing.T) {
	for _, rule := range hourly(1) {
		store := standaloneSite(t).open()
		batch := []*request{take(onKeys(rule, 0, fullCall-1)...), take(onKeys(rule, fullCall, maxClaims)...), take(claim(rule, fullCall, 1))}
		inOneBatch(store, batch...)
		check(t, errors.Join(batch[0].err, batch[1].err, batch[2].err))
		equal(t, "granted", [3]bool{batch[0].granted, batch[1].granted, batch[2].granted}, [3]bool{true, true, false})
	}
}

func TestWhatTheStoreCannotCountIsNotAFailureOfTheStore(t *testing.T) {
	store := standaloneSite(t).open()
	for name, claims := range map[string][]limiters.Claim{
		"too many claims":             onKeys(perHour("", 1), 0, maxClaims+1),
		"one counter twice":           {claim(perHour("", 1), "a", 1), claim(perHour("", 1), "a", 1)},
		"one counter under two rules": {claim(perHour("", 1), "a", 1), claim(perHour("", 2), "a", 1)},
		"a lease for ever":            {claim(limiters.MustRule("", limiters.Concurrency{Limit: 1}), "a", 1)},
		"nanoseconds":                 {claim(limiters.MustRule("", limiters.FixedWindow{Limit: 1, Window: time.Second + 1}), "a", 1)},
	} {
		granted, err := store.Do(t.Context(), limiters.Take, claims)
		if granted || err == nil || errors.Is(err, limiters.ErrStoreFailed) {
			t.Errorf("%s: granted is %v, and the error %v", name, granted, err)
		}
	}
	equal(t, "no claims are granted", must(store.Do(t.Context(), limiters.Take, nil)), true)
}
