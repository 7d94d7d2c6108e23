package policy

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/limiters"
)

// limit is one entry of a policy's limits.
type limit struct {
	policy         *Policy
	name           string
	shadow         bool
	queues         bool   // it, or an override, has a queue
	when           *match // nil: always
	ifMissing      v1alpha1.IfMissing
	cost           int64
	costExpression *expression
	finalCost      *expression
	// tiers has the overrides, in order, and last the limit's own algorithm.
	tiers     []tier
	overrides *index

	denied, keyless *Answer
	counts          *Counts
}

// tier is how a limit counts the requests of one override, or all the others.
type tier struct {
	limit    *limit
	override string         // "" for the limit's own
	when     *match         // nil: always
	by       []key          // empty: one partition
	rule     *limiters.Rule // nil: unlimited
	inTop    *tierLabel
}

func (c *compiler) limits(at *field.Path, specs []v1alpha1.Limit, p *Policy, r response) (limits []*limit) {
	if len(specs) == 0 {
		c.add(field.Required(at, "a policy needs at least one limit"))
	}
	if !c.fits(at, len(specs), v1alpha1.MaxLimits) {
		return nil
	}
	names := map[string]bool{}
	for i := range specs {
		c.uniqueName(at.Index(i).Child("name"), specs[i].Name, names)
		l := c.limit(at.Index(i), &specs[i], p)
		l.denied, l.keyless = r.denial(l.name), keylessAnswer(l.name)
		limits = append(limits, l)
	}
	return limits
}

func (c *compiler) limit(at *field.Path, spec *v1alpha1.Limit, p *Policy) *limit {
	l := &limit{
		policy: p,
		name:   spec.Name,
		shadow: c.isShadow(at.Child("mode"), spec.Mode) || p.shadow,
		ifMissing: oneOf(c, at.Child("ifMissing"), spec.IfMissing,
			v1alpha1.IfMissingShare, v1alpha1.IfMissingSkip, v1alpha1.IfMissingDeny),
		cost:           optional(c, at.Child("cost"), spec.Cost, 1, 0, v1alpha1.MaxCount),
		costExpression: c.expression(at.Child("costExpression"), spec.CostExpression, costResult),
		finalCost:      c.expression(at.Child("finalCostExpression"), spec.FinalCostExpression, finalCostResult),
		counts:         &Counts{},
	}
	if spec.Cost != nil && spec.CostExpression != "" {
		c.forbid(at, "give only one of cost and costExpression")
	}
	if spec.When != nil {
		l.when = c.match(at.Child("when"), spec.When, forLimit)
	}
	own := counting{by: c.keys(at.Child("by"), spec.By), queue: c.queue(at.Child("queue"), spec.Queue, p)}
	l.queues = spec.Queue != nil
	rule := c.rule(at, &spec.Algorithm, l, "", own)
	l.tiers = append(c.overrides(at.Child("overrides"), spec.Overrides, l, own), tier{limit: l, by: own.by, rule: rule})
	for i := range l.tiers {
		l.tiers[i].inTop = newTierLabel(&l.tiers[i])
	}
	if l.finalCost != nil && spec.Concurrency != nil && len(spec.Overrides) == 0 {
		c.forbid(at.Child("finalCostExpression"), "a concurrency limit's permits all return when the request ends, so it has no final cost")
	}
	return l
}

// counting is what an override takes from its limit, unless it gives its own.
type counting struct {
	by    []key
	queue limiters.Queue
}

// counterName is, with the algorithm and its timing, what an edit must leave alone to keep usage.
// It is hashed into the shared store's keys, so its form must not change.
func (c counting) counterName(l *limit, override string) string {
	parts := []string{l.policy.name, l.name, override}
	for i := range c.by {
		parts = append(parts, c.by[i].identity)
	}
	return fmt.Sprintf("%+q", parts)
}

func (c *compiler) overrides(at *field.Path, specs []v1alpha1.Override, l *limit, inherited counting) (tiers []tier) {
	if !c.fits(at, len(specs), v1alpha1.MaxOverrides) {
		return nil
	}
	var matches []*match
	names := map[string]bool{}
	for i := range specs {
		at, spec, own := at.Index(i), &specs[i], inherited
		c.uniqueName(at.Child("name"), spec.Name, names)
		var when *match
		if spec.When == nil {
			c.add(field.Required(at.Child("when"), "say which requests the override is for"))
		} else {
			when = c.match(at.Child("when"), spec.When, forOverride)
			matches = append(matches, when)
		}
		if spec.By != nil {
			own.by = c.keys(at.Child("by"), spec.By)
		}
		if spec.Queue != nil {
			own.queue, l.queues = c.queue(at.Child("queue"), spec.Queue, l.policy), true
		}
		tiers = append(tiers, tier{limit: l, override: spec.Name, when: when, by: own.by, rule: c.rule(at, &spec.Algorithm, l, spec.Name, own)})
	}
	l.overrides = newIndex(matches)
	return tiers
}

// tierFor returns the first override that matches, or else the limit's own tier.
func (l *limit) tierFor(c *Check, counts *Counts) *tier {
	i := l.overrides.first(c, counts)
	if i < 0 {
		i = len(l.tiers) - 1
	}
	c.trace.choseTier(c, i)
	return &l.tiers[i]
}

func (l *limit) costOf(c *Check, counts *Counts) int64 {
	if l.costExpression == nil {
		return l.cost
	}
	return l.costExpression.cost(c, counts, 1)
}
