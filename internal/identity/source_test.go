package identity

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"headgate.dev/headgate/internal/identity/identitytest"
)

const longestRefresh = refreshInterval * 11 / 10

func TestKeyPublishedAheadVerifiesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, next := identitytest.NewKey(t, "1"), identitytest.NewKey(t, "2")
		r, v, server := remoteVerifier(t, old)
		token := old.Token(t, issuer, nil)
		wantAccepted(t, v, token, true, "the old key")
		server.publish(t, old, next)
		pass(longestRefresh)
		wantAccepted(t, v, next.Token(t, issuer, nil), true, "the new key")
		wantAccepted(t, v, token, true, "the old key, still")
		if got := r.Counts().Cached; got != 1 {
			t.Errorf("%d tokens came from the cache, want 1: a refresh keeps it", got)
		}
	})
}

func TestSuddenRotation(t *testing.T) {
	for name, ids := range map[string][2]string{"a new id": {"1", "2"}, "the same id": {"1", "1"}, "no ids": {}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				old, next := identitytest.NewKey(t, ids[0]), identitytest.NewKey(t, ids[1])
				_, v, server := remoteVerifier(t, old)
				oldToken, newToken := old.Token(t, issuer, nil), next.Token(t, issuer, nil)
				wantAccepted(t, v, oldToken, true, "the old key")
				server.publish(t, next)
				wantAccepted(t, v, newToken, false, "the token that asks for the refresh")
				pass(0)
				wantAccepted(t, v, newToken, true, "the new key")
				wantAccepted(t, v, oldToken, false, "a cached token of the withdrawn key")
			})
		})
	}
}

func TestUnknownKeyIDsCannotFloodTheIssuer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, v, server := remoteVerifier(t, identitytest.NewKey(t, "k"))
		token := identitytest.NewKey(t, "unknown").Token(t, issuer, nil)
		for range 590 {
			v.Verify(token, caller)
			pass(100 * time.Millisecond)
		}
		if got := server.fetches(); got != 1+6 {
			t.Errorf("%d fetches in 59s, want the first and 6 early ones", got)
		}
	})
}

func TestKeysOutlastAnOutage(t *testing.T) {
	key := identitytest.NewKey(t, "k")
	for name, c := range map[string]struct {
		status     int
		body, want string
	}{
		"an error":  {http.StatusServiceUnavailable, "secret", "status 503"},
		"no answer": {0, "", "did not answer within 10s"},
		"no body":   {http.StatusOK, "", "not a JSON Web Key Set"},
		"a page":    {http.StatusOK, "<html>secret", "not a JSON Web Key Set"},
		"no keys":   {http.StatusOK, setOf(), "no usable public signing key"},
		"bad keys":  {http.StatusOK, setOf(`{"kty":"secret"}`), "keys[0] is malformed"},
		"too much":  {http.StatusOK, identitytest.JWKS(t, key) + strings.Repeat(" ", maxJWKSBytes), "larger than 256 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, v, server := remoteVerifier(t, key)
				server.answer(c.status, c.body)
				pass(time.Hour)
				wantAccepted(t, v, key.Token(t, issuer, nil), true, "a new token")
				if err := v.Err(); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
					t.Errorf("Err = %v, want %q and nothing of the response", err, c.want)
				}
				if got := r.Counts().FetchErrors; got < 40 || got > 65 {
					t.Errorf("%d failed fetches in an hour, want about one a minute", got)
				}
				server.publish(t, key)
				pass(80 * time.Second)
				if err := v.Err(); err != nil {
					t.Errorf("Err = %v after the issuer is back", err)
				}
			})
		})
	}
}

func TestTokensDoNotHurryRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, v, server := remoteVerifier(t) // an empty set is a failure
		token := identitytest.NewKey(t, "k").Token(t, issuer, nil)
		for range 60 {
			wantAccepted(t, v, token, false, "with no keys")
			pass(time.Second)
		}
		if got := server.fetches(); got != 6 {
			t.Errorf("%d fetches in a minute, want 6: at about 0, 1, 3, 7, 15 and 31s", got)
		}
	})
}
