package policy

import (
	"cmp"
	"slices"
	"strings"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/limiters"
)

// selectPolicies finds the policies that apply. It reports false if an unknown name refuses the request.
func (e *Engine) selectPolicies(c *Check) (ok bool) {
	set := e.set.Load()
	c.budget = budget{}
	c.policies = append(c.policies, set.global...)
	c.trace.selected(c.policies, "global")
	if len(set.byTarget) > 0 {
		c.selectTargeting(set, c.gateway())
		c.selectTargeting(set, c.Route)
		c.policies = withoutRepeats(c.policies)
		c.trace.selected(c.policies, "targetRefs")
	}
	ok = true
	for name := range strings.SplitSeq(lookUp(c.Context, "policy"), ",") {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		switch p := set.byName[name]; {
		case p == nil:
			e.logUnknown(c, name, "no valid policy has this name")
			ok = false
		case c.Route.Namespace != "" && p.namespace != c.Route.Namespace && p.namespace != e.options.RootNamespace:
			e.logUnknown(c, name, "the route is in another namespace")
			ok = false
		default:
			c.policies = append(c.policies, p)
		}
	}
	c.policies = withoutRepeats(c.policies)
	c.trace.selected(c.policies, "route")
	return ok || e.options.AllowUnknown
}

// withoutRepeats keeps the first of each. A few policies take no allocation, and thousands no quadratic time.
func withoutRepeats(policies []*Policy) []*Policy {
	const few = 64
	kept := policies[:0]
	var seen map[*Policy]bool
	if len(policies) > few {
		seen = make(map[*Policy]bool, len(policies))
	}
	for _, p := range policies {
		if seen[p] || seen == nil && slices.Contains(kept, p) {
			continue
		}
		if kept = append(kept, p); seen != nil {
			seen[p] = true
		}
	}
	return kept
}

func (e *Engine) logUnknown(c *Check, name, cause string) {
	if c.trace != nil {
		c.trace.unknown(name)
		return
	}
	e.unknownNames.Add(1)
	if e.mayLog(name) {
		e.options.Log.Error("a route names an unknown policy", "policy", strings.Clone(name), "cause", cause,
			"rootNamespace", e.options.RootNamespace, "refused", !e.options.AllowUnknown)
	}
}

// mayLog reports whether it is time to log trouble with this name again.
func (e *Engine) mayLog(name string) bool {
	lease, _ := e.troubleLogs.Acquire(name, 1)
	return lease.Granted()
}

// enter makes the check read its request as the policy does.
func (c *Check) enter(p *Policy) {
	c.payFrom(!slices.ContainsFunc(p.limits, func(l *limit) bool { return !l.shadow }))
	if p.trustedProxies != nil && !c.overspent() {
		c.spendOnHeader(c.Headers, "x-forwarded-for")
	}
	c.trust(cmp.Or(p.trustedProxies, c.engine.options.TrustedProxies))
	c.believe(p.issuer)
}

// claim adds the policy's claims to c. It stops at a tier that refuses for a missing key, and returns it.
func (p *Policy) claim(c *Check) (keyless *tier) {
	if c.budget.accounts[enforcedAccount].refused {
		return nil
	}
	c.enter(p)
	if c.trace == nil {
		p.noteReached()
		c.engine.watchForProxy(c, p)
	}
	c.trace.enterPolicy(c, p)
	if i := p.exemptions.first(c, c.trace.counts(p.counts)); i >= 0 && !c.overspent() {
		c.trace.exempted(i)
		return nil
	}
	for _, l := range p.limits {
		if c.payFrom(l.shadow); c.account().refused {
			continue
		}
		earlier := len(c.claims)
		if keyless := l.claim(c); c.overspent() {
			l.refuseUnread(c, len(c.claims) > earlier)
		} else if keyless != nil {
			return keyless
		}
	}
	return nil
}

// claim adds the limit's claim to c, if it has one. It returns the tier that refuses for a missing key, if one does.
func (l *limit) claim(c *Check) (keyless *tier) {
	c.trace.enterLimit(l)
	counts := c.trace.counts(l.counts)
	if mismatch := l.when.mismatch(c, counts); mismatch != "" {
		c.trace.skipped(mismatch)
		return nil
	}
	tier := l.tierFor(c, counts)
	if tier.rule == nil {
		c.trace.unlimited()
		return nil
	}
	partition, missing, unclear := c.partition(tier.by, counts)
	switch {
	case c.overspent():
	case missing && l.ifMissing == v1alpha1.IfMissingDeny && l.shadow:
		c.noteRefusal(tier, partition)
	case missing && l.ifMissing == v1alpha1.IfMissingDeny:
		return tier
	case !missing || unclear || l.ifMissing != v1alpha1.IfMissingSkip:
		c.addClaim(tier, partition, l.costOf(c, counts))
	}
	return nil
}

func (c *Check) addClaim(t *tier, partition limiters.ID, cost int64) {
	c.claims = append(c.claims, limiters.Claim{Rule: t.rule, Partition: partition, Cost: cost, Shadow: t.limit.shadow})
	c.tiers = append(c.tiers, t)
	c.spend(claimSteps)
	c.trace.claim()
}
