package accesslog

import (
	"bytes"
	"time"
)

var (
	afterTime     = []byte(`] "`)
	afterQuoted   = []byte(`" `)
	betweenQuoted = []byte(`" "`)
)

// parseEnvoy reads Envoy's default format, and Istio's, which adds the fields in parentheses:
//
//	[START_TIME] "METHOD PATH PROTOCOL" CODE FLAGS (DETAILS TERMINATION "FAILURE") RECEIVED SENT DURATION SERVICE_TIME
//	"X-FORWARDED-FOR" "USER-AGENT" "X-REQUEST-ID" "AUTHORITY" "UPSTREAM_HOST" (CLUSTER UPSTREAM_LOCAL LOCAL REMOTE SNI ROUTE)
func (p *parser) parseEnvoy(line []byte, e *Entry) (err error) {
	stamp, rest, ok := bytes.Cut(line[1:], afterTime)
	if !ok || len(stamp) == 0 || stamp[0] > '9' || bytes.IndexByte(stamp, ']') >= 0 {
		return errFormat
	}
	if e.Start, err = p.parseTime(stamp); err != nil {
		return err
	}
	request, rest, ok := cutRequest(rest)
	if !ok {
		return errFields
	}
	rest, istio, ok := cutOutcome(rest, e)
	if !ok || !p.setEnvoyHeaders(rest, istio, e) {
		return errFields
	}
	return p.setRequest(request, e)
}

// cutRequest looks for the closing quote after the path, which may hold quotes but no space.
func cutRequest(text []byte) (request, rest []byte, ok bool) {
	_, rest = cutWord(text)
	_, rest = cutWord(rest)
	_, rest, ok = bytes.Cut(rest, afterQuoted)
	if !ok {
		return nil, nil, false
	}
	return text[:len(text)-len(rest)-len(afterQuoted)], rest, true
}

// cutOutcome reads from CODE to SERVICE_TIME.
func cutOutcome(text []byte, e *Entry) (rest []byte, istio, ok bool) {
	var words [6][]byte
	rest = text
	for i := range words {
		words[i], rest = cutWord(rest)
	}
	if istio = bytes.HasPrefix(words[4], []byte(`"`)); istio {
		_, rest, _ = bytes.Cut(text, afterQuoted)
		for i := 2; i < len(words); i++ {
			words[i], rest = cutWord(rest)
		}
	}
	status, hasStatus := count(words[0])
	milliseconds, hasDuration := count(words[4])
	e.Status, e.Duration = int(status), time.Duration(milliseconds)*time.Millisecond
	return rest, istio, hasStatus && hasDuration
}

// setEnvoyHeaders reads from X-FORWARDED-FOR on. Envoy escapes nothing, so the user agent is what the other fields leave.
func (p *parser) setEnvoyHeaders(text []byte, istio bool, e *Entry) bool {
	end := bytes.LastIndexByte(text, '"')
	if end < 1 || text[0] != '"' {
		return false
	}
	forwardedFor, rest, _ := bytes.Cut(text[1:end], betweenQuoted)
	rest, _, _ = cutLastQuoted(rest)
	rest, host, _ := cutLastQuoted(rest)
	userAgent, requestID, ok := cutLastQuoted(rest)
	p.addHeader("x-forwarded-for", forwardedFor)
	p.addHeader("user-agent", userAgent)
	p.addHeader("x-request-id", requestID)
	if e.Host = p.keep(host); !istio {
		return ok
	}
	var peer []byte
	_, rest = cutWord(text[end:])
	for range 4 {
		peer, rest = cutWord(rest)
	}
	e.Peer = p.keep(peer)
	return ok && len(rest) > 0
}

func cutLastQuoted(text []byte) (rest, last []byte, ok bool) {
	opening := bytes.LastIndexByte(text, '"') + 1
	if !bytes.HasSuffix(text[:opening], betweenQuoted) { // the value has a quote in it
		if opening = bytes.LastIndex(text, betweenQuoted) + len(betweenQuoted); opening < len(betweenQuoted) {
			return nil, nil, false
		}
	}
	return text[:opening-len(betweenQuoted)], text[opening:], true
}
