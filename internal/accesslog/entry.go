// Package accesslog reads requests from access logs: Envoy's and Istio's text formats,
// JSON lines, and the combined log format. Each line is recognised by itself.
package accesslog

import (
	"slices"
	"strings"
	"time"
)

// maxDuration bounds the renewals that one request's leases need.
const maxDuration = 366 * 24 * time.Hour

// Field is a header or a trailer. Its name is in lower case.
type Field struct{ Name, Value string }

// Entry is one request. What the log does not tell is left at its zero value.
type Entry struct {
	Start    time.Time
	Duration time.Duration
	// Status is 0 if there was no response.
	Status int
	Method string
	Host   string
	// Path has the query too.
	Path string
	// Peer is the address at the other end of the connection, perhaps with a port.
	Peer      string
	Principal string
	// Claims is the payload of a token that the proxy verified, as JSON.
	Claims string

	Headers, ResponseHeaders, ResponseTrailers []Field
}

// Size is about how many bytes the entry points to.
func (e *Entry) Size() int {
	const fieldSize = 32
	size := len(e.Method) + len(e.Host) + len(e.Path) + len(e.Peer) + len(e.Principal) + len(e.Claims)
	for _, fields := range [...][]Field{e.Headers, e.ResponseHeaders, e.ResponseTrailers} {
		for _, f := range fields {
			size += fieldSize + len(f.Name) + len(f.Value)
		}
	}
	return size
}

// inferPeer is for a line with no peer. An Envoy at the edge appends its peer to X-Forwarded-For.
func (e *Entry) inferPeer() {
	for _, f := range slices.Backward(e.Headers) {
		if e.Peer == "" && f.Name == "x-forwarded-for" {
			e.Peer = strings.TrimSpace(f.Value[strings.LastIndexByte(f.Value, ',')+1:])
		}
	}
}

const (
	textBlock  = 64 << 10
	fieldBlock = 2 << 10
)

// arena gives entries memory of their own, at one allocation for hundreds of lines.
// It never reuses any, so an entry stays valid for as long as it is held.
type arena struct {
	text   strings.Builder
	fields []Field
}

// keep copies a value. A dash is how logs say that there is none.
func (a *arena) keep(value []byte) string {
	if isAbsent(value) {
		return ""
	}
	if a.text.Cap()-a.text.Len() < len(value) {
		a.text.Reset()
		a.text.Grow(max(textBlock, len(value)))
	}
	start := a.text.Len()
	a.text.Write(value)
	return a.text.String()[start:]
}

func (a *arena) keepFields(fields []Field) []Field {
	if len(fields) == 0 {
		return nil
	}
	if cap(a.fields)-len(a.fields) < len(fields) {
		a.fields = make([]Field, 0, max(fieldBlock, len(fields)))
	}
	start := len(a.fields)
	a.fields = append(a.fields, fields...)
	return a.fields[start:len(a.fields):len(a.fields)]
}

func isAbsent(value []byte) bool { return len(value) == 0 || len(value) == 1 && value[0] == '-' }
