package identity

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	josejson "github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"
)

const (
	maxTokenBytes = 16 << 10
	// leeway allows for clocks that differ. It is the default of Envoy's jwt_authn, so that the two agree.
	leeway = time.Minute
	// costPerByte estimates the CPU that a signature check spends on encoding and hashing the token.
	costPerByte = 10 * time.Nanosecond
)

// signedToken is a token that is well formed. Nothing in it is trusted until its signer is found.
type signedToken struct {
	jws        *jose.JSONWebSignature
	size       int
	registered registeredClaims
}

// registeredClaims are the claims that decide whether a token is accepted.
type registeredClaims struct {
	Issuer    string           `json:"iss"`
	Audience  jwt.Audience     `json:"aud"`
	Expiry    *jwt.NumericDate `json:"exp"`
	NotBefore *jwt.NumericDate `json:"nbf"`
}

func parseToken(text string) (*signedToken, bool) {
	jws, err := jose.ParseSignedCompact(text, algorithms)
	if err != nil {
		return nil, false
	}
	t := &signedToken{jws: jws, size: len(text)}
	// Unlike encoding/json, this minds case and refuses a repeated name.
	return t, josejson.Unmarshal(t.payload(), &t.registered) == nil
}

// canonical returns the one spelling of a token. Base64 has spare bits, which decoding ignores and no signature covers.
func canonical(token string) string {
	parts := strings.SplitN(token, ".", 3)
	for i, part := range parts {
		if decoded, err := base64.RawURLEncoding.DecodeString(part); err == nil {
			parts[i] = base64.RawURLEncoding.EncodeToString(decoded)
		}
	}
	return strings.Join(parts, ".")
}

func (t *signedToken) keyID() string { return t.jws.Signatures[0].Header.KeyID }

func (t *signedToken) algorithm() jose.SignatureAlgorithm {
	return jose.SignatureAlgorithm(t.jws.Signatures[0].Header.Algorithm)
}

func (t *signedToken) payload() []byte { return t.jws.UnsafePayloadWithoutVerification() }

func (t *signedToken) acceptedUntil() time.Time { return t.registered.Expiry.Time().Add(leeway) }

// isFor reports whether the token, if it is genuine, is one that the config accepts now.
func (t *signedToken) isFor(config Config, now time.Time) bool {
	c := &t.registered
	return config.accepts(c.Issuer, c.Audience) &&
		c.Expiry != nil && now.Before(t.acceptedUntil()) &&
		(c.NotBefore == nil || !now.Add(leeway).Before(c.NotBefore.Time()))
}

func (c Config) accepts(issuer string, audiences []string) bool {
	listed := func(audience string) bool { return slices.Contains(c.Audiences, audience) }
	return issuer == c.Issuer && (len(c.Audiences) == 0 || slices.ContainsFunc(audiences, listed))
}

// findSigner returns the key that signed the token, or nil and an estimate of the CPU that was spent.
func (t *signedToken) findSigner(candidates []*publicKey) (signer *publicKey, wasted time.Duration) {
	for _, key := range candidates {
		if _, err := t.jws.Verify(key.material); err == nil {
			return key, 0
		}
		wasted += key.cost + time.Duration(t.size)*costPerByte
	}
	return nil, wasted
}
