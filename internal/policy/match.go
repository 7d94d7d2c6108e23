package policy

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headgate.dev/headgate/api/v1alpha1"
)

// purpose is what a match decides. Where a request is unclear, it gets the
// reading that limits it more: a limit applies, and an override or exemption does not.
type purpose uint8

const (
	forLimit purpose = iota
	forOverride
	forExemption
)

// match is a `when`, or an entry of `exempt`.
type match struct {
	purpose    purpose
	conditions []condition
	fields     []string // of each condition
	expression *expression
}

type condition func(c *Check) bool

func (m *match) holds(c *Check, counts *Counts) bool {
	mismatch := m.mismatch(c, counts)
	c.trace.matched(mismatch)
	return mismatch == ""
}

// mismatch returns the first field that does not hold, or "".
func (m *match) mismatch(c *Check, counts *Counts) string {
	for i, holds := range m.conditions {
		if !holds(c) {
			return m.fields[i]
		}
	}
	if m.expression != nil && !m.expression.holds(c, m.purpose, counts) {
		return "cel"
	}
	return ""
}

func (m *match) add(field string, conditions ...condition) {
	for _, holds := range conditions {
		m.conditions, m.fields = append(m.conditions, holds), append(m.fields, field)
	}
}

func (c *compiler) match(at *field.Path, spec *v1alpha1.Match, p purpose) *match {
	m := &match{purpose: p, expression: c.expression(at.Child("cel"), spec.CEL, conditionResult)}
	list := func(name string, items []string, compile func(*field.Path, []string, purpose) condition) {
		if items != nil {
			m.add(name, compile(at.Child(name), c.items(at.Child(name), items), p))
		}
	}
	list("methods", spec.Methods, c.methods)
	list("hosts", spec.Hosts, c.hosts)
	list("paths", spec.Paths, c.paths)
	list("pathPrefixes", spec.PathPrefixes, c.pathPrefixes)
	list("hasHeaders", spec.HasHeaders, c.hasHeaders)
	list("missingHeaders", spec.MissingHeaders, c.missingHeaders)
	list("clientIPs", spec.ClientIPs, c.clientIPs)
	list("principals", spec.Principals, c.principals)
	if spec.Headers != nil {
		m.add("headers", c.headers(at.Child("headers"), spec.Headers, p)...)
	}
	if spec.Claims != nil {
		m.add("claims", c.claims(at.Child("claims"), spec.Claims, p)...)
	}
	if spec.PathRegex != "" {
		m.add("pathRegex", c.pathRegex(at.Child("pathRegex"), spec.PathRegex, p))
	}
	if len(m.conditions) == 0 && spec.CEL == "" && spec.Headers == nil && spec.Claims == nil {
		c.add(field.Required(at, "a match needs at least one field, as an empty one would hold for every request"))
	}
	return m
}

// items checks the length of a match's list.
func (c *compiler) items(at *field.Path, items []string) []string {
	if len(items) == 0 {
		c.add(field.Required(at, "an empty list would match nothing"))
	}
	if !c.fits(at, len(items), v1alpha1.MaxListItems) {
		return nil
	}
	return items
}

// setOf checks each item with clean, which returns it as it is compared.
func setOf(at *field.Path, items []string, clean func(*field.Path, string) string) stringSet {
	set := make(stringSet, len(items))
	for i, item := range items {
		set[clean(at.Index(i), item)] = struct{}{}
	}
	return set
}

func (c *compiler) methods(at *field.Path, items []string, _ purpose) condition {
	methods := slices.Collect(maps.Keys(setOf(at, items, func(at *field.Path, method string) string {
		if !httpguts.ValidHeaderFieldName(method) || method == "*" { // both are tokens
			c.invalid(at, method, "must be one HTTP method, such as GET")
		}
		return strings.ToUpper(method)
	})))
	return func(c *Check) bool {
		return slices.ContainsFunc(methods, func(method string) bool { return strings.EqualFold(method, c.Method) })
	}
}

var hostPattern = regexp.MustCompile(`^((\*\.)?[\w-]+(\.[\w-]+)*\.?|\[[[:xdigit:]:.]+\])(:\d+)?$`)

func (c *compiler) hosts(at *field.Path, items []string, _ purpose) condition {
	// A wildcard is kept as its suffix, with the dot.
	hosts := setOf(at, items, func(at *field.Path, host string) string {
		if !hostPattern.MatchString(host) {
			c.invalid(at, host, "must be a host such as example.com or *.example.com, in ASCII and without a scheme or path")
		}
		return strings.TrimPrefix(normalizeHost(host), "*")
	})
	return func(c *Check) bool {
		host := c.cleanHost()
		for i := 1; i < len(host); i++ {
			if host[i] == '.' && hosts.has(host[i:]) {
				return true
			}
		}
		return hosts.has(host)
	}
}

func (c *compiler) path(at *field.Path, path string) string {
	switch {
	case !strings.HasPrefix(path, "/"):
		c.invalid(at, path, "must begin with /")
	case strings.ContainsAny(path, "?#"):
		c.invalid(at, path, "a path is compared without its query; match on that with cel")
	case strings.HasSuffix(path, "*"):
		c.invalid(at, path, "* is not a wildcard here; use pathPrefixes without it, pathRegex, or %%2A for a real asterisk")
	}
	return normalizePath(path)
}

func (p purpose) onPath(holds func(path string) bool) condition {
	return func(c *Check) bool {
		path := c.cleanPath()
		return (p != forExemption || !path.climbed) && holds(path.text)
	}
}

func (c *compiler) paths(at *field.Path, items []string, p purpose) condition {
	return p.onPath(setOf(at, items, c.path).has)
}

func (c *compiler) pathPrefixes(at *field.Path, items []string, p purpose) condition {
	prefixes, longest := setOf(at, items, c.path), 0
	for prefix := range prefixes {
		longest = max(longest, len(prefix))
	}
	everything := prefixes.has("/")
	return p.onPath(func(path string) bool {
		for end := 2; end <= min(len(path), longest); end++ {
			if (end == len(path) || path[end] == '/') && prefixes.has(path[:end]) {
				return true
			}
		}
		return everything
	})
}

func (c *compiler) pathRegex(at *field.Path, source string, p purpose) condition {
	// It is parsed alone first, as a source such as "a)|(b" would otherwise undo the anchors.
	if !c.short(at, source, v1alpha1.MaxRegexLength) || !c.affordsRegex(at, source) {
		return nil
	}
	// With s, an encoded newline does not slip past ".*".
	whole, err := regexp.Compile(`^(?s:` + source + `)$`)
	if err != nil {
		c.invalid(at, source, "%v", err)
		return nil
	}
	return p.onPath(whole.MatchString)
}

// accepts applies a test to a repeated header: for a limit any value will do, and otherwise all must.
func (p purpose) accepts(values []string, test func(string) bool) bool {
	for _, value := range values {
		if test(value) == (p == forLimit) {
			return p == forLimit
		}
	}
	return len(values) > 0 && p != forLimit
}

func (c *compiler) headers(at *field.Path, spec map[string][]string, p purpose) (conditions []condition) {
	for _, spelt := range c.items(at, slices.Sorted(maps.Keys(spec))) {
		at := at.Key(spelt)
		name := c.headerName(at, spelt)
		wanted := setOf(at, c.items(at, spec[spelt]), func(_ *field.Path, value string) string {
			if name == "host" {
				return normalizeHost(value)
			}
			return strings.Trim(value, " \t")
		})
		conditions = append(conditions, func(c *Check) bool { return p.accepts(c.headerValues(name, wanted), wanted.has) })
	}
	return conditions
}

// An empty header counts as absent. Otherwise it would escape both a limit for those
// who lack the header and one that is keyed by it.

func (c *compiler) hasHeaders(at *field.Path, items []string, p purpose) condition {
	return c.anyHeader(at, items, func(values []string) bool {
		return p.accepts(values, func(value string) bool { return value != "" })
	})
}

func (c *compiler) missingHeaders(at *field.Path, items []string, p purpose) condition {
	return c.anyHeader(at, items, func(values []string) bool {
		return len(values) == 0 || p.accepts(values, func(value string) bool { return value == "" })
	})
}

func (c *compiler) anyHeader(at *field.Path, items []string, test func(values []string) bool) condition {
	names := slices.Collect(maps.Keys(setOf(at, items, c.headerName)))
	return func(c *Check) bool {
		return slices.ContainsFunc(names, func(name string) bool { return test(c.headerValues(name, nil)) })
	}
}

func (c *compiler) clientIPs(at *field.Path, items []string, p purpose) condition {
	addresses := c.addresses(at, items)
	return func(c *Check) bool {
		client := c.findClient()
		return (p == forLimit || !client.isProxy) && addresses.Contains(client.ip)
	}
}

func (c *compiler) principals(at *field.Path, items []string, _ purpose) condition {
	principals := setOf(at, items, func(at *field.Path, principal string) string {
		if principal == "" {
			c.add(field.Required(at, "an empty principal would match every peer without a certificate"))
		}
		return principal
	})
	return func(c *Check) bool { return principals.has(c.Principal) }
}
