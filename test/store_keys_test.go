package test

import (
	"strings"
	"testing"

	"headgate.dev/headgate/test/rig"
)

func TestStorePrefixesKeepInstallationsApart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := startValkey(t, r)
	blue := startFleet(t, r, 2, apiPolicy(hourly(2)), v.URL, "--store-prefix", "blue:")
	green := startFleet(t, r, 1, apiPolicy(hourly(2)), v.URL, "--store-prefix", "green:")
	blue.expect(check{policies: "api"}, 200, 200, 429, 429)
	green.expect(check{policies: "api"}, 200, 200, 429)

	blue.awaitMetric(storeReplicas, 2)
	green[0].expectMetric(storeReplicas, 1)
	for _, key := range keys(t, v, "*") {
		if !strings.HasPrefix(key, "blue:{") && !strings.HasPrefix(key, "green:{") {
			t.Errorf("the key %q has neither prefix", key)
		}
	}
}

// everyAlgorithm has one limit of each kind, and all are full again within two seconds of a request.
var everyAlgorithm = []string{
	"{name: bucket, " + byKey + ", tokenBucket: {limit: 5, tokensPerPeriod: 5, period: 2s}}",
	"{name: fixed, " + byKey + ", fixedWindow: {limit: 5, window: 2s}}",
	"{name: sliding, " + byKey + ", slidingWindow: {limit: 5, window: 2s}}",
	"{name: busy, " + byKey + ", concurrency: {limit: 5, leaseTimeout: 2s}}",
}

func TestStoreIsEmptyAfterIdling(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := startValkey(t, r)
	f := startFleet(t, r, 2, apiPolicy(everyAlgorithm...), v.URL)
	f.behindEnvoy().expect(withHeader("Key", "released"), 200, 200)
	f.expect(check{policies: "api", key: "never released"}, 200, 200)
	if stored := strings.Join(keys(t, v, counterKeys), " "); stored == "" || strings.Contains(stored, "released") {
		t.Errorf("the counters are %q, want some that do not show their keys", stored)
	}
	eventually(t, "the store is empty", func() bool { return len(keys(t, v, "*")) == 0 })
	f.expectNoFallback()
}

func TestStoreLeavesAValueThatItCannotRead(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := startValkey(t, r)
	algorithms := map[string]string{
		"bucket":  "tokenBucket: {limit: 9, tokensPerPeriod: 1, period: 1h}",
		"fixed":   "fixedWindow: {limit: 9, window: 1h}",
		"sliding": "slidingWindow: {limit: 9, window: 1h}",
		"quota":   "quota: {limit: 9, per: Year}",
		"busy":    "concurrency: {limit: 9, leaseTimeout: 1h}",
	}
	var policies string
	for name, algorithm := range algorithms {
		policies += namedPolicy(name, "Deny", "{name: each, "+byKey+", "+algorithm+"}")
	}
	f := startFleet(t, r, 1, policies, v.URL)
	spoilers := [][]string{
		{"SET", "nonsense"},
		{"SET", "\x02\x00\x00\x00\x00\x00\x00\x01\x0f\xff\xff\xff\xff\xff\xff"}, // from a later version
		{"LPUSH", "another type"},
		{"ZADD", "-1", "v2"},
	}
	for name := range algorithms {
		for _, spoiler := range spoilers {
			command(t, v, "FLUSHALL")
			f.expect(check{policies: name, key: "spoilt"}, 200)
			key := keys(t, v, counterKeys)[0]
			command(t, v, "DEL", key)
			command(t, v, append([]string{spoiler[0], key}, spoiler[1:]...)...)
			f.expectUnreadable(v, key, check{policies: name, key: "spoilt"})
			f.expect(check{policies: name, key: "sound"}, 200)
		}
	}
	f[0].awaitLog("a counter in the store cannot be read")
}

func (f fleet) expectUnreadable(v *rig.Valkey, key string, c check) {
	t := f[0].t
	t.Helper()
	value, errors := query(t, v, "DUMP", key), f.total(storeErrors("unreadable"))
	f.expect(c, 503)
	f[0].expectMetric(storeErrors("unreadable"), errors+1)
	if after := query(t, v, "DUMP", key); after != value {
		t.Errorf("%s: %q became %q", c.policies, value, after)
	}
}

func TestStoreGoesOnWithARollThatItCannotRead(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := startValkey(t, r)
	command(t, v, "SET", "hg:{replicas}", "nonsense")
	f := startFleet(t, r, 1, apiPolicy(hourly(1)), v.URL)
	f.expect(check{policies: "api"}, 200, 429)
	f.expectNoFallback()
	f[0].awaitError("unreadable", "hg:{replicas}")
	expectContains(t, query(t, v, "GET", "hg:{replicas}"), "nonsense")
}

func TestStoreWithAnEvictionPolicyIsReported(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	cluster := startShards(t, r)
	if log := startFleet(t, r, 1, apiPolicy(hourly(1)), cluster.URL)[0].headgate.Log(); strings.Contains(log, "eviction") {
		t.Errorf("a store that evicts nothing was reported:\n%s", log)
	}
	command(t, cluster.Shards[2], "CONFIG", "SET", "maxmemory-policy", "volatile-lru")
	g := startFleet(t, r, 1, apiPolicy(hourly(1)), cluster.URL)[0]
	expectContains(t, g.headgate.Log(), "may drop live counters", "volatile-lru")
}
