package policy

import "testing"

const identitySpec = `
limits:
- {name: all, fixedWindow: {limit: 9, window: 1m}}
- {name: ip, by: [{clientIP: {}}], slidingWindow: {limit: 9, window: 1m}}
- {name: network, by: [{clientIP: {ipv4Prefix: 24, ipv6Prefix: 48}}], tokenBucket: {limit: 9, tokensPerPeriod: 1, period: 5s}}
- {name: tuple, by: [{query: q}, {header: X-Tenant}, {cookie: session}], concurrency: {limit: 9}}
- {name: segment, by: [{pathSegment: 2}], fixedWindow: {limit: 9, window: 1h}}
- {name: peer, by: [{principal: {}}], fixedWindow: {limit: 9, window: 1d}}
- {name: expression, by: [{cel: request.method}], fixedWindow: {limit: 9, window: 1s}}
- {name: missing, by: [{header: x-absent}], fixedWindow: {limit: 9, window: 1s}}
- name: plan
  by: [{header: x-tenant}]
  fixedWindow: {limit: 1, window: 1s}
  overrides: [{name: paid, when: {methods: [GET]}, fixedWindow: {limit: 9, window: 1s}}]
`

// These IDs are in a shared store's keys. If one changed, an upgrade would give every client a fresh start.
func TestRuleAndPartitionIDsNeverChange(t *testing.T) {
	want := [][3]string{
		{"all", "7aef1c0d330734ef6df7fbd24570cc3e", "e3b0c44298fc1c149afbf4c8996fb924"},
		{"ip", "5c06efdbdf48e232a616f1672e5f4b56", "d01af10d1bce410d318f88213eab63cd"},
		{"network", "e4a6f6ed2f715dac4426ddf19b47a168", "0e9cbc0dba454f147732601dc0c9613a"},
		{"tuple", "39f947ccfef2523670e773367cad83c8", "f192747e43b2cf64accc3f5bbadacdae"},
		{"segment", "518a938159266d4dacc2a93d4d76840b", "f1c5193ec5dbc0e5fa43f83438a8f40d"},
		{"peer", "30c96469723315a9aa2c0f074d046a2e", "469695c879144fdd703d6ecd64660d20"},
		{"expression", "1eb85cfd991a2607230dc1838f6e50f2", "7122691636c8518fd3c57ed03074ed75"},
		{"missing", "6827ac47fe6543e7d3f5e1dbe3bbc108", "e3b0c44298fc1c149afbf4c8996fb924"},
		{"plan", "50b0d8e5f9ba9e82275f54907df05305", "87e5b542bd9a5ef772c2a4d543b77fff"},
	}
	f := newFixture(t, identitySpec)
	f.Swap([]*Policy{compile(t, "shop/api", identitySpec)})
	c := f.expect(with(get("/orders/42?q=shoes", "x-tenant: acme", "cookie: session=s1"), func(r *Request) {
		r.Context, r.Principal = []Field{{"policy", "shop/api"}}, "spiffe://example/web"
	}), Allowed)
	if len(c.claims) != len(want) {
		t.Fatalf("%d claims, want %d", len(c.claims), len(want))
	}
	for i, claim := range c.claims {
		if got := [3]string{c.tiers[i].limit.name, claim.Rule.Shape().ID.String(), claim.Partition.String()}; got != want[i] {
			t.Errorf("the limit, rule and partition are %q, want %q", got, want[i])
		}
	}
}
