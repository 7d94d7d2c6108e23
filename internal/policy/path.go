package policy

import (
	"bytes"
	"strings"
)

// cleanedPath is a path as it is compared, so that no other spelling escapes a limit.
type cleanedPath struct {
	text string
	// climbed says that it held "..". A backend might resolve that differently, so such a path earns no exemption.
	climbed bool
}

func (c *Check) cleanPath() *cleanedPath {
	if c.path.text != "" {
		return &c.path
	}
	path, _ := splitTarget(c.Path)
	if isClean(path) {
		c.path.text = path
		return &c.path
	}
	decoded := c.decode(path, '+')
	start := len(c.text)
	c.text = appendResolved(c.text, decoded)
	c.path = cleanedPath{text: c.keep(start), climbed: strings.Contains(decoded, "..")}
	return &c.path
}

// normalizePath cleans a path from a policy as a request's would be.
func normalizePath(path string) string {
	c := Check{Request: Request{Path: path}}
	return c.cleanPath().text
}

func splitTarget(target string) (path, query string) {
	target, _, _ = strings.Cut(target, "#")
	path, query, _ = strings.Cut(target, "?")
	return path, query
}

// isClean reports whether cleaning would surely leave the path as it is.
func isClean(path string) bool {
	if path == "" || path[0] != '/' || path[len(path)-1] == '/' {
		return path == "/"
	}
	for i := 1; i < len(path); i++ {
		b, before := path[i], path[i-1]
		if b == '%' || b == '/' && before == '/' || b == '.' && (before == '/' || before == '.') {
			return false
		}
	}
	return true
}

// appendResolved is path.Clean of an absolute path, without its allocation.
func appendResolved(dst []byte, path string) []byte {
	root := len(dst)
	for segment := range strings.SplitSeq(path, "/") {
		switch segment {
		case "", ".":
		case "..":
			dst = dst[:root+max(bytes.LastIndexByte(dst[root:], '/'), 0)]
		default:
			dst = append(append(dst, '/'), segment...)
		}
	}
	if len(dst) == root {
		return append(dst, '/')
	}
	return dst
}

// decode undoes percent-encoding, and reads '+' as plus. A broken escape stays as it
// is: refusing it, as net/url does, would leave a request that the backend may accept unlimited.
func (c *Check) decode(text string, plus byte) string {
	if strings.IndexByte(text, '%') < 0 && (plus == '+' || strings.IndexByte(text, '+') < 0) {
		return text
	}
	start := len(c.text)
	for i := 0; i < len(text); i++ {
		b := text[i]
		if b == '+' {
			b = plus
		} else if b == '%' && i+2 < len(text) && unhex(text[i+1])|unhex(text[i+2]) < 16 {
			b = unhex(text[i+1])<<4 | unhex(text[i+2])
			i += 2
		}
		c.text = append(c.text, b)
	}
	return c.keep(start)
}

// unhex returns a digit's value, or 16 if b is none.
func unhex(b byte) byte {
	switch lower := b | 0x20; {
	case '0' <= b && b <= '9':
		return b - '0'
	case 'a' <= lower && lower <= 'f':
		return lower - 'a' + 10
	}
	return 16
}

// segment returns the nth segment of a clean path, from 1, or "".
func segment(path string, n int) string {
	for segment := range strings.SplitSeq(path[1:], "/") {
		if n--; n == 0 {
			return segment
		}
	}
	return ""
}

// cleanHost returns the host in lower case, without its port and final dot.
func (c *Check) cleanHost() string {
	if c.host != "" {
		return c.host
	}
	// The name ends at its first colon. Envoy forwards "example.com:1:1", and a backend may serve it.
	host, _, _ := strings.Cut(c.Host, ":")
	if strings.HasPrefix(host, "[") {
		host = c.Host[:strings.IndexByte(c.Host, ']')+1]
	}
	start := len(c.text)
	for _, b := range []byte(strings.TrimRight(host, ".")) {
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		c.text = append(c.text, b)
	}
	c.host = c.keep(start)
	return c.host
}

// normalizeHost cleans a host from a policy as a request's would be.
func normalizeHost(host string) string {
	c := Check{Request: Request{Host: host}}
	return c.cleanHost()
}
