package identity

import (
	"testing"

	"github.com/go-jose/go-jose/v4"

	"headgate.dev/headgate/internal/identity/identitytest"
)

var usualClaims = object{"sub": "ann", "aud": "shop", "plan": "gold", "realm_access": object{"roles": []string{"staff", "ops"}}}

func BenchmarkVerifyCached(b *testing.B) {
	key := identitytest.NewKeyFor(b, "k", jose.RS256)
	_, v := inlineVerifier(b, key)
	tokens := make([]string, 64)
	for i := range tokens {
		tokens[i] = key.Token(b, issuer, object{"sub": i})
		v.Verify(tokens[i], caller)
	}
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := 0; pb.Next(); i++ {
			if v.Verify(tokens[i%len(tokens)], caller) == nil {
				b.Error("refused")
			}
		}
	})
}

// BenchmarkVerifyNew is the figure to hold the estimates in traitsOf against. It includes parsing.
func BenchmarkVerifyNew(b *testing.B) {
	for _, algorithm := range []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA} {
		b.Run(string(algorithm), func(b *testing.B) {
			key := identitytest.NewKeyFor(b, "k", algorithm)
			r, v := inlineVerifier(b, key)
			r.cache.shardBytes = 0
			token := key.Token(b, issuer, usualClaims)
			b.ReportAllocs()
			for b.Loop() {
				wantAccepted(b, v, token, true, "a good token")
			}
		})
	}
}

func BenchmarkVerifyFlood(b *testing.B) {
	_, v := inlineVerifier(b, identitytest.NewKey(b, "k"))
	token := identitytest.NewKey(b, "k").Token(b, issuer, usualClaims)
	b.ReportAllocs()
	for b.Loop() {
		wantAccepted(b, v, token, false, "a forged token")
	}
}

func BenchmarkValues(b *testing.B) {
	claims, _ := parseClaims([]byte(`{"sub": "ann", "plan": "gold", "realm_access": {"roles": ["staff", "ops"]}}`))
	b.ReportAllocs()
	for b.Loop() {
		claims.Values("realm_access.roles")
	}
}
