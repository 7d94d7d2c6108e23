package controllers

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"headgate.dev/headgate/api/v1alpha1"
)

const (
	// keysPatience lets a failed fetch be retried, since one issuer's outage may rewrite many statuses.
	keysPatience   = 2 * time.Second
	maxCauseLength = 160
)

// keySetID is the same for the policies that share a fetch. It is short, and hides a URI's query.
func keySetID(spec v1alpha1.RateLimitPolicySpec) string {
	if spec.JWT == nil || spec.JWT.JWKSURI == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(spec.JWT.JWKSURI))
	return hex.EncodeToString(sum[:12])
}

// keyFailures returns the cause for each key set that has been failing for a while.
func (m *monitor) keyFailures(s *snapshot, now time.Time) map[string]string {
	causes := keyErrors(s)
	since, lasting := map[string]time.Time{}, map[string]string{}
	for _, id := range slices.Sorted(maps.Keys(causes)) {
		start, known := m.keysFailingSince[id]
		if !known {
			start = now
		}
		since[id] = start
		if now.Sub(start) >= keysPatience && len(lasting) < maxListed {
			lasting[id] = abridge(causes[id].Error(), maxCauseLength)
		}
	}
	m.keysFailingSince = since
	return lasting
}

func keyErrors(s *snapshot) map[string]error {
	causes := map[string]error{}
	for _, e := range s.entries {
		if e.inForce == nil || e.inForce.keySet == "" {
			continue
		}
		if err := e.inForce.compiled.KeysErr(); err != nil {
			causes[e.inForce.keySet] = err
		}
	}
	return causes
}
