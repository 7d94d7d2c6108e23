package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"headgate.dev/headgate/internal/identity/identitytest"
	"headgate.dev/headgate/test/rig"
)

const (
	// mostHeaderKiB is the most that Envoy can be set to accept.
	mostHeaderKiB = 8192
	// nearlyAll leaves room for the rest of a request.
	nearlyAll = mostHeaderKiB<<10 - 128
	thousands = 20_000
	oddBytes  = "\xff\xc0\x80"
)

// lenient makes Envoy fail open, and forward all that it can be set to.
func lenient() []rig.Edit {
	return []rig.Edit{
		rig.Set(rig.ExtAuthzPath+"/failure_mode_allow", true),
		longTimeout(),
		rig.Set(rig.ManagerPath+"/max_request_headers_kb", mostHeaderKiB),
		rig.Set(rig.ManagerPath+"/common_http_protocol_options", rig.Object{"max_headers_count": 1 << 30}),
		rig.Set(rig.ManagerPath+"/http_protocol_options", rig.Object{"allow_custom_methods": true}),
		rig.Set(rig.ManagerPath+"/upgrade_configs", []rig.Object{{"upgrade_type": "CONNECT"}}),
		{{"op": "copy", "from": rig.RoutesPath + "/0", "path": rig.RoutesPath + "/0"}},
		rig.Set(rig.RoutesPath+"/0/match", rig.Object{"connect_matcher": rig.Object{}}),
		rig.Set(rig.RoutesPath+"/1/match", rig.Object{"prefix": ""}),
	}
}

// noteToMetadata has a filter copy a request's Note into its metadata, beside a price.
func noteToMetadata() []rig.Edit {
	return []rig.Edit{
		rig.Set(rig.ExtAuthzPath+"/metadata_context_namespaces", []string{"notes"}),
		rig.Set(rig.ManagerPath+"/http_filters/0", rig.Object{"name": "notes", "typed_config": rig.Object{
			"@type": "type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config",
			"request_rules": []rig.Object{
				{"header": "note", "on_header_present": rig.Object{"metadata_namespace": "notes", "key": "note"}},
				{"header": "note", "on_header_present": rig.Object{"metadata_namespace": "notes", "key": "price", "value": "9"}},
			},
		}}),
	}
}

func manyHeaders(last, value string) rig.Request {
	request := withHeader(last, value)
	for i := range thousands {
		request.Headers.Set(fmt.Sprint("A", i), "1")
	}
	return request
}

// Each limit here is for one way to read a request, so a refusal that names it shows that the request was read.
func TestLargeAndOddRequestsAreLimited(t *testing.T) {
	t.Parallel()
	const issuer = "https://id.example"
	key := identitytest.NewKey(t, "k")
	bearer := func(padding int) rig.Request {
		return withHeader("Authorization", "Bearer "+key.Token(t, issuer, rig.Object{"sub": "ann", "pad": strings.Repeat("x", padding)}))
	}
	policy := policyDocument("{name: api}", fmt.Sprintf(`{trustedProxies: [127.0.0.0/8], jwt: {issuer: %q, jwks: %q}, limits: [
		{name: method, when: {methods: [CONNECT, BREW]}, %[3]s},
		{name: path, when: {pathPrefixes: [/limited]}, %[3]s},
		{name: host, when: {hosts: ["*.limited.test"]}, %[3]s},
		{name: client, when: {clientIPs: [192.0.2.1]}, %[3]s},
		{name: header, by: [{header: k}], ifMissing: Skip, %[3]s},
		{name: query, by: [{query: k}], ifMissing: Skip, %[3]s},
		{name: cookie, by: [{cookie: k}], ifMissing: Skip, %[3]s},
		{name: token, by: [{jwtClaim: sub}], ifMissing: Skip, %[3]s},
		{name: metadata, costExpression: 'has(metadata.notes) ? int(metadata.notes.price) : 0', fixedWindow: {limit: 8, window: 1h}}]}`,
		issuer, identitytest.JWKS(t, key), "fixedWindow: {limit: 0, window: 1h}"))
	cases := []struct {
		name, limit string
		request     rig.Request
	}{
		{"CONNECT, which has no path", "method", rig.Request{Method: http.MethodConnect, Path: "rig.test:443"}},
		{"a method of its own", "method", rig.Request{Method: "BREW"}},
		{"a whole URL", "path", rig.Request{Path: "http://rig.test/limited"}},
		{"the longest path, which is sent twice", "path", rig.Request{Path: "/limited/" + strings.Repeat("a", nearlyAll)}},
		{"a path that climbs", "path", rig.Request{Path: strings.Repeat("/a", thousands) + strings.Repeat("/%2e.", 2*thousands) + "/%6Cimited"}},
		{"broken escapes", "path", rig.Request{Path: "/limited/%/%zz%00%ff%"}},
		{"an empty host", "path", rig.Request{Path: "/limited", Headers: http.Header{"Host": {""}}}},
		{"a long host", "host", withHeader("Host", strings.Repeat("a.", thousands)+"LIMITED.test.:1")},
		{"a host with two ports", "host", withHeader("Host", "a.limited.test:1:1")},
		{"many proxies", "client", withHeader("X-Forwarded-For", oddBytes+",192.0.2.1"+strings.Repeat(", 127.0.0.9,", thousands))},
		{"the longest header", "header", withHeader("K", strings.Repeat("a", nearlyAll))},
		{"many headers", "header", manyHeaders("K", "1")},
		{"many values", "header", rig.Request{Headers: http.Header{"K": strings.Split(strings.Repeat("ab", thousands), "")}}},
		{"a header that is not UTF-8", "header", withHeader("K", oddBytes)},
		{"many parameters", "query", rig.Request{Path: "/?" + strings.Repeat("a=%&&z;=&", thousands) + "%6B=%ff"}},
		{"many cookies", "cookie", withHeader("Cookie", strings.Repeat(`a="; =;z,`, thousands)+"; k="+oddBytes)},
		{"a token", "token", bearer(0)},
		{"a huge token", "token", bearer(32 << 10)},
		{"metadata that is not UTF-8", "metadata", withHeader("Note", oddBytes)},
	}
	for _, raw := range []bool{false, true} {
		t.Run(fmt.Sprint("raw headers ", raw), func(t *testing.T) {
			g := serveFile(t, policy, nil, append(append(lenient(), rig.RawHeaders(raw)), noteToMetadata()...)...)
			g.expect(rig.Request{}, 200)
			g.expect(rig.Request{Method: http.MethodOptions, Path: "*"}, 404) // Envoy forwards these to nobody
			g.expect(rig.Request{Path: "?k=1"}, 400)
			for _, c := range cases {
				if reply := g.send(c.request); reply.Status != 429 || !strings.Contains(reply.Body, `"limit":"`+c.limit+`"`) {
					t.Errorf("%s: got %d %q, want a refusal by the limit %s", c.name, reply.Status, reply.Body, c.limit)
				}
			}
		})
	}
}

func TestLargeAndOddLogEntriesLoseNoLease(t *testing.T) {
	t.Parallel()
	const logConfig = rig.ManagerPath + "/access_log/0/typed_config/common_config"
	// With a buffer, an entry shares its message with others. A rewritten path is logged twice.
	edits := append(append(lenient(), noteToMetadata()...),
		rig.Set(logConfig+"/buffer_size_bytes", 16<<10), rig.Set(logConfig+"/buffer_flush_interval", "0.2s"),
		rig.Set(rig.RoutesPath+"/1/route/prefix_rewrite", "/v1"))
	g := serveFile(t, apiPolicy("{name: busy, concurrency: {limit: 100, leaseTimeout: 1h}}"), nil, edits...)
	requests := []rig.Request{
		{}, withHeader("User-Agent", oddBytes), withHeader("Note", oddBytes),
		{}, withHeader("Referer", strings.Repeat("a", nearlyAll)),
		{}, {Path: "/" + strings.Repeat("a", nearlyAll)},
		{},
	}
	for _, request := range requests {
		g.send(request) // the backend refuses some, which ends them as well
	}
	g.awaitMetric("headgate_leases_released_total", len(requests))
}
