package test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"headgate.dev/headgate/test/rig"
)

// The floods are not parallel: each takes both cores of a small machine.

func TestStoreAdmitsExactlyTheLimit(t *testing.T) {
	algorithms := map[string]string{
		"bucket":  "tokenBucket: {limit: 1000, tokensPerPeriod: 1, period: 1h}",
		"fixed":   "fixedWindow: {limit: 1000, window: 1h}",
		"quota":   "quota: {limit: 1000, per: Year}",
		"sliding": "slidingWindow: {limit: 1000, window: 1h, segments: 60}",
	}
	var policies string
	for name, algorithm := range algorithms {
		policies += namedPolicy(name, "Local", "{name: all, "+algorithm+"}")
	}
	r := newRig(t)
	f := startFleet(t, r, 3, policies, startValkey(t, r).URL)
	for name := range algorithms {
		if passed := f.flood(20_000, func(int) check { return check{policies: name} }); len(passed) != 1000 {
			t.Errorf("%s admitted %d, want 1000", name, len(passed))
		}
	}
	f.expectNoFallback()
}

func TestStoreNeverExceedsAConcurrencyLimit(t *testing.T) {
	const limit, requestCount = 5, 600
	r := newRig(t)
	policy := apiPolicy(fmt.Sprintf("{name: busy, concurrency: {limit: %d, leaseTimeout: 1h}, queue: {limit: 100, %s}}", limit, longWait))
	f := startFleet(t, r, 3, policy, startValkey(t, r).URL)
	g := f.behindEnvoy(longTimeout())

	got := tally(g.sendAll(requests{Times: requestCount, Parallel: 40, Hold: 0.01}))
	if want := map[string]int{"200": requestCount}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for range limit { // no lease was lost
		g.occupy(rig.Request{})
	}
	if peak := g.backend.Peak(); peak != limit {
		t.Errorf("the backend had %d requests at once, want %d", peak, limit)
	}
	f.expectNoFallback()
}

func TestStoreServesAWaiterAfterAReleaseOnAnotherReplica(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	f := startFleet(t, r, 2, apiPolicy("{name: busy, concurrency: {limit: 1, leaseTimeout: 1h}, queue: {limit: 1, "+longWait+"}}"), startValkey(t, r).URL)
	here, there := f[:1].behindEnvoy(longTimeout()), f[1:].behindEnvoy(longTimeout())

	// The best of several tries shows the delay that is the server's own.
	eventually(t, "a waiter is served within 100 ms", func() bool {
		holder := here.occupy(rig.Request{})
		waiter := there.enqueue(rig.Request{})
		released := time.Now()
		holder.hangUp()
		waiter.expect(200)
		took := time.Since(released)
		here.awaitInFlight(0)
		return took < 100*time.Millisecond
	})
}

func TestStoreOnAClusterUsesEveryShardAndKeepsBothLimits(t *testing.T) {
	const users, perUser, tenants, perTenant = 40, 30, 7, 150
	r := newRig(t)
	cluster := startShards(t, r)
	f := startFleet(t, r, 3, apiPolicy(
		fmt.Sprintf("{name: user, %s, fixedWindow: {limit: %d, window: 1h}}", byKey, perUser),
		fmt.Sprintf("{name: tenant, by: [{header: other}], slidingWindow: {limit: %d, window: 1h}}", perTenant),
	), cluster.URL)
	nth := func(i int) check { return check{"api", fmt.Sprint("user", i%users), fmt.Sprint("tenant", i%tenants)} }

	used := map[string]int{}
	count := func(c check) { used[c.key]++; used[c.other]++ }
	for _, c := range f.flood(5000, nth) {
		count(c)
	}
	// Whatever was charged and then refused has been given back, so each pair can fill one of its limits.
	eventually(t, "every pair has reached a limit", func() (reached bool) {
		reached = true
		for i := range users * tenants {
			c := nth(i)
			if used[c.key] < perUser && used[c.other] < perTenant {
				if reached = false; f[0].ask(c) == 200 {
					count(c)
				}
			}
		}
		return reached
	})
	for i := range users {
		if c := nth(i); used[c.key] > perUser || used[c.other] > perTenant {
			t.Errorf("%s was admitted %d times, and %s %d times", c.key, used[c.key], c.other, used[c.other])
		}
	}
	for i, shard := range cluster.Shards {
		if len(keys(t, shard, counterKeys)) == 0 {
			t.Errorf("no counter is on shard %d", i)
		}
	}
	f.expectNoFallback()
}
