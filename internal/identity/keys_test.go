package identity

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"headgate.dev/headgate/internal/identity/identitytest"
)

func setOf(keys ...string) string { return `{"keys":[` + strings.Join(keys, ",") + `]}` }

func jwkOf(material any) string { return string(must(jose.JSONWebKey{Key: material}.MarshalJSON())) }

func TestCheckJWKS(t *testing.T) {
	key := identitytest.NewKey(t, "")
	public := jwkOf(key.Private.Public())
	with := func(member string) string { return setOf("{" + member + "," + public[1:]) }
	rsaOf := func(bits int) string {
		modulus := base64.RawURLEncoding.EncodeToString(bytes.Repeat([]byte{0xff}, bits/8))
		return setOf(fmt.Sprintf(`{"kty":"RSA","e":"AQAB","n":%q}`, modulus))
	}
	for name, c := range map[string]struct {
		jwks string
		want error
	}{
		"a public key":          {setOf(public), nil},
		"beside unusable ones":  {setOf(`{"kty":"new"}`, `7`, `null`, public), nil},
		"for verifying":         {with(`"key_ops":["verify"]`), nil},
		"RSA":                   {rsaOf(2048), nil},
		"nothing":               {"", errNotJWKS},
		"a bare key":            {public, errNotJWKS},
		"no keys":               {setOf(), errNoUsableKey},
		"too big":               {setOf(public) + strings.Repeat(" ", maxJWKSBytes), errJWKSTooBig},
		"a private key":         {setOf(public, jwkOf(key.Private)), errSecretKey},
		"a broken private key":  {setOf(public, `{"kty":"RSA","use":1,"d":"secret"}`), errSecretKey},
		"a symmetric key":       {setOf(public, jwkOf([]byte("secret"))), errSecretKey},
		"for encryption":        {with(`"use":"enc"`), errNotSigning},
		"for other operations":  {with(`"key_ops":["encrypt"]`), errNotSigning},
		"the alg of HMAC":       {with(`"alg":"HS256"`), errWrongAlg},
		"another curve's alg":   {with(`"alg":"ES384"`), errWrongAlg},
		"the largest RSA":       {rsaOf(4096), nil},
		"weak RSA":              {rsaOf(2040), errRSASize},
		"RSA too dear to check": {rsaOf(4104), errBadKey},
		"no point":              {setOf(`{"kty":"EC","crv":"P-256"}`), errBadKey},
	} {
		if err := CheckJWKS(c.jwks); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestKeyWithNoAlgVerifiesAnyOfItsType(t *testing.T) {
	key := identitytest.NewKeyFor(t, "", jose.RS256)
	v := newRegistry(t, &fakeIssuer{}).Use([]Config{{Issuer: issuer, JWKS: setOf(jwkOf(key.Private.Public()))}})[0]
	for _, key.Algorithm = range rsaAlgorithms {
		wantAccepted(t, v, key.Token(t, issuer, nil), true, string(key.Algorithm))
	}
}

func TestFetchedPrivateKeyIsSkipped(t *testing.T) {
	leaked, sound := identitytest.NewKey(t, ""), identitytest.NewKey(t, "")
	server := &fakeIssuer{status: 200, body: setOf(jwkOf(leaked.Private), jwkOf(sound.Private.Public()))}
	r := newRegistry(t, server)
	v := r.Use([]Config{{Issuer: issuer, JWKSURI: keysURI}})[0]
	r.Ready(t.Context())
	wantAccepted(t, v, leaked.Token(t, issuer, nil), false, "the key that anyone can sign with")
	wantAccepted(t, v, sound.Token(t, issuer, nil), true, "the other key")
}
