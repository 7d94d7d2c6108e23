// Package identitytest makes keys, key sets and signed tokens for tests.
package identitytest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Key is an issuer's signing key. A copy with another ID or Algorithm signs tokens that name those.
type Key struct {
	// ID may be empty.
	ID        string
	Algorithm jose.SignatureAlgorithm
	Private   crypto.Signer
}

// NewKey returns a new ES256 key, which is quick to make.
func NewKey(t testing.TB, id string) Key {
	t.Helper()
	return NewKeyFor(t, id, jose.ES256)
}

// NewKeyFor returns a new key for an RSA, ECDSA or EdDSA algorithm.
func NewKeyFor(t testing.TB, id string, algorithm jose.SignatureAlgorithm) Key {
	t.Helper()
	key := Key{ID: id, Algorithm: algorithm}
	var err error
	switch algorithm {
	case jose.ES256:
		key.Private, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	case jose.ES384:
		key.Private, err = ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	case jose.ES512:
		key.Private, err = ecdsa.GenerateKey(elliptic.P521(), rand.Reader)
	case jose.EdDSA:
		_, key.Private, err = ed25519.GenerateKey(rand.Reader)
	default:
		key.Private, err = rsa.GenerateKey(rand.Reader, 2048)
	}
	check(t, err)
	return key
}

// JWKS returns the public halves of the keys as a JSON Web Key Set.
func JWKS(t testing.TB, keys ...Key) string {
	t.Helper()
	set := jose.JSONWebKeySet{Keys: make([]jose.JSONWebKey, len(keys))}
	for i, key := range keys {
		set.Keys[i] = jose.JSONWebKey{Key: key.Private.Public(), KeyID: key.ID, Algorithm: string(key.Algorithm), Use: "sig"}
	}
	text, err := json.Marshal(set)
	check(t, err)
	return string(text)
}

// Token returns a token from this issuer that expires in an hour. The claims may replace "iss" and "exp".
func (k Key) Token(t testing.TB, issuer string, claims map[string]any) string {
	t.Helper()
	all := map[string]any{"iss": issuer, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	payload, err := json.Marshal(all)
	check(t, err)
	return k.Sign(t, string(payload))
}

// Sign returns a token with exactly this payload.
func (k Key) Sign(t testing.TB, payload string) string {
	t.Helper()
	signingKey := jose.SigningKey{Algorithm: k.Algorithm, Key: jose.JSONWebKey{Key: k.Private, KeyID: k.ID}}
	signer, err := jose.NewSigner(signingKey, (&jose.SignerOptions{}).WithType("JWT"))
	check(t, err)
	signed, err := signer.Sign([]byte(payload))
	check(t, err)
	token, err := signed.CompactSerialize()
	check(t, err)
	return token
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
