package policy

import (
	"net/netip"
	"slices"
	"strings"
)

// facet is a part of a request that a match compares with a list of terms. It is
// looked up in the list, so that the list's length costs nothing.
type facet struct {
	kind facetKind
	name string // of a header or a claim
}

type facetKind uint8

const (
	byMethod facetKind = iota
	byHost             // a wildcard's term is its suffix, with the dot
	byPath
	byPathPrefix
	byPrincipal
	byClaim
	byHeader     // its first value alone, which is enough where all must match
	byHeaderName // of any header that was sent
	byNetwork    // a term is from appendBits
)

// anyTerm reports whether test holds for any of the request's terms. Of the prefixes and
// suffixes, it tries only those with one of these lengths, which are in ascending order.
func (f facet) anyTerm(c *Check, lengths []int, test func(term string) bool) bool {
	try := func(term string) bool {
		return len(term) <= lengths[len(lengths)-1] && c.spend(lookUpSteps+len(term)/bytesPerStep) && test(term)
	}
	switch f.kind {
	case byMethod:
		return try(c.cleanMethod())
	case byHost:
		host := c.cleanHost()
		return try(host) || c.anyLength(lengths, len(host)-1, func(n int) bool { return host[len(host)-n] == '.' && try(host[len(host)-n:]) })
	case byPath:
		return try(c.cleanPath().text)
	case byPathPrefix:
		path := c.cleanPath().text
		return c.anyLength(lengths, len(path), func(n int) bool { return (n == 1 || n == len(path) || path[n] == '/') && try(path[:n]) })
	case byPrincipal:
		return try(c.Principal)
	case byClaim:
		return slices.ContainsFunc(c.findCaller().claims.Values(f.name), try)
	case byHeader:
		values := c.readHeader(f.name, nil)
		// A list may have the line whole, with its commas.
		return len(values) > 0 && (try(values[0]) || try(c.Header(f.name)))
	case byHeaderName:
		return try("host") || slices.ContainsFunc(c.Headers, func(header Field) bool { return try(header.Name) })
	default:
		ip := c.findClient().ip
		start := len(c.text)
		c.text = appendBits(c.text, netip.PrefixFrom(ip, min(ip.BitLen(), lengths[len(lengths)-1]-1)))
		bits := c.keep(start)
		c.text = c.text[:start] // no test keeps a term, or writes there
		return c.anyLength(lengths, len(bits), func(n int) bool { return try(bits[:n]) })
	}
}

func (c *Check) anyLength(lengths []int, most int, test func(n int) bool) bool {
	end, _ := slices.BinarySearch(lengths, most+1)
	return c.spend(end) && slices.ContainsFunc(lengths[:end], func(n int) bool { return n > 0 && test(n) })
}

func (c *Check) cleanMethod() string {
	c.spend(len(c.Method))
	return strings.ToUpper(c.Method)
}

// appendBits writes a network as its family and a byte for each bit, so that it begins with each network that holds it.
func appendBits(dst []byte, network netip.Prefix) []byte {
	address, size := network.Addr().As16(), network.Addr().BitLen()
	dst = append(dst, byte(size))
	for i := range network.Bits() {
		bit := 128 - size + i
		dst = append(dst, address[bit/8]>>(7-bit%8)&1)
	}
	return dst
}

// listing is terms of which a request must have one.
type listing struct {
	facet facet
	terms stringSet
}

func (l listing) condition() condition {
	lengths := lengthsOf(l.terms)
	return func(c *Check) bool { return l.facet.anyTerm(c, lengths, l.terms.has) }
}

func lengthsOf[V any](terms map[string]V) (lengths []int) {
	for term := range terms {
		if i, found := slices.BinarySearch(lengths, len(term)); !found {
			lengths = slices.Insert(lengths, i, len(term))
		}
	}
	return lengths
}
