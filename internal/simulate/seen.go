package simulate

import (
	"net/netip"
	"slices"
	"strings"

	"headgate.dev/headgate/internal/accesslog"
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
