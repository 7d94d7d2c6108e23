package policy

import (
	"fmt"
	"log/slog"
	"testing"

	"headgate.dev/headgate/internal/identity"
	"headgate.dev/headgate/internal/identity/identitytest"
)

const endless = "fixedWindow: {limit: 9000000000000, window: 1h}"

// browser is a request as a browser sends it through Envoy.
func browser(token string) Request {
	r := get("/api/t499/orders/42?page=2&sort=date&key=k1", ":authority: a.t499.example", ":method: GET", ":scheme: https",
		"user-agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
		"accept: text/html,application/xml;q=0.9,*/*;q=0.8", "accept-encoding: gzip, br", "accept-language: en-GB,en;q=0.5",
		"cookie: theme=dark; session=0123456789abcdef; consent=yes", "authorization: Bearer "+token, "x-forwarded-for: 10.1.249.7",
		"x-forwarded-proto: https", "x-request-id: 3f1c1c0e-8f0e-4c57-9d0e-1b0e6f1c2a3b", "x-tenant: t499-3", "x-units: 3")
	r.Host, r.Principal = "a.t499.example", "spiffe://cluster.local/ns/shop/sa/web"
	return r
}

// decideAll reuses one check, and settles each bill.
func decideAll(b *testing.B, f *fixture, r Request, want Verdict) {
	b.ReportAllocs()
	c, response := &Check{}, &Response{Code: 200, Headers: []Field{{"x-tokens", "1"}}}
	for b.Loop() {
		c.Reset()
		c.Request = r
		if err := f.Decide(b.Context(), c); err != nil || c.Verdict != want || len(c.claims) == 0 {
			b.Fatal(Verdicts[c.Verdict], len(c.claims), err)
		}
		if len(c.Bill) > 0 {
			if err := f.Settle(b.Context(), string(c.Bill), response); err != nil {
				b.Fatal(err)
			}
		}
	}
}

// BenchmarkDecide has each way to read a request, on one hot counter in memory.
func BenchmarkDecide(b *testing.B) {
	key := identitytest.NewKey(b, "k")
	r := browser(key.Token(b, testIssuer, map[string]any{"sub": "ann", "plan": "gold", "roles": []any{"user", "t499"}}))
	jwt := fmt.Sprintf("jwt: {issuer: %q, jwks: '%s'}", testIssuer, identitytest.JWKS(b, key))
	metadata := map[string]any{jwtAuthnNamespace: map[string]any{"payload": map[string]any{
		"iss": testIssuer, "aud": "shop", "exp": 2e9, "iat": 1e9, "sub": "ann", "plan": "gold", "roles": []any{"user", "t499"},
	}}}
	r.Metadata = func() (map[string]any, error) { return metadata, nil } // decoding it is the server's part
	overrides := func(when string) string {
		return "overrides: [" + series(500, "{name: o#, when: {"+when+"}, "+endless+"}") + "]"
	}
	for _, tc := range [][3]string{ // a name, fields of the limit, and fields of the policy
		{"plain", "by: [{header: x-tenant}]"},
		{"shadow", "by: [{header: x-tenant}], mode: Shadow"},
		{"key/query", "by: [{query: key}]"},
		{"key/cookie", "by: [{cookie: session}]"},
		{"key/pathSegment", "by: [{pathSegment: 2}]"},
		{"key/clientIP", "by: [{clientIP: {}}]", "trustedProxies: [192.0.2.0/24]"},
		{"key/principal", "by: [{principal: {}}]"},
		{"key/jwtClaim", "by: [{jwtClaim: sub}]", jwt},
		{"key/verifiedByEnvoy", "by: [{jwtClaim: sub}]", "jwt: {issuer: '" + testIssuer + "', verifiedByEnvoy: true}"},
		{"key/cel", `by: [{cel: 'request.headers["x-tenant"].lowerAscii() + ":" + request.path.split("/")[2]'}]`},
		{"match/lists", "when: {methods: [GET], hosts: ['*.example'], pathPrefixes: [/api], headers: {x-units: ['3']}, hasHeaders: [cookie], missingHeaders: [x], clientIPs: [192.0.2.0/24]}"},
		{"match/longList", "when: {hasHeaders: [" + series(9999, "x-#") + ", x-units]}"},
		{"match/pathRegex", "when: {pathRegex: '/api/[^/]+/(orders|carts)/.*'}"},
		{"match/claims", "when: {claims: {plan: [gold]}}", jwt},
		{"match/cel", `when: {cel: 'request.method in ["GET", "HEAD"] && request.path.startsWith("/api") && request.query.page != "" && context.policy == "api"'}`},
		{"match/celJWT", `when: {cel: 'has(jwt.plan) && "user" in jwt.roles'}`, jwt},
		{"match/celRegex", `when: {cel: 'request.headers["user-agent"].matches("Chrome/[0-9]+")'}`},
		{"match/celLoop", `when: {cel: 'request.headers.exists(h, h.startsWith("x-u"))'}`},
		{"match/celRepeated", `when: {cel: 'request.headers.accept.startsWith("application/")'}`},
		{"cost", `costExpression: 'request.method == "GET" ? int(request.headers["x-units"]) : 5'`},
		{"finalCost", `finalCostExpression: 'response.code >= 500 ? 0 : int(response.headers["x-tokens"])'`},
		{"overrides/header", overrides("methods: [GET], headers: {x-tenant: [t#-0, t#-1, t#-2, t#-3]}")},
		{"overrides/host", overrides("hosts: ['*.t#.example']")},
		{"overrides/pathRegex", overrides("pathRegex: '/api/t#/.*'")},
		{"overrides/clientIP", overrides("clientIPs: [10.#.#.0/24]"), "trustedProxies: [192.0.2.0/24]"},
		{"overrides/claims", overrides("claims: {roles: [t#]}"), jwt},
		{"exemptions", "", "exempt: [" + series(256, "{pathPrefixes: [/public/#]}") + "]"},
	} {
		b.Run(tc[0], func(b *testing.B) {
			f := newFixture(b, window(1))
			f.options.Identities = identity.NewRegistry(nil, slog.Default())
			defer f.options.Identities.Close()
			f.edit(fmt.Sprintf("%s\nlimits: [{name: l, %s, %s}]", tc[2], endless, tc[1]))
			decideAll(b, f, r, Allowed)
		})
	}
}

// tenants compiles n policies, each of which targets a route of its own name.
func tenants(b *testing.B, n int) []*Policy {
	obj := object(b, "api", "{targetRefs: [{kind: HTTPRoute}], limits: [{name: l, by: [{header: x-tenant}], "+endless+"}]}")
	policies := make([]*Policy, n)
	for i := range policies {
		obj.Name = fmt.Sprint("p", i)
		obj.Spec.TargetRefs[0].Name = obj.Name
		policies[i], _ = Compile(obj, "default")
	}
	return policies
}

func BenchmarkManyPolicies(b *testing.B) {
	f := newFixture(b, window(1))
	f.Swap(tenants(b, 5000))
	named, targeted := browser(""), browser("")
	named.Context, targeted.Context = []Field{{"policy", "default/p4999"}}, []Field{{"gateway", "default/edge/https"}}
	targeted.Route = Target{"HTTPRoute", "default", "p4999", "rule"}
	b.Run("named", func(b *testing.B) { decideAll(b, f, named, Allowed) })
	b.Run("targeted", func(b *testing.B) { decideAll(b, f, targeted, Allowed) })
	b.Run("compile50000", func(b *testing.B) {
		for b.Loop() {
			tenants(b, 50_000)
		}
	})
	b.Run("swap50000", func(b *testing.B) {
		policies := tenants(b, 50_000)
		for b.Loop() {
			f.Swap(policies)
		}
	})
}
