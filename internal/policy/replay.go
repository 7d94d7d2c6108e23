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
func (c *Check) Refusals() iter.Seq[Denial] {
	return func(yield func(Denial) bool) {
		first, shadow := c.Denial, c.Verdict == Allowed
		if shadow {
			first = c.ShadowDenial
		}
		// The first may have no claim, as when a key is missing.
		if first.Policy == "" || !yield(first) {
			return
		}
		for i, t := range c.tiers {
			if claim := &c.claims[i]; !claim.Fits && !claim.Skipped && t.limit.shadow == shadow {
				if denial := t.denial(claim.Partition); denial != first && !yield(denial) {
					return
				}
			}
		}
	}
}

// KeyOf returns the key that one of the [Check.Refusals] was for, as [Engine.Top] shows it.
func (c *Check) KeyOf(d Denial) []KeyPart {
	for i, t := range c.tiers {
		if t.denial(c.claims[i].Partition) == d {
			entry := topEntry{tier: t, partition: d.Partition}
			entry.show(c, t)
			return entry.report().Key
		}
	}
	return nil
}
