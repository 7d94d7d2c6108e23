package simulate

import (
	"fmt"
	"slices"
	"strconv"

	"headgate.dev/headgate/internal/accesslog"
	"headgate.dev/headgate/internal/policy"
)

// maxSeenNames bounds the names that are remembered of each kind of header.
const maxSeenNames = 1000

// seen is what at least one of a log's requests has told.
type seen struct {
	method, host, path, peer, principal, claims, status, duration bool

	headers, responseHeaders, responseTrailers names
}

type names struct {
	all  map[string]bool
	last []accesslog.Field
}

func (s *seen) add(e *accesslog.Entry) {
	s.method, s.host, s.path = s.method || e.Method != "", s.host || e.Host != "", s.path || e.Path != ""
	s.peer, s.principal, s.claims = s.peer || e.Peer != "", s.principal || e.Principal != "", s.claims || e.Claims != ""
	s.status, s.duration = s.status || e.Status != 0, s.duration || e.Duration != 0
	s.headers.add(e.Headers)
	s.responseHeaders.add(e.ResponseHeaders)
	s.responseTrailers.add(e.ResponseTrailers)
}

// add is quick for a line with the same names as the one before.
func (n *names) add(fields []accesslog.Field) {
	if slices.EqualFunc(fields, n.last, func(a, b accesslog.Field) bool { return a.Name == b.Name }) {
		return
	}
	if n.last = fields; n.all == nil {
		n.all = map[string]bool{}
	}
	for _, f := range fields {
		if !n.all[f.Name] && len(n.all) < maxSeenNames {
			n.all[f.Name] = true
		}
	}
}

func (s *seen) supply() policy.Supply {
	return policy.Supply{
		Variables: map[string]bool{
			"request.method": s.method, "request.host": s.host, "request.path": s.path, "request.query": s.path,
			"request.cookies": s.headers.all["cookie"], "client.ip": s.peer, "client.principal": s.principal,
			"jwt": s.claims, "response.code": s.status, "duration": s.duration,
		},
		Headers: map[string]map[string]bool{
			"request.headers": s.headers.all, "response.headers": s.responseHeaders.all, "response.trailers": s.responseTrailers.all,
		},
	}
}

// warnings adds to a report's own all the other reasons to doubt it.
func (r *replay) warnings(report *Report) []string {
	warnings := report.Warnings
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if bad := report.Log.FirstUnreadable; bad != nil {
		warn("%d of %d lines could not be read; the first is line %d, as %s: %s",
			report.Log.Unreadable, report.Log.Lines, bad.Number, bad.Cause, plain(bad.Excerpt))
	}
	if report.Log.CutShort {
		warn("the compressed log is cut short, and was read as far as it goes")
	}
	if r.engine == nil {
		return warnings
	}
	if r.late > 0 {
		warn("%d requests were too far out of order, and were replayed later than they began; raise --reorder, or sort the log", r.late)
	}
	if dropped := r.store.Dropped(); dropped > 0 {
		warn("%d counters were dropped at --max-partitions while in use, so too few requests may have been refused", dropped)
	}
	for _, p := range r.options.Policies {
		if proxy, found := r.proxies.UntrustedProxy(p); found {
			warn("%s counts clients as one, as most requests come through a proxy that is not trusted; if %s is your load balancer, add its address range to %s",
				p.Name(), proxy, p.TrustSetting())
		}
		warnings = append(warnings, policyWarnings(p, r.seen.supply())...)
	}
	return warnings
}

func policyWarnings(p *policy.Policy, supply policy.Supply) (warnings []string) {
	subject := func(limit string) string {
		if limit == "" {
			return p.Name() + ": an exemption"
		}
		return p.Name() + ": the limit " + strconv.Quote(limit)
	}
	for _, gap := range p.Gaps(supply) {
		warnings = append(warnings, fmt.Sprintf("%s %s %s, which the log lacks", subject(gap.Limit), gap.Use, gap.Input))
	}
	noteErrors := func(limit string, errors uint64) {
		if errors > 0 {
			warnings = append(warnings, fmt.Sprintf("%s has an expression that fails (errors: %d)", subject(limit), errors))
		}
	}
	noteErrors("", p.ExemptionErrors())
	for limit, counts := range p.Counts() {
		noteErrors(limit, counts.ExpressionErrors.Load())
	}
	return warnings
}
