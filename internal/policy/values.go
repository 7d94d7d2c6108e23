package policy

import (
	"iter"
	"slices"
	"strings"
)

// A header, a query parameter or a cookie may be sent more than once. The look-ups
// here return all its values, in a slice that is valid until the next look-up.

func (c *Check) headerValues(name string, whole stringSet) []string {
	if name == "host" { // Envoy files this one under :authority
		c.values = append(c.values[:0], c.cleanHost())
		return c.values
	}
	return c.splitValues(c.Headers, name, whole)
}

// splitValues splits what Envoy has joined. It leaves a line that is in whole as
// it is, so that a policy can list a value with a bare comma.
func (c *Check) splitValues(headers []Field, name string, whole stringSet) []string {
	c.values = c.values[:0]
	for i := range headers {
		header := &headers[i]
		if header.Name != name {
			continue
		}
		if strings.IndexByte(header.Value, ',') < 0 || whole.has(header.Value) {
			c.addValue(header.Value)
			continue
		}
		for value := range splitJoined(header.Value) {
			c.addValue(value)
		}
	}
	return c.values
}

func byName(a, b Field) int { return strings.Compare(a.Name, b.Name) }

func (c *Check) addValue(value string) {
	if n := len(c.values); n == 0 || c.values[n-1] != value {
		c.values = append(c.values, value)
	}
}

// parsed is a request's parameters or cookies. They are parsed and sorted
// once, so that many look-ups in a long list stay cheap.
type parsed struct {
	fields []Field
	done   bool
}

func (p *parsed) finish() []Field {
	slices.SortStableFunc(p.fields, byName)
	p.done = true
	return p.fields
}

func (c *Check) parameters() []Field {
	if c.query.done {
		return c.query.fields
	}
	_, query := splitTarget(c.Path)
	for parameter := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(parameter, "="); name != "" {
			c.query.fields = append(c.query.fields, Field{c.decode(name, ' '), c.decode(value, ' ')})
		}
	}
	return c.query.finish()
}

func (c *Check) cookies() []Field {
	if c.jar.done {
		return c.jar.fields
	}
	for i := range c.Headers {
		if c.Headers[i].Name != "cookie" {
			continue
		}
		for line := range splitJoined(c.Headers[i].Value) {
			for cookie := range strings.SplitSeq(line, ";") {
				if name, value, ok := strings.Cut(cookie, "="); ok {
					c.jar.fields = append(c.jar.fields, Field{strings.TrimSpace(name), unquote(strings.TrimSpace(value))})
				}
			}
		}
	}
	return c.jar.finish()
}

func unquote(value string) string {
	if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
		return value[1 : len(value)-1]
	}
	return value
}

// splitJoined splits at each comma that no space follows, which is how Envoy joins a repeated header.
func splitJoined(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := 0
		for i := range len(text) {
			if text[i] == ',' && (i+1 == len(text) || text[i+1] != ' ') {
				if !yield(text[start:i]) {
					return
				}
				start = i + 1
			}
		}
		yield(text[start:])
	}
}

// only returns the one value of a look-up, "" if it has none, and false if it has different ones.
func only(values []string) (string, bool) {
	if len(values) == 1 {
		return values[0], true
	}
	return "", len(values) == 0
}

type stringSet map[string]struct{}

func (s stringSet) has(text string) bool {
	_, ok := s[text]
	return ok
}
