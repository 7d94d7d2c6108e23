package identity

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"headgate.dev/headgate/internal/identity/identitytest"
)

func TestEqualConfigsKeepTheirVerifier(t *testing.T) {
	r, jwks := newRegistry(t, &fakeIssuer{}), identitytest.JWKS(t, identitytest.NewKey(t, "k"))
	config := func(audiences ...string) Config { return Config{Issuer: issuer, Audiences: audiences, JWKS: jwks} }
	first := r.Use([]Config{config("a", "b"), config("a b"), config("b", "a")})
	if first[0] != first[2] || first[0] == first[1] {
		t.Error("want one verifier for each meaning")
	}
	if second := r.Use([]Config{config("a b"), config("a", "b")}); second[0] != first[1] || second[1] != first[0] {
		t.Error("a config that stayed lost its verifier")
	}
}

func TestManyConfigsShareOneFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := identitytest.NewKey(t, "k")
		r, _, server := remoteVerifier(t, key)
		configs := make([]Config, 5000)
		for i := range configs {
			configs[i] = Config{Issuer: issuer, Audiences: []string{fmt.Sprint(i)}, JWKSURI: keysURI}
		}
		verifiers := r.Use(configs)
		wantAccepted(t, verifiers[4999], key.Token(t, issuer, object{"aud": "4999"}), true, "by the keys already fetched")
		if !slices.Equal(r.Use(configs), verifiers) {
			t.Error("the same configs gave other verifiers")
		}
		pass(time.Minute)
		if got := server.fetches(); got != 1 {
			t.Errorf("%d fetches, want 1", got)
		}
	})
}

func TestFetchingStops(t *testing.T) {
	for name, stop := range map[string]func(*Registry){
		"no longer used": func(r *Registry) { r.Use(nil) },
		"closed":         (*Registry).Close,
		"used after closing": func(r *Registry) {
			r.Close()
			r.Use([]Config{{Issuer: issuer, JWKSURI: keysURI + "2"}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				key := identitytest.NewKey(t, "k")
				r, v, server := remoteVerifier(t, key)
				stop(r)
				pass(time.Hour)
				wantAccepted(t, v, key.Token(t, issuer, nil), true, "a request in flight")
				if got := server.fetches(); got != 1 {
					t.Errorf("%d fetches, want only the first", got)
				}
			})
		})
	}
}

func TestOnlyReadyWaitsForTheIssuer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := newRegistry(t, &fakeIssuer{}), time.Now()
		wantElapsed := func(what string, want time.Duration) {
			if got := time.Since(start); got != want {
				t.Errorf("%s returned at %v, want %v", what, got, want)
			}
		}
		v := r.Use([]Config{{Issuer: issuer, JWKSURI: keysURI}})[0]
		wantAccepted(t, v, identitytest.NewKey(t, "k").Token(t, issuer, nil), false, "with no keys yet")
		wantElapsed("Use and Verify", 0)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		r.Ready(ctx)
		wantElapsed("Ready with a deadline", time.Second)
		r.Ready(t.Context())
		wantElapsed("Ready", fetchTimeout)

		pass(2 * time.Second)
		r.Close()
		wantElapsed("Close, during a retry", fetchTimeout+2*time.Second)
	})
}

func TestBadInlineKeysShowInErr(t *testing.T) {
	v := newRegistry(t, &fakeIssuer{}).Use([]Config{{Issuer: issuer}})[0]
	if err := v.Err(); !errors.Is(err, errNotJWKS) {
		t.Errorf("Err = %v, want %v", err, errNotJWKS)
	}
}

func TestVerifyDuringEditsAndRefreshes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := identitytest.NewKey(t, "k")
		r, v, _ := remoteVerifier(t, key)
		shared := key.Token(t, issuer, nil)
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				for i := range 30 {
					r.Use([]Config{{Issuer: issuer, JWKSURI: keysURI}, {Issuer: issuer, JWKSURI: fmt.Sprint(keysURI, i)}})
					v.source.askForRefresh()
					wantAccepted(t, v, shared, true, "a cached token")
					wantAccepted(t, v, key.Token(t, issuer, nil), true, "a new token")
					time.Sleep(earlyRefreshInterval)
				}
			})
		}
		callers.Wait()
	})
}
