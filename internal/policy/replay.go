package policy

import (
	"iter"
)

// BelieveLoggedClaims makes the policy take claims from [ClaimsMetadata], and fetch no keys. It is
// for replaying a log, whose tokens have expired. No engine may have seen p yet.
func (p *Policy) BelieveLoggedClaims() {
	if p.issuer != nil {
		p.issuer.byEnvoy = true
	}
}

// ClaimsMetadata returns the metadata of a request whose token Envoy has verified.
func ClaimsMetadata(payload map[string]any) map[string]any {
	return map[string]any{jwtAuthnNamespace: map[string]any{"payload": payload}}
}

// Refusals yields every limit that refused a request, or for one that passed, every shadow limit that would have.
// With each comes the number of its claim, for [Check.KeyOf].
func (c *Check) Refusals() iter.Seq2[Denial, int] {
	return func(yield func(Denial, int) bool) {
		first, shadow := c.Denial, c.Verdict == Allowed
		if shadow {
			first = c.ShadowDenial
		}
		if first.Policy == "" || !yield(first, c.claimOf(first)) {
			return
		}
		for i, t := range c.tiers {
			if claim := &c.claims[i]; !claim.Fits && !claim.Skipped && t.limit.shadow == shadow {
				if denial := t.denial(claim.Partition); denial != first && !yield(denial, i) {
					return
				}
			}
		}
	}
}

// claimOf returns -1 for a denial that has no claim, as when a key is missing.
func (c *Check) claimOf(d Denial) int {
	for i, t := range c.tiers {
		if t.denial(c.claims[i].Partition) == d {
			return i
		}
	}
	return -1
}

// KeyOf returns the key that one of the [Check.Refusals] was for, as [Engine.Top] shows it.
func (c *Check) KeyOf(claim int) []KeyPart {
	if claim < 0 {
		return nil
	}
	entry := topEntry{label: c.tiers[claim].inTop, partition: c.claims[claim].Partition}
	entry.show(c, c.tiers[claim])
	return entry.report().Key
}
