package policy

import (
	"iter"
	"strings"
)

// A header, a query parameter or a cookie may be sent more than once. The look-ups
// here return all its values, in a slice that is valid until the next look-up.

// headerValues splits what Envoy has joined. It leaves a line that is in whole as
// it is, so that a policy can list a value with a bare comma.
func (c *Check) headerValues(name string, whole stringSet) []string {
	c.values = c.values[:0]
	if name == "host" { // Envoy files this one under :authority
		c.addValue(c.cleanHost())
		return c.values
	}
	for i := range c.Headers {
		header := &c.Headers[i]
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

func (c *Check) queryValues(name string) []string {
	c.values = c.values[:0]
	c.eachParameter(func(n, value string) {
		if n == name {
			c.addValue(c.decode(value, ' '))
		}
	})
	return c.values
}

func (c *Check) cookieValues(name string) []string {
	c.values = c.values[:0]
	c.eachCookie(func(n, value string) {
		if n == name {
			c.addValue(value)
		}
	})
	return c.values
}

func (c *Check) addValue(value string) {
	if n := len(c.values); n == 0 || c.values[n-1] != value {
		c.values = append(c.values, value)
	}
}

// eachParameter visits the query's parameters, with their names decoded and their values not.
func (c *Check) eachParameter(visit func(name, value string)) {
	_, query := splitTarget(c.Path)
	for parameter := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(parameter, "="); name != "" {
			visit(c.decode(name, ' '), value)
		}
	}
}

func (c *Check) eachCookie(visit func(name, value string)) {
	for i := range c.Headers {
		if c.Headers[i].Name != "cookie" {
			continue
		}
		for line := range splitJoined(c.Headers[i].Value) {
			for cookie := range strings.SplitSeq(line, ";") {
				if name, value, ok := strings.Cut(cookie, "="); ok {
					visit(strings.TrimSpace(name), unquote(strings.TrimSpace(value)))
				}
			}
		}
	}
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
