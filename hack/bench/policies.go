package main

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"headgate.dev/headgate/hack/bench/load"
)

// With Deny, a failure of the store is a wrong verdict, and cannot pass for a fast decision.
const policyFormat = `---
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: %s}
spec: {onStoreFailure: Deny, %s}
`

const namespacePrefix = "default/"

func policyName(i int) string { return fmt.Sprintf(namespacePrefix+"p%04d", i) }

func numbered(count int, name func(int) string) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = name(i)
	}
	return names
}

// A script is a row's policy file, and the checks that go with it.
type script struct {
	file []byte
	// first is the check of the pass that makes the counters.
	first, check load.Check
}

func (r row) script() (script, error) {
	names := numbered(max(r.policies, 1), policyName)
	spec, check, policy := r.spec, r.check, load.DealtFrom(names)
	if r.crowded {
		policy = load.DrawnFrom(names)
	}
	if r.signed {
		signed, err := signedTokens()
		if err != nil {
			return script{}, err
		}
		token := load.DealtFrom(signed.tokens)
		spec = fmt.Sprintf("jwt: {issuer: %q, audiences: [%s], jwks: %q}, %s", issuer, audience, signed.jwks, spec)
		check.Headers, check.Slots = []string{"authorization", "Bearer " + token.Placeholder}, []load.Slot{token}
	}
	first := check
	first.Policy = strings.Join(names, ",") // one request makes a counter in each, which is far quicker
	check.Policy, check.Slots = policy.Placeholder, slices.Concat(check.Slots, []load.Slot{policy})
	if !r.crowded {
		first = check
	}
	var file bytes.Buffer
	for _, name := range names {
		fmt.Fprintf(&file, policyFormat, strings.TrimPrefix(name, namespacePrefix), spec)
	}
	return script{file.Bytes(), first, check}, nil
}

// overridesRow gives each override a limit of its own, so that a reply shows which one was used.
func overridesRow() row {
	const overrides, tenantsEach, unlisted, billion = 500, 4, 500, 1_000_000_000
	tenants := numbered(overrides*tenantsEach+unlisted, func(i int) string { return fmt.Sprintf("tenant-%04d", i) })
	list := numbered(overrides, func(i int) string {
		return fmt.Sprintf("{name: o%d, when: {headers: {x-tenant: [%s]}}, fixedWindow: {limit: %d, window: 1d}}",
			i, strings.Join(tenants[i*tenantsEach:][:tenantsEach], ", "), billion+overrides-i)
	})
	tenant := load.DealtFrom(tenants)
	return row{
		name: "overrides", about: "500 overrides that list 2,000 tenants; a fifth of the requests match none",
		spec:  limit(byKey + daily + ", overrides: [" + strings.Join(list, ", ") + "]"),
		check: load.Check{Headers: []string{"x-tenant", tenant.Placeholder}, Slots: []load.Slot{tenant}},
		first: func(key int, b load.Balance) bool {
			override := min(key%len(tenants)/tenantsEach, overrides)
			return b == load.Balance{Limit: int64(billion + overrides - override), Used: 1}
		},
	}
}

const (
	issuer, audience = "https://id.example", "shop"
	tokenCount       = 10_000
)

// claimsOf returns names and values in turn.
func claimsOf(subject string) []string {
	return []string{"iss", issuer, "aud", audience, "sub", subject, "plan", "gold", "scope", "openid profile orders:read orders:write", "email", subject + "@example.com"}
}

type tokenSet struct {
	jwks   []byte
	tokens []string // all of one length
}

var signedTokens = sync.OnceValues(func() (set tokenSet, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return set, err
	}
	key := jose.JSONWebKey{Key: private, KeyID: "bench"}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	if err != nil {
		return set, err
	}
	set.tokens = make([]string, tokenCount)
	for i := range set.tokens {
		claims := map[string]any{"iat": time.Now().Unix(), "exp": time.Now().Add(24 * time.Hour).Unix()}
		for claim := range slices.Chunk(claimsOf(fmt.Sprintf("user-%05d", i)), 2) {
			claims[claim[0]] = claim[1]
		}
		if set.tokens[i], err = jwt.Signed(signer).Claims(claims).Serialize(); err != nil {
			return set, err
		}
	}
	set.jwks, err = json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	return set, err
})
