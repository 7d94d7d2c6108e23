package accesslog

import "bytes"

// combinedHeaders are the quoted fields that end a line. nginx's stock configuration adds the third.
var combinedHeaders = [...]string{"referer", "user-agent", "x-forwarded-for"}

// parseCombined reads the combined log format, and the common one, which ends at SIZE:
//
//	PEER IDENT USER [TIME] "METHOD PATH PROTOCOL" STATUS SIZE "REFERER" "USER-AGENT"
func (p *parser) parseCombined(line []byte, e *Entry) (err error) {
	peer, rest := cutWord(line)
	if !looksLikeAddress(peer) || !bytes.HasPrefix(rest, []byte("- ")) { // nobody runs identd
		return errFormat
	}
	_, rest, _ = bytes.Cut(rest, []byte(" ["))
	stamp, rest, ok := bytes.Cut(rest, []byte("] "))
	if !ok {
		return errFields
	}
	if e.Start, err = p.parseTime(stamp); err != nil {
		return err
	}
	request, rest, _ := cutQuoted(rest)
	code, rest := cutWord(rest)
	size, rest := cutWord(rest)
	status, ok := count(code)
	if !ok || len(size) == 0 || !p.setCombinedHeaders(rest) {
		return errFields
	}
	e.Status, e.Peer = int(status), p.keep(peer)
	return p.setRequest(request, e)
}

func (p *parser) setCombinedHeaders(text []byte) (ok bool) {
	for _, name := range combinedHeaders {
		if !bytes.HasPrefix(text, []byte(`"`)) {
			break
		}
		var value []byte
		if value, text, ok = cutQuoted(text); !ok {
			return false
		}
		p.addHeader(name, value)
	}
	return true
}

// looksLikeAddress tells a line's first field from a prefix.
func looksLikeAddress(word []byte) bool {
	for _, b := range word {
		if lower := b | 0x20; b != '.' && (b < '0' || b > ':') && (lower < 'a' || lower > 'f') {
			return false
		}
	}
	return len(word) > 1
}

// cutQuoted reads a quoted field, in which a backslash escapes a quote. The value keeps its escapes.
func cutQuoted(text []byte) (value, rest []byte, ok bool) {
	for i := 1; i < len(text) && text[0] == '"'; i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			_, rest = cutWord(text[i:])
			return text[1:i], rest, true
		}
	}
	return nil, nil, false
}
