package policy

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/limiters"
)

// Explanation is how a request would be decided.
type Explanation struct {
	Decision
	// Waits says that the request, though denied now, would go into a queue.
	Waits bool
	// Unknown has the route's names that are not policies it may use.
	Unknown  []string
	Policies []*Trace
	// Unselected has the names of the policies in force that do not apply.
	Unselected []string
}

// Trace is what became of one policy that applies.
type Trace struct {
	Name string
	// Because is "global", "targetRefs" or "route".
	Because  string
	ClientIP netip.Addr
	// IgnoredForwardedFor would be the client if ClientIP were listed in TrustSetting.
	IgnoredForwardedFor netip.Addr
	TrustSetting        string
	// Exempt is the index of the exemption that holds, or -1.
	Exempt int
	// Limits stops at one that refuses for a missing key.
	Limits []*LimitTrace
}

// LimitTrace is what became of one limit.
type LimitTrace struct {
	Name   string
	Shadow bool
	// Mismatch is the field of `when` that does not hold. If it is set, nothing below is.
	Mismatch string
	// Overrides has those that were tried. Only the last can have matched.
	Overrides []OverrideTrace
	Unlimited bool

	// Key is in the order of `by`.
	Key []KeyPart
	// KeyMissing and KeyUnclear say why the request is in the shared partition, is skipped or gets 400.
	KeyMissing, KeyUnclear bool
	// KeyRequired says that the limit refuses because the key is missing.
	KeyRequired bool
	// Claim is nil if the request is not counted. Its figures are from before any charge.
	Claim *limiters.Claim
	Usage Usage
	// ExpressionErrors counts the expressions that failed.
	ExpressionErrors uint64
	// OutOfSteps says that the request took too much work to read, and so is over this limit.
	OutOfSteps bool

	limit  *limit
	counts Counts
}

// OverrideTrace is an override that matched, or the field of its `when` that does not hold.
type OverrideTrace struct{ Name, Mismatch string }

// KeyPart is one entry of `by`, and its value.
type KeyPart struct{ Source, Value string }

// Explain decides c as [Engine.Decide] would, by the same code, but charges and counts nothing.
func (e *Engine) Explain(ctx context.Context, c *Check) (*Explanation, error) {
	c.trace = &trace{}
	defer func() { c.trace = nil }()
	if err := e.decide(ctx, c); err != nil {
		return nil, err
	}
	t := c.trace
	t.Decision = c.Decision
	for _, p := range e.Policies() {
		if !slices.Contains(c.policies, p) {
			t.Unselected = append(t.Unselected, p.name)
		}
	}
	for i := range c.claims {
		l := t.claimed[i]
		l.Claim, l.Usage = new(c.claims[i]), e.usageOf(&c.claims[i])
		if c.Verdict == StoreFailed { // refused before any share was looked at
			l.Usage = uncounted
		}
	}
	for _, p := range t.Policies {
		for _, l := range p.Limits {
			l.ExpressionErrors = l.counts.ExpressionErrors.Load()
			l.KeyRequired = l.KeyMissing && l.limit.ifMissing == v1alpha1.IfMissingDeny
		}
	}
	return &t.Explanation, nil
}

// trace gathers an explanation. Its methods do nothing on nil, which is what a real request has.
type trace struct {
	Explanation
	because []string      // of each policy
	claimed []*LimitTrace // of each claim
	limit   *LimitTrace
	discard Counts
}

// counts returns where the limit that is being decided counts.
func (t *trace) counts(live *Counts) *Counts {
	switch {
	case t == nil:
		return live
	case t.limit != nil:
		return &t.limit.counts
	}
	return &t.discard
}

// selected says why the policies that have no reason yet apply.
func (t *trace) selected(policies []*Policy, because string) {
	for t != nil && len(t.because) < len(policies) {
		t.because = append(t.because, because)
	}
}

func (t *trace) unknown(name string) {
	t.Unknown = append(t.Unknown, strings.Clone(name))
}

func (t *trace) enterPolicy(c *Check, p *Policy) {
	if t != nil {
		t.limit = nil
		t.Policies = append(t.Policies, &Trace{
			Name: p.name, Because: t.because[len(t.Policies)], Exempt: -1,
			ClientIP: c.findClient().ip, IgnoredForwardedFor: c.forwardedFor(), TrustSetting: p.TrustSetting(),
		})
	}
}

func (t *trace) exempted(index int) {
	if t != nil {
		t.Policies[len(t.Policies)-1].Exempt = index
	}
}

func (t *trace) enterLimit(l *limit) {
	if t != nil {
		p := t.Policies[len(t.Policies)-1]
		t.limit = &LimitTrace{Name: l.name, Shadow: l.shadow, limit: l}
		p.Limits = append(p.Limits, t.limit)
	}
}

func (t *trace) skipped(mismatch string) {
	if t != nil {
		t.limit.Mismatch = mismatch
	}
}

// choseTier finds out why the overrides before it do not hold, as the index has passed most of them over.
// A real request would not have, so that is neither counted nor paid for.
func (t *trace) choseTier(c *Check, position int) {
	if t == nil {
		return
	}
	paid := *c.account()
	tiers := t.limit.limit.tiers
	for _, tier := range tiers[:position] {
		t.limit.Overrides = append(t.limit.Overrides, OverrideTrace{tier.override, tier.when.mismatch(c, &t.discard)})
	}
	if *c.account() = paid; tiers[position].when != nil {
		t.limit.Overrides = append(t.limit.Overrides, OverrideTrace{Name: tiers[position].override})
	}
}

// unread drops what was made of a limit for which the budget ran out.
func (t *trace) unread() {
	*t.limit = LimitTrace{Name: t.limit.Name, Shadow: t.limit.Shadow, OutOfSteps: true, limit: t.limit.limit}
}

func (t *trace) unlimited() {
	if t != nil {
		t.limit.Unlimited = true
	}
}

func (t *trace) keyPart(k *key, value string, ok bool) {
	if t != nil {
		for len(t.limit.Key) <= k.position {
			t.limit.Key = append(t.limit.Key, KeyPart{})
		}
		t.limit.Key[k.position] = KeyPart{k.identity, strings.Clone(value)}
		t.limit.KeyMissing, t.limit.KeyUnclear = t.limit.KeyMissing || ok && value == "", t.limit.KeyUnclear || !ok
	}
}

func (t *trace) claim() {
	if t != nil {
		t.claimed = append(t.claimed, t.limit)
	}
}
