package simulate

import (
	"fmt"
	"slices"
	"strconv"

	"headgate.dev/headgate/internal/admin"
	"headgate.dev/headgate/internal/policy"
)

// warnings adds to a report's own all the other reasons to doubt it.
func (r *replay) warnings(report *Report) []string {
	warnings := report.Warnings
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if bad := report.Log.FirstUnreadable; bad != nil {
		warn("%d of %d lines could not be read; the first is line %d, as %s: %s",
			report.Log.Unreadable, report.Log.Lines, bad.Number, bad.Cause, admin.Printable(bad.Excerpt))
	}
	if report.Log.CutShort {
		warn("the compressed log is cut short, and was read as far as it goes")
	}
	if skipped := report.Log.Skipped; skipped > 2*r.seen.requests {
		warn("%d of %d lines were skipped, as blank, a program's messages or TCP connections", skipped, report.Log.Lines)
	}
	if r.engine == nil {
		return warnings
	}
	if r.trouble.line != "" {
		warn("with every one of these policies on every request (--policy names fewer), the server would log: %s", r.trouble.line)
	}
	if r.late > 0 {
		warn("%s came too far out of order to be replayed on time; raise --reorder, or sort the log", count(r.late, "request"))
	}
	if dropped := r.store.Dropped(); dropped > 0 {
		warn("--max-partitions dropped %s in use, so too few requests may have been refused", count(int64(dropped), "counter"))
	}
	for _, p := range r.options.Policies {
		if proxy, found := r.proxies.UntrustedProxy(p); found {
			warn("%s counts clients as one, as most requests come through a proxy that is not trusted; if %s is your load balancer, add its address range to %s",
				p.Name(), proxy, p.TrustSetting())
		}
		warnings = append(warnings, policyWarnings(p, &r.seen)...)
	}
	return warnings
}

func policyWarnings(p *policy.Policy, log *seen) (warnings []string) {
	subject := func(limit string) string {
		if limit == "" {
			return p.Name() + ": an exemption"
		}
		return p.Name() + ": the limit " + strconv.Quote(limit)
	}
	inNoLine, half := p.Gaps(log.supply(1)), (log.requests+1)/2
	for _, gap := range p.Gaps(log.supply(half)) {
		lack := "most of the log's lines lack"
		if slices.Contains(inNoLine, gap) {
			lack = "the log lacks"
		}
		warnings = append(warnings, fmt.Sprintf("%s %s %s, which %s", subject(gap.Limit), gap.Use, gap.Input, lack))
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
