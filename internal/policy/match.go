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
	listings   []listing // for its index to pick from
}

type condition func(c *Check) bool

// clause is a condition, and the terms without which it cannot hold, if it has such.
type clause struct {
	holds   condition
	listing listing
}

func listed(kind facetKind, terms stringSet) clause {
	l := listing{facet{kind: kind}, terms}
	return clause{l.condition(), l}
}

// mismatch returns the first field that does not hold, or "".
func (m *match) mismatch(c *Check, counts *Counts) string {
	if m == nil {
		return ""
	}
	for i, holds := range m.conditions {
		if !c.spend(lookUpSteps) || !holds(c) {
			return m.fields[i]
		}
	}
	if m.expression != nil && !m.expression.holds(c, m.purpose, counts) {
		return "cel"
	}
	return ""
}

func (m *match) add(field string, clauses ...clause) {
	for _, clause := range clauses {
		m.conditions, m.fields = append(m.conditions, clause.holds), append(m.fields, field)
		if m.purpose != forLimit && len(clause.listing.terms) > 0 {
			m.listings = append(m.listings, clause.listing)
		}
	}
}

func (c *compiler) match(at *field.Path, spec *v1alpha1.Match, p purpose) *match {
	m := &match{purpose: p, expression: c.expression(at.Child("cel"), spec.CEL, conditionResult)}
	list := func(name string, items []string, compile func(*field.Path, []string, purpose) clause) {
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
	if !c.fits(at, len(items), v1alpha1.MaxListItems) || !c.affordsItems(at, len(items)) {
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

func (c *compiler) methods(at *field.Path, items []string, _ purpose) clause {
	methods := stringSet{}
	for i, item := range items {
		if !httpguts.ValidHeaderFieldName(item) || item == "*" { // both are tokens
			c.invalid(at.Index(i), item, "must be one HTTP method, such as GET%s", methodsHint(item))
		}
		for method := range strings.SplitSeq(strings.ToUpper(item), "|") { // as a regex would list them
			methods[method] = struct{}{}
		}
	}
	return listed(byMethod, methods)
}

var hostPattern = regexp.MustCompile(`^((\*\.)?[\w-]+(\.[\w-]+)*\.?|\[[[:xdigit:]:.]+\])(:\d+)?$`)

func (c *compiler) hosts(at *field.Path, items []string, _ purpose) clause {
	return listed(byHost, setOf(at, items, func(at *field.Path, host string) string {
		if !hostPattern.MatchString(host) {
			c.invalid(at, host, "must be a host such as example.com or *.example.com, in ASCII and without a scheme or path%s", hostHint(host))
		}
		return strings.TrimPrefix(normalizeHost(host), "*")
	}))
}

func (c *compiler) path(at *field.Path, path string) string {
	switch {
	case !strings.HasPrefix(path, "/"):
		c.invalid(at, path, "must begin with /%s", pathHint(path))
	case strings.ContainsAny(path, "?#"):
		c.invalid(at, path, "a path is compared without its query, which cel can match on%s", pathHint(path))
	case strings.HasSuffix(path, "*"):
		c.invalid(at, path, "* is not a wildcard here; use pathPrefixes without it, pathRegex, or %%2A for a real asterisk")
	}
	return normalizePath(path)
}

func (p purpose) onPath(holds condition) condition {
	if p != forExemption {
		return holds
	}
	return func(c *Check) bool { return !c.cleanPath().climbed && holds(c) }
}

func (c *compiler) paths(at *field.Path, items []string, p purpose) clause {
	paths := listed(byPath, setOf(at, items, c.path))
	return clause{p.onPath(paths.holds), paths.listing}
}

func (c *compiler) pathPrefixes(at *field.Path, items []string, p purpose) clause {
	prefixes := listed(byPathPrefix, setOf(at, items, c.path))
	return clause{p.onPath(prefixes.holds), prefixes.listing}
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

func (c *compiler) headers(at *field.Path, spec map[string][]string, p purpose) (clauses []clause) {
	for _, spelt := range c.items(at, slices.Sorted(maps.Keys(spec))) {
		at := at.Key(spelt)
		name := c.requestHeader(at, spelt)
		wanted := setOf(at, c.items(at, spec[spelt]), func(_ *field.Path, value string) string {
			if name == "host" {
				return normalizeHost(value)
			}
			return strings.Trim(value, " \t")
		})
		holds := func(c *Check) bool { return p.accepts(c.readHeader(name, wanted), wanted.has) }
		clauses = append(clauses, clause{holds, listing{facet{byHeader, name}, wanted}})
	}
	return clauses
}

// An empty header counts as absent. Otherwise it would escape both a limit for those
// who lack the header and one that is keyed by it.

func (c *compiler) hasHeaders(at *field.Path, items []string, p purpose) clause {
	names := listing{facet{kind: byHeaderName}, setOf(at, items, c.requestHeader)}
	list, lengths := slices.Sorted(maps.Keys(names.terms)), lengthsOf(names.terms)
	return clause{func(c *Check) bool {
		has := func(name string) bool {
			return p.accepts(c.readHeader(name, nil), func(value string) bool { return value != "" })
		}
		if len(list) <= fewMatches {
			return slices.ContainsFunc(list, has)
		}
		return names.facet.anyTerm(c, lengths, func(name string) bool { return names.terms.has(name) && has(name) })
	}, names}
}

// missingHeaders stops at the first that is missing, so it tries no more names than the request has.
func (c *compiler) missingHeaders(at *field.Path, items []string, p purpose) clause {
	names := slices.Sorted(maps.Keys(setOf(at, items, c.requestHeader)))
	return clause{holds: func(c *Check) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			values := c.readHeader(name, nil)
			return len(values) == 0 || p.accepts(values, func(value string) bool { return value == "" })
		})
	}}
}

func (c *compiler) clientIPs(at *field.Path, items []string, p purpose) clause {
	addresses, networks := c.addresses(at, items), stringSet{}
	if p != forLimit {
		for _, network := range addresses.Prefixes() {
			networks[string(appendBits(nil, network))] = struct{}{}
		}
	}
	return clause{func(c *Check) bool {
		client := c.findClient()
		return (p == forLimit || !client.isProxy) && addresses.Contains(client.ip)
	}, listing{facet{kind: byNetwork}, networks}}
}

func (c *compiler) principals(at *field.Path, items []string, _ purpose) clause {
	return listed(byPrincipal, setOf(at, items, func(at *field.Path, principal string) string {
		if principal == "" {
			c.add(field.Required(at, "an empty principal would match every peer without a certificate"))
		}
		return principal
	}))
}
