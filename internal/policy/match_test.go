package policy

import (
	"fmt"
	"strings"
	"testing"
)

// reading is what a match makes of a request in a limit, an override and an exemption.
type reading [3]bool

var (
	holds     = reading{true, true, true}
	fails     = reading{}
	limitOnly = reading{true, false, false}
	notExempt = reading{true, true, false}
)

func TestMatches(t *testing.T) {
	host := func(host string) Request { return with(get("/"), func(r *Request) { r.Host = host }) }
	principal := with(get("/"), func(r *Request) { r.Principal = "spiffe://a/b" })
	metadata := with(get("/"), func(r *Request) {
		r.Metadata = func() (map[string]any, error) { return map[string]any{"f": map[string]any{"tier": 2.0}}, nil }
	})
	for _, tc := range []struct {
		match   string
		request Request
		want    reading
	}{
		{`{methods: [post, get]}`, get("/"), holds},
		{`{methods: [POST], cel: 'request.method == "POST"'}`, with(get("/"), func(r *Request) { r.Method = "post" }), holds},
		{`{methods: [POST]}`, get("/"), fails},
		{`{methods: ["post|GET"]}`, get("/"), holds},
		{`{methods: ["P*", "|", "PUT|*"]}`, get("/"), fails},
		{`{methods: [GET], paths: [/a]}`, get("/b"), fails},

		{`{hosts: [Example.com]}`, host("EXAMPLE.com.:8443"), holds},
		{`{hosts: ["*.example.com"]}`, host("a.b.example.com"), holds},
		{`{hosts: ["*.example.com"]}`, host("example.com"), fails},
		{`{hosts: ["*.example.com"]}`, host("badexample.com"), fails},
		{`{hosts: [example.com]}`, host("a.example.com"), fails},
		{`{hosts: ["[::1]"]}`, host("[::1]:80"), holds},
		{`{hosts: ["[::1]"]}`, host("[::1]"), holds},
		{`{headers: {Host: [Example.com]}}`, host("example.COM:80"), holds},

		{`{paths: [/login/]}`, get("//./%6cogin/?a=/b"), holds},
		{`{paths: [/login]}`, get("/login#x"), holds},
		{`{paths: [/login]}`, get("/a/%2e%2E/login"), notExempt},
		{`{paths: [/login]}`, get("/../../login"), notExempt},
		{`{paths: [/a/b]}`, get("/a%2Fb"), holds},
		{`{paths: [/a+b]}`, get("/a%2Bb"), holds},
		{`{paths: ["/100%"]}`, get("/100%25"), holds},
		{`{paths: [/login]}`, get("/%256cogin"), fails},
		{`{paths: [/]}`, get(""), holds},
		{`{pathPrefixes: [/api/]}`, get("/api"), holds},
		{`{pathPrefixes: [/api]}`, get("/apis"), fails},
		{`{pathPrefixes: [/a, /api/v1]}`, get("/api/v1/x"), holds},
		{`{pathPrefixes: [/]}`, get("/x"), holds},
		{`{pathPrefixes: [/public]}`, get("/public/..;/admin"), notExempt},
		{`{pathRegex: "^u/.*$"}`, get("/u/a%0Ab"), holds},
		{`{pathRegex: "/u/[0-9]+/"}`, get("/u/1/"), holds},
		{`{pathRegex: "(?i)u/"}`, get("/U"), holds},
		{`{pathRegex: "/"}`, get("/"), holds},
		{`{pathRegex: ".*/"}`, get("/a"), fails},
		{`{pathRegex: "/a|/b"}`, get("/ab"), fails},
		{`{pathRegex: "/u/.*"}`, get("/u/a%0Ab"), holds},
		{`{pathRegex: "/u/.*"}`, get("/x/../u/a"), notExempt},

		{`{headers: {X-Plan: [gold, paid]}}`, get("/", "x-plan: gold"), holds},
		{`{headers: {x-plan: [gold, paid]}}`, get("/", "x-plan: gold,paid"), holds},
		{`{headers: {x-plan: [gold]}}`, get("/", "x-plan: Gold"), fails},
		{`{headers: {x-plan: [gold]}}`, get("/", "x-plan: junk,gold"), limitOnly},
		{`{headers: {x-plan: [gold]}}`, get("/", "x-plan: gold", "x-plan: junk"), limitOnly},
		{`{headers: {x-plan: [gold]}}`, get("/", "x-plan: gold, junk"), fails},
		{`{headers: {x-plan: [gold]}}`, get("/"), fails},
		{`{headers: {a: ["1"], b: ["2"]}}`, get("/", "a: 1"), fails},
		{`{headers: {accept: ["a,b"]}}`, get("/", "accept: a,b"), holds},
		{`{hasHeaders: [a, b]}`, get("/", "b: 1"), holds},
		{`{hasHeaders: [a]}`, get("/", "a: "), fails},
		{`{hasHeaders: [a, b, c, d, e]}`, get("/", "f: 1", "a: ", "e: 1"), holds},
		{`{hasHeaders: [a, b, c, d, e]}`, get("/", "f: 1", "a: ,1"), limitOnly},
		{`{hasHeaders: [a, b, c, d, host]}`, get("/"), holds},
		{`{hasHeaders: [a]}`, get("/", "a: ,1"), limitOnly},
		{`{missingHeaders: [a, b]}`, get("/", "b: 1"), holds},
		{`{missingHeaders: [a]}`, get("/", "a: "), holds},
		{`{missingHeaders: [a]}`, get("/", "a: 1"), fails},
		{`{missingHeaders: [a]}`, get("/", "a: 1,"), limitOnly},

		{`{clientIPs: [192.0.2.77/24]}`, from("::ffff:192.0.2.1"), holds},
		{`{clientIPs: ["::ffff:192.0.2.0/120"]}`, from("192.0.2.1"), holds},
		{`{clientIPs: [192.0.2.9]}`, from("192.0.2.1", "x-forwarded-for: 192.0.2.9"), fails},
		{`{clientIPs: [192.0.2.9]}`, from("10.0.0.1", "x-forwarded-for: 192.0.2.9"), holds},
		{`{clientIPs: [10.0.0.0/8]}`, from("10.0.0.1", "x-forwarded-for: unknown"), limitOnly},
		{`{clientIPs: [0.0.0.0/0]}`, from(""), fails},
		{`{principals: ["spiffe://a/b"]}`, principal, holds},
		{`{principals: ["spiffe://a/b"]}`, get("/"), fails},

		{`{cel: 'request.method == "GET" && request.host == "a.b" && client.ip == "192.0.2.1"'}`, host("A.b:1"), holds},
		{`{cel: 'client.principal.startsWith("spiffe:") && context.policy == "api"'}`, principal, holds},
		{`{cel: 'request.headers["X-A"] == "1" && request.headers.b == ""'}`, get("/", "x-a: 1,1"), holds},
		{`{cel: 'request.query.a == "x y" && request.query.b + request.cookies.b == ""'}`, get("/?%61=x+y"), holds},
		{`{cel: 'request.cookies.a == "1"'}`, get("/", "cookie: b=2; a=1"), holds},
		{`{cel: 'has(request.query.a) && "a" in request.query'}`, get("/?a"), holds},
		{`{cel: 'has(request.headers.a) || "a" in request.cookies'}`, get("/"), fails},
		{`{cel: 'request.headers.exists(h, h.startsWith("x-")) && size(request.headers) == 2'}`, get("/", "a: 1", "x-b: 2"), holds},
		{`{cel: 'request.query == {"a": "1"}'}`, get("/?a=1"), holds},
		{`{cel: 'request.query != {"a": "2"} && {"a": "2"} != request.query'}`, get("/?a=1"), holds},
		{`{cel: 'request.headers.a.startsWith("x")'}`, get("/", "a: x,y"), limitOnly},
		{`{cel: 'request.query.a == "x"'}`, get("/?a=y&a=z"), fails},
		{`{cel: 'request.headers.accept.contains("json")'}`, get("/", "accept: text/html,image/png"), fails},
		{`{cel: 'request.headers.role in ["a", "b"]'}`, get("/", "role: a,b"), holds},
		{`{cel: 'request.headers.ids == "1,2"'}`, get("/", "ids: 1", "ids: 2"), limitOnly},
		{`{cel: 'request.query.a + request.cookies.b == "14"'}`, get("/?a=1&a=2", "cookie: b=3; b=4; b=5"), limitOnly},
		{`{cel: 'request.query.a != request.query.a'}`, get("/?a=1&a=2"), fails},
		{`{cel: 'request.headers.a == "x"'}`, get("/", "a: "+strings.Repeat("1,2,", 200)), fails},
		{`{cel: 'request.headers.a == "x"'}`, get("/", "a: "+strings.Repeat("1,2,", 200)+"x,1"), limitOnly},
		{`{cel: 'int(request.headers.a) > 1'}`, get("/", "a: x"), limitOnly},
		{`{cel: 'request.path == "/a"'}`, get("/b/../a?x"), notExempt},
		{`{cel: 'client.ip == "10.0.0.1"'}`, from("10.0.0.1", "x-forwarded-for: ?"), limitOnly},
		{`{cel: 'has(metadata.f) && metadata.f.tier > 1'}`, metadata, holds},
		{`{cel: 'has(metadata.f)'}`, get("/"), fails},
		{`{cel: 'metadata.f.tier'}`, metadata, limitOnly},
		{`{cel: 'request.path.split("").all(a, request.path.split("").all(b, a + b == ""  || true)) && false'}`, get(fmt.Sprintf("/%0999d", 0)), limitOnly},
	} {
		t.Run(tc.match, func(t *testing.T) {
			denied := func(spec string) bool {
				return newFixture(t, "trustedProxies: [10.0.0.0/8]\n"+spec).send(tc.request).Verdict == Denied
			}
			got := reading{
				denied(fmt.Sprintf("limits: [{name: l, when: %s, %s}]", tc.match, refuseAll)),
				!denied(fmt.Sprintf("limits: [{name: l, %s, overrides: [{name: o, when: %s, unlimited: {}}]}]", refuseAll, tc.match)),
				!denied(fmt.Sprintf("exempt: [%s]\nlimits: [{name: l, %s}]", tc.match, refuseAll)),
			}
			if got != tc.want {
				t.Errorf("%+v: holds in a limit, an override, an exemption: %v, want %v", tc.request, got, tc.want)
			}
		})
	}
}
