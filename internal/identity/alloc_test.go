//go:build !race

package identity

import (
	"testing"

	"headgate.dev/headgate/internal/identity/identitytest"
)

func TestCachedTokenDoesNotAllocate(t *testing.T) {
	key := identitytest.NewKey(t, "k")
	_, v := inlineVerifier(t, key)
	token := key.Token(t, issuer, usualClaims)
	allocs := testing.AllocsPerRun(100, func() {
		claims := v.Verify(token, caller)
		if len(claims.Values("realm_access.roles")) != 2 || claims.Values("no.such.claim") != nil || claims.Map() == nil {
			t.Fatal("wrong claims")
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations, want 0", allocs)
	}
}
