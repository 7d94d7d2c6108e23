package admin

import (
	"context"
	"maps"
	"strings"

	"headgate.dev/headgate/internal/policy"
)

// Request is a request to explain, as Envoy would report it.
type Request struct {
	Method string `json:"method"`
	Host   string `json:"host"`
	// Path has the query too, and is not decoded.
	Path      string         `json:"path"`
	Headers   []policy.Field `json:"headers,omitempty"`
	Peer      string         `json:"peer"`
	Principal string         `json:"principal,omitempty"`
	// Context has the route's context extensions.
	Context  map[string]string `json:"context,omitempty"`
	Route    policy.Target     `json:"route,omitzero"`
	Metadata map[string]any    `json:"metadata,omitempty"`
}

// VerdictQueued is for a request that does not fit now, and would wait if its queue has room.
const VerdictQueued = "queued"

// Explanation is how a request would be decided.
type Explanation struct {
	// Verdict is one of [policy.Verdicts], or [VerdictQueued].
	Verdict string `json:"verdict"`
	// Status is that of a refusal.
	Status            int   `json:"status,omitempty"`
	RetryAfterSeconds int64 `json:"retryAfterSeconds,omitempty"`
	// Policy and Limit name the first limit that refuses.
	Policy          string        `json:"policy,omitempty"`
	Limit           string        `json:"limit,omitempty"`
	UnknownPolicies []string      `json:"unknownPolicies,omitempty"`
	Policies        []PolicyTrace `json:"policies"`
	// NotTried has the first of the policies that a route could add, if none was described. NotTriedOmitted counts the rest.
	NotTried        []string `json:"notTried,omitempty"`
	NotTriedOmitted int      `json:"notTriedOmitted,omitempty"`
}

const maxNotTried = 5

// PolicyTrace is what became of a policy that applies.
type PolicyTrace struct {
	Name string `json:"name"`
	// Because is "global", "targetRefs", "route" or "files".
	Because  string `json:"because"`
	ClientIP string `json:"clientIP"`
	// IgnoredForwardedFor would be the client if ClientIP were listed in TrustSetting.
	IgnoredForwardedFor string `json:"ignoredForwardedFor,omitempty"`
	TrustSetting        string `json:"trustSetting,omitempty"`
	// Exempt is the index of the exemption that holds.
	Exempt *int         `json:"exempt,omitempty"`
	Limits []LimitTrace `json:"limits"`
}

// becauseInFiles is why a policy applies under [ExplainUnderAll].
const becauseInFiles = "files"

// The outcomes of a limit.
const (
	outcomeNoMatch   = "no-match"
	outcomeUnlimited = "unlimited"
	outcomeSkipped   = "skipped"
	outcomeAdmits    = "admits"
	outcomeRefuses   = "refuses"
)

// LimitTrace is what became of one limit.
type LimitTrace struct {
	Name    string `json:"name"`
	Shadow  bool   `json:"shadow,omitempty"`
	Outcome string `json:"outcome"`
	// Mismatch is the field of `when` that does not hold.
	Mismatch  string          `json:"mismatch,omitempty"`
	Overrides []OverrideTrace `json:"overrides,omitempty"`
	Key       []KeyPart       `json:"key,omitempty"`
	// KeyMissing and KeyUnclear say why the key is not the request's own.
	KeyMissing       bool   `json:"keyMissing,omitempty"`
	KeyUnclear       bool   `json:"keyUnclear,omitempty"`
	ExpressionErrors uint64 `json:"expressionErrors,omitempty"`
	OutOfSteps       bool   `json:"outOfSteps,omitempty"`
	// Claim is nil if the request is not counted.
	Claim *Claim `json:"claim,omitempty"`
}

// OverrideTrace is an override that matched, or the field of its `when` that does not hold.
type OverrideTrace struct {
	Name     string `json:"name"`
	Mismatch string `json:"mismatch,omitempty"`
}

// Claim is a request's cost, and the balance before it.
type Claim struct {
	Partition string `json:"partition"`
	Cost      int64  `json:"cost"`
	Balance
}

// Explain asks the engine, which charges nothing.
func Explain(ctx context.Context, engine *policy.Engine, r Request) (Explanation, error) {
	e, err := engine.Explain(ctx, r.check())
	if err != nil {
		return Explanation{}, err
	}
	explanation := Explanation{
		Verdict: policy.Verdicts[e.Verdict], RetryAfterSeconds: wholeSeconds(e.RetryAfter),
		Policy: e.Denial.Policy, Limit: e.Denial.Limit,
		UnknownPolicies: e.Unknown, Policies: convert(e.Policies, policyTraceOf),
	}
	if !r.describesRoute() {
		named := min(len(e.Unselected), maxNotTried)
		explanation.NotTried, explanation.NotTriedOmitted = e.Unselected[:named], len(e.Unselected)-named
	}
	if e.Waits {
		explanation.Verdict = VerdictQueued
	} else if e.Answer != nil {
		explanation.Status = e.Answer.Status
	}
	return explanation, nil
}

// ExplainUnderAll is [Explain] for a route that names every policy.
func ExplainUnderAll(ctx context.Context, engine *policy.Engine, r Request) (Explanation, error) {
	extensions := map[string]string{"policy": strings.Join(convert(engine.Policies(), (*policy.Policy).Name), ",")}
	maps.Copy(extensions, r.Context)
	r.Context = extensions
	explanation, err := Explain(ctx, engine, r)
	for i := range explanation.Policies {
		if p := &explanation.Policies[i]; p.Because == "route" {
			p.Because = becauseInFiles
		}
	}
	return explanation, err
}

func (r Request) describesRoute() bool {
	return r.Context["policy"] != "" || r.Context["gateway"] != "" || r.Route != policy.Target{}
}

func (r Request) check() *policy.Check {
	c := &policy.Check{Request: policy.Request{
		Method: r.Method, Host: r.Host, Path: r.Path, Peer: r.Peer, Principal: r.Principal, Route: r.Route,
		Metadata: func() (map[string]any, error) { return r.Metadata, nil },
	}}
	for _, header := range r.Headers {
		c.Headers = append(c.Headers, policy.Field{Name: strings.ToLower(header.Name), Value: header.Value})
	}
	for name, value := range r.Context {
		c.Context = append(c.Context, policy.Field{Name: name, Value: value})
	}
	return c
}

func policyTraceOf(p *policy.Trace) PolicyTrace {
	trace := PolicyTrace{Name: p.Name, Because: p.Because, Limits: convert(p.Limits, limitTraceOf)}
	if p.ClientIP.IsValid() {
		trace.ClientIP = p.ClientIP.String()
		if p.IgnoredForwardedFor.IsValid() {
			trace.IgnoredForwardedFor, trace.TrustSetting = p.IgnoredForwardedFor.String(), p.TrustSetting
		}
	}
	if p.Exempt >= 0 {
		trace.Exempt = &p.Exempt
	}
	return trace
}

func limitTraceOf(l *policy.LimitTrace) LimitTrace {
	trace := LimitTrace{
		Name: l.Name, Shadow: l.Shadow, Outcome: outcomeOf(l), Mismatch: l.Mismatch,
		Overrides: convert(l.Overrides, func(o policy.OverrideTrace) OverrideTrace { return OverrideTrace(o) }),
		Key:       convert(l.Key, keyPartOf), KeyMissing: l.KeyMissing, KeyUnclear: l.KeyUnclear, ExpressionErrors: l.ExpressionErrors, OutOfSteps: l.OutOfSteps,
	}
	if c := l.Claim; c != nil {
		trace.Claim = &Claim{c.Partition.String(), c.Cost, balanceOf(l.Usage)}
	}
	return trace
}

func outcomeOf(l *policy.LimitTrace) string {
	switch {
	case l.Mismatch != "":
		return outcomeNoMatch
	case l.Unlimited:
		return outcomeUnlimited
	case l.KeyRequired, l.Claim != nil && !l.Claim.Fits:
		return outcomeRefuses
	case l.Claim == nil:
		return outcomeSkipped
	}
	return outcomeAdmits
}
