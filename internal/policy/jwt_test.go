package policy

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"headgate.dev/headgate/internal/identity"
	"headgate.dev/headgate/internal/identity/identitytest"
)

const testIssuer = "https://id.example"

func TestClaims(t *testing.T) {
	key, forger := identitytest.NewKey(t, "k"), identitytest.NewKey(t, "k")
	claims := map[string]any{"sub": "ann", "roles": []any{"user", "admin"}, "org": map[string]any{"seats": 7}}
	good, forged := key.Token(t, testIssuer, claims), forger.Token(t, testIssuer, claims)
	byEnvoy := with(get("/"), func(r *Request) {
		r.Metadata = func() (map[string]any, error) {
			payload := map[string]any{"iss": testIssuer, "sub": "ann", "roles": []any{"admin"}, "org": map[string]any{"seats": 7.0}}
			return map[string]any{jwtAuthnNamespace: map[string]any{"payload": payload}}, nil
		}
	})
	ownKeys := fmt.Sprintf("jwks: '%s'", identitytest.JWKS(t, key))
	for name, tc := range map[string]struct {
		keys    string
		request Request
		// want is the limits that apply, of: keyed (Skip), admin, seats; then the override if it does.
		want string
	}{
		"a good token":         {ownKeys, get("/", "authorization: bearer "+good), "ann admin seats staff"},
		"respelt":              {ownKeys, get("/", "authorization: Bearer\t "+good+"=="), "ann admin seats staff"},
		"a forged token":       {ownKeys, get("/", "authorization: Bearer "+forged), ""},
		"another scheme":       {ownKeys, get("/", "authorization: Basic "+good), ""},
		"two tokens":           {ownKeys, get("/", "authorization: Bearer "+good+",Bearer x"), "shared admin seats"},
		"metadata not trusted": {ownKeys, byEnvoy, ""},
		"verified by Envoy":    {"verifiedByEnvoy: true", byEnvoy, "ann admin seats staff"},
		"header not trusted":   {"verifiedByEnvoy: true", get("/", "authorization: Bearer "+good), ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, window(1))
			f.options.Identities = identity.NewRegistry(nil, slog.Default())
			defer f.options.Identities.Close()
			f.edit(fmt.Sprintf(`
jwt: {issuer: %q, %s}
limits:
- {name: keyed, by: [{jwtClaim: sub}], ifMissing: Skip, %[3]s}
- {name: admin, when: {claims: {roles: [admin]}}, %[3]s}
- {name: seats, when: {cel: 'has(jwt.org) && jwt.org.seats == 7'}, %[3]s}
- {name: staff, unlimited: {}, overrides: [{name: o, when: {claims: {org.seats: ["7"]}}, %[3]s}]}`, testIssuer, tc.keys, refuseAll))
			c := f.send(tc.request)
			var got []string
			for i, tier := range c.tiers {
				l := tier.limit
				switch partition := c.claims[i].Partition; {
				case l.name != "keyed":
					got = append(got, l.name)
				case partition == partitionOf("ann"):
					got = append(got, "ann")
				case partition == sharedPartition:
					got = append(got, "shared")
				}
			}
			if strings.Join(got, " ") != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestWhereKeysMayComeFrom(t *testing.T) {
	cluster := Scope{RootNamespace: "default", InCluster: true, JWKSHosts: []string{"id.example", "sso.example:8443"}}
	for _, tc := range []struct {
		uri                string
		inFiles, inCluster bool
	}{
		{"https://ID.example/keys", true, true},
		{"https://id.example:443/keys", true, true},
		{"https://sso.example:8443/keys", true, true},
		{"https://id.example:8443/keys", true, false},
		{"https://id.example.evil.example/keys", true, false},
		{"http://id.example/keys", true, false},
		{"https://id.example@evil.example/keys", false, false},
		{"file:///keys", false, false},
	} {
		obj := object(t, "api", fmt.Sprintf("jwt: {issuer: i, jwksURI: %q}\n%s", tc.uri, window(1)))
		inFiles, _ := Compile(obj, "default")
		inCluster, _ := cluster.Compile(obj)
		if (inFiles != nil) != tc.inFiles || (inCluster != nil) != tc.inCluster {
			t.Errorf("%s: accepted in files %v, in a cluster %v", tc.uri, inFiles != nil, inCluster != nil)
		}
	}
}
