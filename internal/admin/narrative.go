package admin

import (
	"cmp"
	"fmt"
	"strings"

	"headgate.dev/headgate/internal/policy"
)

var reasons = map[string]string{
	"global":       "it is global",
	"targetRefs":   "its targetRefs name the route or gateway",
	"route":        "the route names it",
	becauseInFiles: "it is in the files",
}

// Text goes through the policies, and ends with the verdict.
func (r *ExplainReport) Text() string {
	p := newPage()
	for _, name := range r.UnknownPolicies {
		p.linef("%s is not a policy that the route may use.", Word(name))
	}
	for _, trace := range r.Policies {
		trace.write(p)
		p.row()
	}
	if r.apart {
		p.row("REPLICA", "VERDICT")
		for _, replica := range r.Answered {
			p.row(replica, r.Verdicts[replica])
		}
		p.row()
	}
	p.linef("Verdict: %s", r.conclusion())
	r.writeNotTried(p)
	return p.String()
}

func (e *Explanation) writeNotTried(p *page) {
	if len(e.NotTried) == 0 {
		return
	}
	names := strings.Join(e.NotTried, ", ")
	if e.NotTriedOmitted > 0 {
		names += fmt.Sprintf(" and %d more", e.NotTriedOmitted)
	}
	p.linef("Not tried, as no route was described: %s.", names)
	p.linef("Add the route's policy, as in --policy %s, or for targetRefs --route or --gateway.", e.NotTried[0])
}

// Note is what a reader of the text should know.
func (r *ExplainReport) Note() string {
	switch {
	case len(r.Policies) == 0 && len(r.UnknownPolicies) == 0 && len(r.NotTried) == 0:
		return "No policy applies. Say what the route would, with --policy, --route or --gateway."
	case r.apart:
		return Printable("The figures are those of " + r.Replica + ".")
	}
	return ""
}

func (e *Explanation) conclusion() string {
	limit := fmt.Sprintf("the limit %s of %s", e.Limit, e.Policy)
	switch e.Verdict {
	case VerdictQueued:
		return fmt.Sprintf("queued by %s, if the queue has room and Envoy's timeout allows", limit)
	case policy.Verdicts[policy.Denied]:
		if e.RetryAfterSeconds == 0 {
			return fmt.Sprintf("denied with %d by %s; it can never pass", e.Status, limit)
		}
		return fmt.Sprintf("denied with %d by %s; Retry-After: %d", e.Status, limit, e.RetryAfterSeconds)
	case policy.Verdicts[policy.MissingKey]:
		return fmt.Sprintf("denied with %d, as it lacks the key of %s", e.Status, limit)
	case policy.Verdicts[policy.UnknownPolicy]:
		return fmt.Sprintf("denied with %d, as the route names an unknown policy", e.Status)
	case policy.Verdicts[policy.StoreFailed]:
		return fmt.Sprintf("denied with %d, as the store has failed and %s has onStoreFailure: Deny", e.Status, e.Policy)
	}
	return e.Verdict
}

func (t *PolicyTrace) write(p *page) {
	p.linef("%s applies, as %s. The client IP is %s.", t.Name, cmp.Or(reasons[t.Because], t.Because), cmp.Or(t.ClientIP, "not known"))
	if t.IgnoredForwardedFor != "" {
		p.linef("  X-Forwarded-For's %s was ignored, as %s is not a trusted proxy.", t.IgnoredForwardedFor, t.ClientIP)
		p.linef("  If that is your load balancer, add it to %s.", t.TrustSetting)
	}
	if t.Exempt != nil {
		p.linef("  The request is exempt, by exempt[%d].", *t.Exempt)
		return
	}
	p.row("  LIMIT", "MODE", "OUTCOME", "COST", "REMAINING", "RESET", "KEY")
	for _, l := range t.Limits {
		cost, remaining, reset, key := "-", "-", "-", "-"
		if c := l.Claim; c != nil {
			cost, key = fmt.Sprint(c.Cost), SharedKey
			if c.Figures != nil {
				remaining, reset = fmt.Sprintf("%d/%d", c.Remaining, c.Size), seconds(c.ResetSeconds).String()
			}
		}
		p.row("  "+l.label(), mode(l.Shadow), l.Outcome, cost, remaining, reset, cmp.Or(keyText(l.Key), key))
	}
	for _, l := range t.Limits {
		if remarks := l.remarks(); len(remarks) > 0 {
			p.linef("  %s: %s.", l.Name, strings.Join(remarks, "; "))
		}
	}
}

// label has the override that matched, if one did.
func (l *LimitTrace) label() string {
	if n := len(l.Overrides); n > 0 && l.Overrides[n-1].Mismatch == "" {
		return l.Name + "/" + l.Overrides[n-1].Name
	}
	return l.Name
}

func (l *LimitTrace) remarks() (remarks []string) {
	if l.Mismatch != "" {
		remarks = append(remarks, fmt.Sprintf("when.%s does not hold", l.Mismatch))
	}
	for _, o := range l.Overrides {
		if o.Mismatch != "" {
			remarks = append(remarks, fmt.Sprintf("not the override %s, as its when.%s does not hold", o.Name, o.Mismatch))
		}
	}
	if remark := l.keyRemark(); remark != "" {
		remarks = append(remarks, remark)
	}
	if l.ExpressionErrors > 0 {
		remarks = append(remarks, "an expression failed")
	}
	if l.OutOfSteps {
		remarks = append(remarks, "the request takes too many steps to read, so it counts as over the limit")
	}
	if l.Claim != nil && l.Claim.StoreFailed {
		remarks = append(remarks, "the shared store has failed, so onStoreFailure decides")
		if l.Claim.Figures != nil {
			remarks = append(remarks, "the figures are of this replica's share")
		}
	}
	return remarks
}

func (l *LimitTrace) keyRemark() string {
	switch {
	case l.KeyMissing && l.Outcome == outcomeRefuses && l.Claim == nil:
		return "the key is missing, and ifMissing is Deny"
	case l.KeyUnclear:
		return "the key has several values or cannot be worked out, so it counts in the shared partition"
	case l.KeyMissing && l.Claim == nil:
		return "the key is missing, and ifMissing is Skip"
	case l.KeyMissing:
		return "the key is missing, so it counts in the shared partition"
	}
	return ""
}
