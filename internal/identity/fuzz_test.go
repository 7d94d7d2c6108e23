package identity

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"headgate.dev/headgate/internal/identity/identitytest"
)

// decodedParts returns what the parts of a token hold, or nil if one is not base64.
func decodedParts(token string) (parts []string) {
	for part := range strings.SplitSeq(token, ".") {
		decoded, err := base64.RawURLEncoding.DecodeString(part)
		if err != nil {
			return nil
		}
		parts = append(parts, string(decoded))
	}
	return parts
}

// FuzzAlteredToken replaces a stretch of a good token. It must be accepted if it still holds the same bytes, and only then.
func FuzzAlteredToken(f *testing.F) {
	f.Add(uint16(0), uint16(0), "")
	f.Add(uint16(0), uint16(math.MaxUint16), "e30.e31.\n")
	f.Add(uint16(9), uint16(0), "\r\n")
	f.Add(uint16(70), uint16(1), "A")
	f.Add(uint16(math.MaxUint16), uint16(0), ".")
	key := identitytest.NewKeyFor(f, "k", jose.EdDSA)
	_, v := inlineVerifier(f, key)
	good := key.Token(f, issuer, object{"exp": math.MaxUint32})
	f.Fuzz(func(t *testing.T, at, length uint16, replacement string) {
		start := min(int(at), len(good))
		token := good[:start] + replacement + good[min(start+int(length), len(good)):]
		v.budget = newFailureBudget() // so that none is shed
		if claims, _ := v.Check(token, netip.Addr{}); len(token) <= maxTokenBytes && (claims != nil) != slices.Equal(decodedParts(token), decodedParts(good)) {
			t.Errorf("%q has the claims %v", token, claims.Map())
		}
	})
}

// FuzzSignedPayload has the issuer sign any members. A token that is accepted must be one that go-jose's
// own validation accepts, with the claims that encoding/json reads.
func FuzzSignedPayload(f *testing.F) {
	for _, members := range []string{
		`"sub": "ann"`, `"nbf": 4e9`, `"nbf": null`, `"iss": "x"`, `"EXP": 1`, `"sub": "\ud800", "": 1`,
		`"a": {"b": [1, 2.5, "c", true, null, [3], {"d": 4}], "e.f": -0.0}, "a.b": 1e2`, `"n": [18446744073709551616, 1e-400]`,
	} {
		f.Add(`["shop"]`, members)
	}
	f.Add(`"other"`, `"sub": 1`)
	key := identitytest.NewKeyFor(f, "k", jose.EdDSA)
	v := newRegistry(f, &fakeIssuer{}).Use([]Config{{Issuer: issuer, Audiences: []string{"shop"}, JWKS: identitytest.JWKS(f, key)}})[0]
	f.Fuzz(func(t *testing.T, audience, members string) {
		payload := fmt.Sprintf(`{"iss": %q, "exp": 4e9, "aud": %s, %s}`, issuer, audience, members)
		token := key.Sign(t, payload)
		claims, unchecked := v.Check(token, caller)
		var registered jwt.Claims
		if must(jwt.ParseSigned(token, algorithms)).Claims(key.Private.Public(), &registered) == nil && !unchecked {
			registered.IssuedAt = nil // says nothing of whether it is valid now
			err := registered.ValidateWithLeeway(jwt.Expected{Issuer: issuer, AnyAudience: []string{"shop"}, Time: time.Now()}, leeway)
			if (claims != nil) != (err == nil) {
				t.Fatalf("%s: accepted is %v, and go-jose says %v", payload, claims != nil, err)
			}
		}
		var want object
		if claims == nil || json.Unmarshal([]byte(payload), &want) != nil { // a number may be too large for it
			return
		}
		var got object
		if err := json.Unmarshal(must(json.Marshal(claims.Map())), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v (%v)", payload, got, err)
		}
		for name, value := range want {
			if text, ok := value.(string); ok && !slices.Equal(claims.Values(name), []string{text}) {
				t.Errorf("%s: %s is %q", payload, name, claims.Values(name))
			}
		}
	})
}

// FuzzWholeNumber holds that an id keeps every digit, so that two users never share a partition.
func FuzzWholeNumber(f *testing.F) {
	for _, id := range []string{"", "\x20\x00\x00\x00\x00\x00\x01", "\x80\x00\x00\x00\x00\x00\x00\x00", strings.Repeat("\xff", 200)} {
		f.Add([]byte(id), true, uint8(0))
		f.Add([]byte(id), false, uint8(2))
	}
	f.Fuzz(func(t *testing.T, magnitude []byte, negative bool, decimals uint8) {
		id := new(big.Int).SetBytes(magnitude)
		if negative {
			id.Neg(id)
		}
		literal := new(big.Rat).SetInt(id).FloatString(int(decimals))
		if claims, _ := parseClaims([]byte(`{"id": ` + literal + `}`)); !slices.Equal(claims.Values("id"), []string{id.String()}) {
			t.Errorf("%s reads as %q", literal, claims.Values("id"))
		}
	})
}
