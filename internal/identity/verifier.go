package identity

import (
	"net/netip"
	"time"
)

// Verifier checks tokens for one [Config]. It is safe for concurrent use.
type Verifier struct {
	id       uint64 // keeps its entries in the cache apart from other verifiers'
	config   Config
	source   *keySource
	cache    *tokenCache
	budget   *failureBudget
	counters *counters
}

// Check returns the token's claims, or nil if it is refused. It does not keep token, and never waits for
// the network. A token that it has accepted before costs a hash and no allocation.
//
// A token is unchecked if it is too long, if it was shed in a flood of bad signatures, or if there are no keys yet.
// It may be good, so its bearer must gain nothing by having no claims.
//
// from is the client's address, which is charged for a bad signature. Clients with the zero address count as one.
func (v *Verifier) Check(token string, from netip.Addr) (claims *Claims, unchecked bool) {
	if len(token) > maxTokenBytes {
		return v.fail(), true
	}
	now, keys, id := time.Now(), v.source.current().keys, newTokenID(v.id, token)
	if known, ok := v.cache.get(id); ok {
		if now.Before(known.until) && keys.has(known.signer) {
			v.counters.cached.Add(1)
			return known.claims, false
		}
		v.cache.remove(id)
	}
	// Otherwise one good token, spelt in thousands of ways, would fill the cache.
	if respelt := canonical(token); respelt != token {
		return v.Check(respelt, from)
	}
	return v.verifyAnew(token, id, keys, networkOf(from), now)
}

func (v *Verifier) verifyAnew(text string, id tokenID, keys keySet, from netip.Prefix, now time.Time) (_ *Claims, unchecked bool) {
	token, ok := parseToken(text)
	if !ok || !token.isFor(v.config, now) {
		return v.fail(), false
	}
	candidates := keys.candidates(token.keyID(), token.algorithm())
	if len(candidates) == 0 {
		v.source.askForRefresh()
		return v.fail(), len(keys) == 0
	}
	if !v.budget.allows(from) {
		v.counters.shed.Add(1)
		return nil, true
	}
	signer, wasted := token.findSigner(candidates)
	if signer == nil {
		v.budget.noteFailure(from, wasted)
		v.source.askForRefresh() // the issuer may have replaced a key and kept its id, or give its keys none
		return v.fail(), false
	}
	claims, ok := parseClaims(token.payload())
	if !ok {
		return v.fail(), false
	}
	v.budget.noteSuccess(from)
	if expiry := token.registered.Expiry.Time(); now.Before(expiry) {
		v.cache.add(id, verifiedToken{claims: claims, signer: signer.fingerprint, until: expiry})
	}
	v.counters.verified.Add(1)
	return claims, false
}

func (v *Verifier) fail() *Claims {
	v.counters.failed.Add(1)
	return nil
}

// Err says why the keys cannot be refreshed now, or is nil. The last good keys stay in use meanwhile.
// It holds nothing of the URI's credentials or query, nor of the issuer's response.
func (v *Verifier) Err() error { return v.source.current().err }
