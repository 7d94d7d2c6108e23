package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"headgate.dev/headgate/hack/bench/load"
	"headgate.dev/headgate/test/rig"
)

// Parts of limits. No load reaches a billion.
const (
	byKey    = `by: [{header: x-api-key}], `
	daily    = `fixedWindow: {limit: 1000000000, window: 1d}`
	oneADay  = `fixedWindow: {limit: 1, window: 1d}`
	inFlight = `concurrency: {limit: 1000000000, leaseTimeout: 1h}`
	queued   = `, queue: {limit: 1000}`

	threeLimits = `limits: [{name: second, ` + byKey + `fixedWindow: {limit: 1000000000, window: 1s}}, {name: day, ` + byKey + daily +
		`}, {name: all, fixedWindow: {limit: 1000000000, window: 1m}}]`

	waited = `headgate_queue_wait_seconds_count{verdict="allowed"}`
)

// paced is the plain case for a row whose queues leave the server idle most of the time. Each burst
// pays for waking it and for its cold caches, which may be more than the checks themselves cost.
func paced(calls int, beat time.Duration) *row {
	r := plain
	r.name, r.inFlight, r.beat = fmt.Sprint("bursts-of-", calls), calls, beat
	return &r
}

func limit(fields string) string { return `limits: [{name: l, ` + fields + `}]` }
func by(sources string) string   { return limit(`by: [` + sources + `], ` + daily) }
func when(match string) string   { return limit(`when: {` + match + `}, ` + byKey + daily) }

var (
	plain       = row{name: "plain", spec: limit(byKey + daily), targets: atMost(0)}
	sharedPlain = plain.onValkey()
	bareEnvoy   = row{name: "envoy-no-filter", spec: plain.spec, targets: plain.targets, envoy: slices.Concat(
		rig.Remove(rig.ManagerPath+"/http_filters/0"), rig.Remove(rig.ManagerPath+"/access_log"), rig.Remove(rig.ManagerPath+"/access_log_options"),
		rig.Remove(rig.RoutesPath+"/0/typed_per_filter_config"))}

	allRows = slices.Concat(peerRows, libraryRows, onBothStores(featureRows), onBothStores(scaleRows), onBothStores(trafficRows), clusterRows, envoyRows)
)

var (
	one   = row{name: "one", about: "one limit by key", spec: plain.spec, domain: "one", perDay: 1e9}
	three = row{name: "three", about: "a second and a day by key, and a minute for all", spec: threeLimits, domain: "three", first: someBalance}
	flood = row{name: "flood", about: "1,000 clients that are over their limit", spec: limit(byKey + oneADay), domain: "flood", perDay: 1, scale: upTo(1000), denied: true}

	million = row{name: "million", about: "one limit and ten times the keys, for its memory", spec: plain.spec, domain: "one", perDay: 1e9, scale: times(10)}
)

func (r row) heldTo(targets ...target) row {
	r.targets = targets
	return r
}

var peerRows = newSet(row{set: "peers"},
	one.heldTo(target{cpu, speedUp, 1.4, 2}, target{p99, multiple, 2, 0.5}),
	three.heldTo(target{cpu, speedUp, 1.6, 2.5}),
	flood.heldTo(target{cpu, speedUp, 0, 0}),
	one.onValkey().heldTo(target{cpu, speedUp, 2.3, 3}, target{p99, multiple, 1, 0.5}),
	three.onValkey().heldTo(target{cpu, speedUp, 3.5, 5}),
	flood.onValkey().heldTo(target{cpu, speedUp, 2.6, 4}),
	million.heldTo(target{resident, absolute, 200, 100}),
)

var libraryRows = newSet(row{set: "library", brief: true},
	row{name: "lib-million", about: "a partitioned token bucket, with ten times the keys", libraries: []library{partitioned, goLimiter}, scale: times(10),
		targets: []target{{cpu, speedUp, 2, 3}, {allocations, absolute, noAllocation, 0}}},
	row{name: "lib-one", about: "a standalone token bucket", libraries: []library{standalone, timeRate}, scale: exactly(1),
		targets: []target{{cpu, speedUp, 1.5, 2}}},
	row{name: "lib-one-partition", about: "a partitioned token bucket, with one key", libraries: []library{partitioned, goLimiter, timeRate}, scale: exactly(1),
		targets: []target{{cpu, speedUp, 0, 0}}},
	row{name: "lib-two-cores", about: "a standalone token bucket, from two cores", libraries: []library{standalone, timeRate}, scale: exactly(1), cores: 2,
		targets: []target{{elapsed, speedUp, 0, 0}}},
	row{name: "lib-two-cores-partition", about: "one partition, from two cores", libraries: []library{partitioned, goLimiter}, scale: exactly(1), cores: 2,
		targets: []target{{elapsed, speedUp, 0, 0}}},
	row{name: "middleware", about: "a call of a handler that does nothing, under httplimit", libraries: []library{middleware, bareHandler}, targets: atMost(0)},
)

var featureRows = newSet(row{set: "features", base: &plain, brief: true, targets: atMost(2)},
	row{name: "bucket", about: "a token bucket", spec: limit(byKey + `tokenBucket: {limit: 1000000000, tokensPerPeriod: 1, period: 1m}`)},
	row{name: "sliding", about: "a sliding window", spec: limit(byKey + `slidingWindow: {limit: 1000000000, window: 1m}`)},
	row{name: "quota", about: "a month's quota in a time zone", spec: limit(byKey + `quota: {limit: 1000000000, per: Month, timeZone: Europe/Berlin}`)},
	row{name: "unlimited", about: "no limit", spec: limit(byKey + `unlimited: {}`), first: noBalance},

	row{name: "key-query", about: "a key from the query", spec: by(`{query: key}`), check: load.Check{Path: "/v1/orders/81723?expand=items&q=a%20b&key=" + load.Key}},
	row{name: "key-cookie", about: "a key from a cookie", spec: by(`{cookie: id}`), check: load.Check{Headers: []string{"cookie", load.Cookies + "; id=" + load.Key}}},
	row{name: "key-segment", about: "a key from the path", spec: by(`{pathSegment: 3}`), check: load.Check{Path: "/v1/orders/" + load.Key + "?expand=items"}},
	row{name: "key-ip", about: "the peer's address as the key", spec: by(`{clientIP: {}}`), check: load.Check{ClientIP: load.Address}},
	row{name: "key-forwarded", about: "an address behind two trusted proxies", spec: `trustedProxies: [10.0.0.0/8], ` + by(`{clientIP: {}}`),
		check: load.Check{ClientIP: "10.0.0.1", Headers: []string{"x-forwarded-for", load.Address + ", 10.0.0.2,10.0.0.1"}}},
	row{name: "key-principal", about: "the mTLS identity as the key", spec: by(`{principal: {}}`), check: load.Check{Principal: principal + load.Key}},
	row{name: "key-jwt", about: "a claim of one of 10,000 cached tokens", spec: by(`{jwtClaim: sub}`), signed: true, scale: upTo(tokenCount)},
	row{name: "key-jwt-envoy", about: "a claim that Envoy has verified", spec: `jwt: {issuer: "` + issuer + `", verifiedByEnvoy: true}, ` + by(`{jwtClaim: sub}`),
		check: load.Check{Claims: claimsOf(load.Key)}},
	row{name: "key-tuple", about: "a key of three parts", spec: by(`{header: x-api-key}, {clientIP: {}}, {pathSegment: 2}`)},
	row{name: "key-cel", about: "a key from CEL", spec: by(`{cel: 'request.headers["x-api-key"] + "/" + request.method'}`)},

	row{name: "match-method", about: "a list of methods", spec: when(`methods: [POST, PUT, GET]`)},
	row{name: "match-host", about: "hosts with wildcards", spec: when(`hosts: [example.org, "*.example.net", "*.example.com"]`)},
	row{name: "match-path", about: "whole paths", spec: when(`paths: [/login, /v1/users, /v1/orders/81723]`)},
	row{name: "match-prefix", about: "prefixes, of a path that needs decoding", spec: when(`pathPrefixes: [/login, /v1/users, /v1/orders]`),
		check: load.Check{Path: "/v1//%6Frders/./81723?expand=items"}},
	row{name: "match-regex", about: "a regular expression", spec: when(`pathRegex: '/v[0-9]+/(users|orders)/[^/]+(/.*)?'`)},
	row{name: "match-header", about: "a header's values", spec: when(`headers: {sec-fetch-mode: [navigate, cors]}`)},
	row{name: "match-presence", about: "a header that is there and one that is not", spec: when(`hasHeaders: [authorization], missingHeaders: [x-internal]`)},
	row{name: "match-ip", about: "networks", spec: when(`clientIPs: [10.0.0.0/8, "2001:db8::/32", 203.0.113.0/24]`)},
	row{name: "match-principal", about: "mTLS identities", spec: when(`principals: ["` + principal + `cart", "` + principal + `web"]`), check: load.Check{Principal: principal + "web"}},
	row{name: "match-claim", about: "a claim of a cached token", spec: when(`claims: {plan: [gold, platinum]}`), signed: true},
	row{name: "match-cel", about: "a condition in CEL", spec: when(`cel: 'request.method == "GET" && request.path.startsWith("/v1/") && request.query["expand"] != ""'`)},
	row{name: "match-exempt", about: "exemptions that do not apply", spec: `exempt: [{clientIPs: [10.1.0.0/16]}, {paths: [/healthz]}], ` + plain.spec},

	row{name: "cost-cel", about: "a cost from CEL", spec: limit(byKey + daily + `, costExpression: 'request.query["expand"] == "items" ? 5 : 2'`), first: used(5)},
	row{name: "shadow", about: "shadow mode", spec: `mode: Shadow, ` + plain.spec, first: noBalance, counted: decisions("allowed")},
	row{name: "shadow-denied", about: "shadow mode, with 1,000 clients over the limit", spec: `mode: Shadow, ` + flood.spec, scale: flood.scale, first: noBalance, counted: decisions("shadow_denied")},
	row{name: "raw", about: "Envoy's raw headers", spec: plain.spec, check: load.Check{RawHeaders: true}},

	row{name: "queue", about: "a queue in which nobody waits", spec: limit(byKey + daily + queued)},
	row{name: "wait-lease", about: "most wait, for one of 16 leases", scale: exactly(1), counted: waited, logged: true, last: used(1), targets: atMost(3),
		spec: limit(byKey + `concurrency: {limit: 16, leaseTimeout: 1h}` + queued)},

	row{name: "lease", about: "a concurrency limit, and the log entry that ends each lease", spec: limit(byKey + inFlight), logged: true, last: used(1), targets: atMost(3)},
	row{name: "final-refund", about: "a final cost that gives the permit back", logged: true, last: used(1), targets: atMost(3),
		spec: limit(byKey + daily + `, finalCostExpression: 'response.code == 401 ? 1 : 0'`)},
	row{name: "final-surplus", about: "a final cost from a response header", logged: true, last: settled, targets: atMost(3),
		spec: limit(byKey + daily + `, finalCostExpression: 'int(response.headers["` + load.TokensHeader + `"])'`)},

	row{name: "wait", about: "all wait, in one queue that lets 32 go every 4 ms", base: paced(32, 4*time.Millisecond), scale: exactly(1), counted: waited,
		spec: limit(byKey + `tokenBucket: {limit: 32, tokensPerPeriod: 32, period: 4ms}` + queued)},
	row{name: "wait-keys", about: "most wait, in 8 queues that each let 4 go every 4 ms", base: paced(8, time.Millisecond), scale: exactly(8), counted: waited,
		spec: limit(byKey + `tokenBucket: {limit: 4, tokensPerPeriod: 4, period: 4ms}` + queued)},
)

const principal = "spiffe://cluster.local/ns/shop/sa/"

func decisions(verdict string) string {
	return fmt.Sprintf(`headgate_decisions_total{limit="l",policy=%q,verdict=%q}`, policyName(0), verdict)
}

// settled holds if every request but this one has been charged its final cost.
func settled(_ int, b load.Balance) bool { return b.Used > 1 && b.Used%load.LoggedTokens == 1 }

var scaleRows = newSet(row{set: "scale", base: &plain, targets: atMost(1.5)},
	row{name: "policies", about: "5,000 policies, each with its share of the requests", spec: plain.spec, policies: 5000},
	overridesRow(),
	row{name: "ten-million", about: "a hundred times the counters, all in use", spec: plain.spec, policies: 20, crowded: true, scale: times(5), last: seenBefore},
	row{name: "cap", about: "a flood of new keys at the cap, which is twenty times the keys", spec: plain.spec, policies: 20, crowded: true, capped: true, newKeys: true,
		counted: "headgate_partitions_dropped_total"},
)

var trafficRows = newSet(row{set: "traffic", base: &plain, brief: true, targets: atMost(0)},
	row{name: "in-flight-1", about: "1 call in flight", spec: plain.spec, inFlight: 1},
	row{name: "in-flight-8", about: "8 calls in flight", spec: plain.spec, inFlight: 8},
	row{name: "in-flight-512", about: "512 calls in flight", spec: plain.spec, inFlight: 512},
	row{name: "connections-64", about: "64 connections", spec: plain.spec, connections: 64},
	row{name: "hot", about: "one key", spec: plain.spec, scale: exactly(1)},
	row{name: "hot-two-cores", about: "one key, and a server on two cores", spec: plain.spec, scale: exactly(1), cores: 2},
)

var clusterRows = newSet(row{set: "traffic", base: &sharedPlain, brief: true, targets: atMost(0)},
	row{name: "shared-cluster", about: "a Valkey Cluster of one node", spec: plain.spec, shared: true, cluster: true},
)

var envoyRows = newSet(row{set: "envoy", base: &bareEnvoy, targets: atMost(0)},
	row{name: "envoy-all-headers", about: "one limit behind Envoy", spec: plain.spec, envoy: rig.FailClosed(), last: seenBefore},
	row{name: "envoy-few-headers", about: "the same, as wire --send-header x-api-key has it", spec: plain.spec, last: seenBefore,
		envoy: slices.Concat(rig.FailClosed(), sendOnly("content-type", "x-api-key", "x-forwarded-for"))},
	row{name: "envoy-lease", about: "a concurrency limit, with Envoy's own access log", spec: limit(byKey + inFlight), envoy: rig.FailClosed(), last: used(1),
		counted: "headgate_leases_released_total"},
)

func sendOnly(headers ...string) rig.Edit {
	patterns := make([]rig.Object, len(headers))
	for i, name := range headers {
		patterns[i] = rig.Object{"exact": name}
	}
	return slices.Concat(
		rig.Set(rig.ExtAuthzPath+"/allowed_headers", rig.Object{"patterns": patterns}),
		rig.Set(rig.ExtAuthzPath+"/grpc_service/initial_metadata", []rig.Object{{"key": "headgate-headers", "value": strings.Join(headers, ",")}}),
	)
}
