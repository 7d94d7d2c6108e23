package policy

import (
	"fmt"
	"strings"
	"testing"
)

func TestFaults(t *testing.T) {
	limit := func(fields string) string { return fmt.Sprintf("limits: [{name: l, unlimited: {}, %s}]", fields) }
	algorithm := func(fields string) string { return fmt.Sprintf("limits: [{name: l, %s}]", fields) }
	spec := func(fields string) string { return fields + "\n" + limit("cost: 1") }
	for _, tc := range []struct{ spec, field, cause string }{
		{`{}`, "limits", "at least one limit"},
		{spec("mode: shadow"), "mode", `"Enforce", "Shadow"`},
		{spec("exempt: [{}]"), "exempt[0]", "at least one field"},
		{spec("trustedProxies: [10.0.0.0/33]"), "trustedProxies[0]", "CIDR"},
		{spec("response: {status: 200}"), "response.status", "400 to 599"},
		{spec(`response: {headers: {a: "1\r\nb: 2"}}`), "response.headers[a]", "one line"},
		{spec(`response: {headers: {"a b": c}}`), "response.headers[a b]", "name"},
		{spec(`response: {headers: {":status": "200"}}`), "response.headers[:status]", "name"},
		{spec(`response: {headers: {A: "1", a: "2"}}`), "response.headers[a]", "Duplicate"},
		{spec(`response: {headers: {Retry-After: "1"}}`), "response.headers[Retry-After]", "Headgate sets"},
		{spec(`response: {headers: {x-ratelimit-limit: "1"}}`), "response.headers[x-ratelimit-limit]", "rateLimitHeaders"},
		{spec(`response: {headers: {content-length: "1"}}`), "response.headers[content-length]", "proxy"},
		{`limits: [{unlimited: {}}]`, "limits[0].name", "Required"},
		{`limits: [{name: "a/b", unlimited: {}}]`, "limits[0].name", "letters"},
		{`limits: [{name: a, unlimited: {}}, {name: a, unlimited: {}}]`, "limits[1].name", "Duplicate"},
		{`limits: [{name: a}]`, "limits[0]", "one of tokenBucket, fixedWindow, slidingWindow, concurrency, quota or unlimited"},
		{limit("concurrency: {limit: 1}"), "limits[0]", "only one of concurrency and unlimited"},
		{algorithm("fixedWindow: {window: 1m}"), "limits[0].fixedWindow.limit", "Required"},
		{algorithm("fixedWindow: {limit: 1}"), "limits[0].fixedWindow.window", "Required"},
		{algorithm("fixedWindow: {limit: 9007199254740993, window: 1m}"), "limits[0].fixedWindow.limit", "0 to 9007199254740992"},
		{algorithm("fixedWindow: {limit: 1, window: 1 min}"), "limits[0].fixedWindow.window", `"1m"`},
		{algorithm("tokenBucket: {limit: 1, tokensPerPeriod: 0, period: 1s}"), "limits[0].tokenBucket.tokensPerPeriod", "from 1"},
		{algorithm("slidingWindow: {limit: 1, window: 1s, segments: 0}"), "limits[0].slidingWindow.segments", "1 to 1000"},
		{algorithm("concurrency: {limit: 1, leaseTimeout: 0s}"), "limits[0].concurrency.leaseTimeout", "1ms"},
		{algorithm("quota: {limit: 1, per: month}"), "limits[0].quota.per", `"Month"`},
		{algorithm("quota: {limit: 1, timeZone: Mars/Olympus}"), "limits[0].quota.timeZone", "Europe/Berlin"},
		{algorithm("quota: {limit: 1, timeZone: Local}"), "limits[0].quota.timeZone", "Europe/Berlin"},
		{algorithm("concurrency: {limit: 1}, finalCostExpression: '1'"), "limits[0].finalCostExpression", "concurrency"},
		{limit("finalCostExpression: size(request.path)"), "limits[0].finalCostExpression", "response.code"},
		{limit("by: [{jwtClaim: sub}]"), "limits[0].by[0].jwtClaim", "spec.jwt"},
		{limit("when: {claims: {a: [b]}}"), "limits[0].when.claims", "spec.jwt"},
		{limit("when: {cel: has(jwt.a)}"), "limits[0].when.cel", "spec.jwt"},
		{spec("jwt: {issuer: i}"), "jwt", "jwksURI, jwks or verifiedByEnvoy"},
		{spec("jwt: {verifiedByEnvoy: true}"), "jwt.issuer", "Required"},
		{spec("jwt: {issuer: i, jwks: '{'}"), "jwt.jwks", "Invalid"},
		{spec("targetRefs: [{kind: Service, name: a}]"), "targetRefs[0].kind", "HTTPRoute"},
		{spec("targetRefs: [{kind: Gateway, name: a/b}]"), "targetRefs[0].name", "subdomain"},
		{spec("onStoreFailure: Open"), "onStoreFailure", "Allow"},
		{limit("queue: {}"), "limits[0].queue.limit", "Required"},
		{limit("queue: {limit: 1, order: FIFO}"), "limits[0].queue.order", "OldestFirst"},
		{limit("ifMissing: Allow"), "limits[0].ifMissing", "Skip"},
		{limit("cost: -1"), "limits[0].cost", "from 0"},
		{limit("cost: 1, costExpression: '1'"), "limits[0]", "only one of cost and costExpression"},
		{limit("costExpression: request.path"), "limits[0].costExpression", "must give an int, but gives string"},
		{limit("by: [{}]"), "limits[0].by[0]", "give one of"},
		{limit("by: [{header: a, query: b}]"), "limits[0].by[0]", "only one of header and query"},
		{limit("by: [{header: 'a:'}]"), "limits[0].by[0].header", "name"},
		{limit("by: [{cookie: 'a='}]"), "limits[0].by[0].cookie", "name"},
		{limit("by: [{pathSegment: 0}]"), "limits[0].by[0].pathSegment", "from 1"},
		{limit("by: [{clientIP: {ipv4Prefix: 33}}]"), "limits[0].by[0].clientIP.ipv4Prefix", "0 to 32"},
		{limit("by: [{cel: request.headers}]"), "limits[0].by[0].cel", "must give a string"},
		{limit("when: {methods: []}"), "limits[0].when.methods", "empty list"},
		{limit("when: {methods: ['GET, POST']}"), "limits[0].when.methods[0]", "one HTTP method"},
		{limit("when: {hosts: ['https://a.b']}"), "limits[0].when.hosts[0]", "scheme"},
		{limit("when: {hosts: ['a.*.b']}"), "limits[0].when.hosts[0]", "*.example.com"},
		{limit("when: {paths: [a]}"), "limits[0].when.paths[0]", "begin with /"},
		{limit("when: {paths: ['/a?b']}"), "limits[0].when.paths[0]", "query"},
		{limit("when: {pathPrefixes: ['/a/*']}"), "limits[0].when.pathPrefixes[0]", "not a wildcard"},
		{limit("when: {methods: ['get, post']}"), "limits[0].when.methods[0]", "[GET, POST]"},
		{limit("when: {methods: ['*']}"), "limits[0].when.methods[0]", "leave methods out"},
		{limit("when: {hosts: ['https://A.b:8443/c']}"), "limits[0].when.hosts[0]", `mean "a.b"`},
		{limit("when: {hosts: ['.a.b']}"), "limits[0].when.hosts[0]", `mean "*.a.b"`},
		{limit("when: {hosts: ['*a.b']}"), "limits[0].when.hosts[0]", `mean "*.a.b"`},
		{limit("when: {hosts: ['::1']}"), "limits[0].when.hosts[0]", `mean "[::1]"`},
		{limit("when: {hosts: ['*']}"), "limits[0].when.hosts[0]", "leave hosts out"},
		{limit("when: {pathPrefixes: [api/v1/]}"), "limits[0].when.pathPrefixes[0]", `mean "/api/v1"`},
		{limit("when: {paths: ['https://a.b/c?d']}"), "limits[0].when.paths[0]", `mean "/c"`},
		{limit("when: {paths: ['^/a.*']}"), "limits[0].when.paths[0]", "pathRegex"},
		{limit("when: {hasHeaders: ['X-Key: 1']}"), "limits[0].when.hasHeaders[0]", `mean "x-key"`},
		{limit("when: {headers: {':authority': [a.b]}}"), "limits[0].when.headers[:authority]", `"host"`},
		{limit("by: [{header: 'user agent'}]"), "limits[0].by[0].header", `mean "user-agent"`},
		{limit("by: [{cookie: 'session=1'}]"), "limits[0].by[0].cookie", `mean "session"`},
		{limit("when: {cel: 'request.headers.x-api-key == \"\"'}"), "limits[0].when.cel", `headers["x-api-key"]`},
		{limit("when: {pathRegex: 'a)|(b'}"), "limits[0].when.pathRegex", "unexpected )"},
		{limit("when: {headers: {a: []}}"), "limits[0].when.headers[a]", "empty list"},
		{limit("when: {principals: ['']}"), "limits[0].when.principals[0]", "without a certificate"},
		{limit("when: {cel: request.nope == 1}"), "limits[0].when.cel", "request.path"},
		{limit("when: {cel: 'request.path =='}"), "limits[0].when.cel", "1:16: Syntax error"},
		{limit("when: {cel: request.path == 1}"), "limits[0].when.cel", "no matching overload"},
		{limit(`when: {cel: 'request.path.matches("(")'}`), "limits[0].when.cel", "missing closing )"},
		{limit(`when: {cel: 'matches(request.path, request.host)'}`), "limits[0].when.cel", "in quotes"},
		{limit(`when: {cel: 'request.path.matches("` + strings.Repeat("a{1000}", 30) + `")'}`), "limits[0].when.cel", "written out"},
		{limit(`when: {pathRegex: '` + strings.Repeat("[a-z]{1000}", 30) + `'}`), "limits[0].when.pathRegex", "written out"},
		{limit("overrides: [{name: o, unlimited: {}}]"), "limits[0].overrides[0].when", "Required"},
		{limit("overrides: [{name: o, when: {paths: [/]}}]"), "limits[0].overrides[0]", "give one of"},
	} {
		t.Run(tc.field, func(t *testing.T) {
			p, faults := Compile(object(t, "api", tc.spec), "default")
			if p != nil || len(faults) != 1 || faults[0].Field != "spec."+tc.field || !strings.Contains(faults[0].Error(), tc.cause) {
				t.Errorf("%s\ngot %v\nwant one fault that says %q", tc.spec, faults, tc.cause)
			}
		})
	}
}

func TestAPolicysRegexesAndExpressionsAreBoundedTogether(t *testing.T) {
	for match, want := range map[string]string{"{pathRegex: '/[a-z]{100}'}": "written out", "{cel: 'true'}": "1000 expressions"} {
		var overrides []string
		for i := range maxExpressions {
			overrides = append(overrides, fmt.Sprintf("{name: o%d, when: %s, unlimited: {}}", i, match))
		}
		spec := fmt.Sprintf("limits: [{name: l, when: %s, unlimited: {}, overrides: [%s]}]", match, strings.Join(overrides, ","))
		if _, faults := Compile(object(t, "api", spec), "default"); len(faults) != 1 || !strings.Contains(faults[0].Error(), want) {
			t.Errorf("%s: got %v, want one fault that says %q", match, faults, want)
		}
	}
}

func TestEveryFaultIsReportedAtOnce(t *testing.T) {
	_, faults := Compile(object(t, "shop/API", `
global: true
limits:
- {name: a, when: {paths: [x], cel: "1"}, fixedWindow: {limit: -1, window: soon}}
- {name: b}`), "root")
	var got []string
	for _, fault := range faults {
		got = append(got, fault.Field)
	}
	want := "metadata.name spec.global spec.limits[0].when.cel spec.limits[0].when.paths[0] " +
		"spec.limits[0].fixedWindow.limit spec.limits[0].fixedWindow.window spec.limits[1]"
	if strings.Join(got, " ") != want {
		t.Errorf("got faults in %v, want %v", got, want)
	}
}
