package identity

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/go-jose/go-jose/v4"

	"headgate.dev/headgate/internal/identity/identitytest"
)

func TestEveryAlgorithmVerifies(t *testing.T) {
	for _, algorithm := range algorithms {
		key := identitytest.NewKeyFor(t, "k", algorithm)
		_, v := inlineVerifier(t, key)
		claims := v.Verify(key.Token(t, issuer, object{"sub": "ann"}), caller)
		if got := claims.Values("sub"); !slices.Equal(got, []string{"ann"}) {
			t.Errorf("%s: sub = %q", algorithm, got)
		}
	}
}

func TestRegisteredClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key, now := identitytest.NewKey(t, "k"), time.Now().Unix()
		r := newRegistry(t, &fakeIssuer{})
		v := r.Use([]Config{{Issuer: issuer, Audiences: []string{"shop", "admin"}, JWKS: identitytest.JWKS(t, key)}})[0]
		for _, c := range []struct {
			claim string
			value any
			want  bool
		}{
			{"aud", "admin", true},
			{"aud", []string{"other", "shop"}, true},
			{"aud", "other", false},
			{"aud", []string{}, false},
			{"aud", nil, false},
			{"iss", issuer + "/", false},
			{"iss", nil, false},
			{"exp", now - 59, true},
			{"exp", now - 60, false},
			{"exp", float64(now) + 0.5, true},
			{"exp", fmt.Sprint(now + 60), false},
			{"exp", nil, false},
			{"nbf", now + 60, true},
			{"nbf", now + 61, false},
			{"sub", 7, true},
		} {
			claims := object{"aud": "shop"}
			claims[c.claim] = c.value
			wantAccepted(t, v, key.Token(t, issuer, claims), c.want, fmt.Sprint(c.claim, " = ", c.value))
		}
		_, anyAudience := inlineVerifier(t, key)
		wantAccepted(t, anyAudience, key.Token(t, issuer, object{"aud": "other"}), true, "no audience is listed")
	})
}

func TestBadTokensFail(t *testing.T) {
	key, stranger := identitytest.NewKeyFor(t, "k", jose.RS256), identitytest.NewKeyFor(t, "k", jose.RS256)
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	times := fmt.Sprintf(`"exp":%d`, time.Now().Add(time.Hour).Unix())
	payload := fmt.Sprintf(`{"iss":%q,%s}`, issuer, times)
	sign := func(algorithm jose.SignatureAlgorithm, secret any, options *jose.SignerOptions) string {
		signer := must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: secret}, options))
		return must(must(signer.Sign([]byte(payload))).CompactSerialize())
	}
	withHeader := func(name jose.HeaderKey, value any) *jose.SignerOptions {
		return (&jose.SignerOptions{}).WithHeader(name, value)
	}
	good := key.Sign(t, payload)
	parts := strings.Split(good, ".")
	bad := map[string]string{
		"empty":                        "",
		"no token":                     "a.b.c",
		"none":                         encode(`{"alg":"none"}`) + "." + parts[1] + ".",
		"no signature":                 parts[0] + "." + parts[1] + ".",
		"an extra part":                good + ".AAAA",
		"a changed payload":            parts[0] + "." + encode(payload+" ") + "." + parts[2],
		"another key with the same id": stranger.Sign(t, payload),
		"HMAC with the public key":     sign(jose.HS256, must(x509.MarshalPKIXPublicKey(key.Private.Public())), nil),
		"not the key's alg":            sign(jose.PS256, key.Private, nil),
		"not the key's type":           identitytest.NewKey(t, "k").Sign(t, payload),
		"an embedded key":              sign(jose.RS256, stranger.Private, &jose.SignerOptions{EmbedJWK: true}),
		"jku":                          sign(jose.RS256, stranger.Private, withHeader("jku", keysURI)),
		"x5u":                          sign(jose.RS256, stranger.Private, withHeader("x5u", keysURI)),
		"an unknown critical header":   sign(jose.RS256, key.Private, withHeader("crit", []string{"x"})),
		"a repeated issuer":            key.Sign(t, fmt.Sprintf(`{"iss":"x","iss":%q,%s}`, issuer, times)),
		"an issuer in capitals":        key.Sign(t, fmt.Sprintf(`{"ISS":%q,%s}`, issuer, times)),
		"no expiry":                    key.Sign(t, fmt.Sprintf(`{"iss":%q}`, issuer)),
		"no object":                    key.Sign(t, `[]`),
		"too long":                     key.Token(t, issuer, object{"pad": strings.Repeat("x", maxTokenBytes*3/4)}),
	}
	server := &fakeIssuer{}
	r := newRegistry(t, server)
	v := r.Use([]Config{{Issuer: issuer, JWKS: identitytest.JWKS(t, key)}})[0]
	wantAccepted(t, v, good, true, "the good token")
	for name, token := range bad {
		wantAccepted(t, v, token, false, name)
	}
	wantAccepted(t, v, good, true, "the good token, again")
	if got, want := r.Counts(), (Counts{Verified: 1, Cached: 1, Failed: uint64(len(bad))}); got != want || server.fetches() != 0 {
		t.Errorf("counts = %+v after %d fetches, want %+v after none", got, server.fetches(), want)
	}
}

func TestKeyIDsAreOptional(t *testing.T) {
	first, second, unnamed := identitytest.NewKey(t, "1"), identitytest.NewKey(t, "2"), identitytest.NewKey(t, "")
	_, v := inlineVerifier(t, first, second, unnamed)
	signedAs := func(key identitytest.Key, id string) string {
		key.ID = id
		return key.Token(t, issuer, nil)
	}
	wantAccepted(t, v, signedAs(second, ""), true, "the token has no id")
	wantAccepted(t, v, signedAs(unnamed, "3"), true, "the key has no id")
	wantAccepted(t, v, signedAs(unnamed, ""), true, "neither has one")
	wantAccepted(t, v, signedAs(second, "1"), false, "the token names another key")
}

func TestCachedTokenExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := identitytest.NewKey(t, "k")
		_, v := inlineVerifier(t, key)
		token := key.Token(t, issuer, nil)
		wantAccepted(t, v, token, true, "new")
		pass(time.Hour + leeway - time.Nanosecond)
		wantAccepted(t, v, token, true, "at its last instant")
		pass(time.Nanosecond)
		wantAccepted(t, v, token, false, "expired")
	})
}

func TestVerifiersDoNotShareVerdicts(t *testing.T) {
	key := identitytest.NewKey(t, "k")
	jwks := identitytest.JWKS(t, key)
	verifiers := newRegistry(t, &fakeIssuer{}).Use([]Config{
		{Issuer: issuer, JWKS: jwks}, {Issuer: issuer, JWKS: jwks, Audiences: []string{"admin"}},
	})
	token := key.Token(t, issuer, nil)
	wantAccepted(t, verifiers[0], token, true, "for any audience")
	wantAccepted(t, verifiers[1], token, false, "for one audience")
}

func TestSpellingsOfATokenShareAnEntry(t *testing.T) {
	key := identitytest.NewKey(t, "k")
	r, v := inlineVerifier(t, key)
	token := key.Token(t, issuer, nil)
	last := len(token) - 1
	wantAccepted(t, v, token[:last]+string(token[last]+1), true, "with a spare bit set")
	wantAccepted(t, v, token, true, "as it was signed")
	if got, want := r.Counts(), (Counts{Verified: 1, Cached: 1}); got != want {
		t.Errorf("counts = %+v, want %+v", got, want)
	}
}

func TestTheTokensBufferMayBeReused(t *testing.T) {
	key := identitytest.NewKey(t, "k")
	_, v := inlineVerifier(t, key)
	token := key.Token(t, issuer, object{"sub": "ann"})
	buffer := []byte(token)
	claims := v.Verify(unsafe.String(&buffer[0], len(buffer)), caller)
	clear(buffer)
	if !slices.Equal(claims.Values("sub"), []string{"ann"}) || v.Verify(token, caller) != claims {
		t.Errorf("sub = %q, or the cached claims are lost", claims.Values("sub"))
	}
}

func TestATokenThatIsTooLongIsUnchecked(t *testing.T) {
	key := identitytest.NewKey(t, "k")
	_, v := inlineVerifier(t, key)
	if claims, unchecked := v.Check(key.Token(t, issuer, object{"pad": strings.Repeat("x", maxTokenBytes)}), caller); claims != nil || !unchecked {
		t.Errorf("got claims %v, unchecked %v", claims, unchecked)
	}
}

func TestATokenIsUncheckedUntilThereAreKeys(t *testing.T) {
	key := identitytest.NewKey(t, "k")
	v := newRegistry(t, &fakeIssuer{}).Use([]Config{{Issuer: issuer, JWKSURI: issuer + "/keys"}})[0]
	if claims, unchecked := v.Check(key.Token(t, issuer, nil), netip.Addr{}); claims != nil || !unchecked {
		t.Errorf("got claims %v, unchecked %v", claims, unchecked)
	}
}
