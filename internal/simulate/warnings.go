package simulate

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"headgate.dev/headgate/internal/accesslog"
	"headgate.dev/headgate/internal/admin"
	"headgate.dev/headgate/internal/policy"
)

// These bound the names that are remembered of each kind of header.
const maxSeenNames, maxSeenNameLength = 1000, 256

// seen is what a log's requests have told.
type seen struct {
	// Every request has these, so the lines that tell them are counted.
	requests, method, host, path, peer, status int64
	// A request may rightly have none of the rest, so one line is enough.
	query, principal, claims, duration bool

	headers, responseHeaders, responseTrailers names
}

type names struct {
	all  map[string]bool
	last []accesslog.Field
}

func (s *seen) add(e *accesslog.Entry) {
	s.requests++
	countIf(&s.method, e.Method != "")
	countIf(&s.host, e.Host != "")
	countIf(&s.path, e.Path != "")
	countIf(&s.peer, isAddress(e.Peer))
	countIf(&s.status, e.Status != 0)
	s.principal, s.claims, s.duration = s.principal || e.Principal != "", s.claims || e.Claims != "", s.duration || e.Duration != 0
	s.query = s.query || strings.Contains(e.Path, "?")
	s.headers.add(e.Headers)
	s.responseHeaders.add(e.ResponseHeaders)
	s.responseTrailers.add(e.ResponseTrailers)
}

// isAddress is false for a peer that the log has hashed, masked or named.
func isAddress(peer string) bool {
	if strings.Count(peer, ":") == 1 || strings.Contains(peer, "]:") {
		peer = peer[:strings.LastIndexByte(peer, ':')]
	}
	_, err := netip.ParseAddr(strings.Trim(peer, "[]"))
	return err == nil
}

func countIf(lines *int64, told bool) {
	if told {
		*lines++
	}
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
		if !n.all[f.Name] && len(n.all) < maxSeenNames && len(f.Name) <= maxSeenNameLength {
			n.all[strings.Clone(f.Name)] = true
		}
	}
}

// supply has what is counted only if at least this many lines tell it.
func (s *seen) supply(lines int64) policy.Supply {
	return policy.Supply{
		Variables: map[string]bool{
			"request.method": s.method >= lines, "request.host": s.host >= lines, "request.path": s.path >= lines, "request.query": s.query,
			"request.cookies": s.headers.all["cookie"], "client.ip": s.peer >= lines, "client.principal": s.principal,
			"jwt": s.claims, "response.code": s.status >= lines, "duration": s.duration,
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
