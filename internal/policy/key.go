package policy

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/limiters"
)

// key is one entry of `by`.
type key struct {
	// identity is the same for entries that mean the same, however they are spelt.
	identity string
	position int // in `by`, as it was written
	// public says that its values are no secrets, and may be shown to an operator.
	public  bool
	network func(netip.Addr) netip.Addr // of a clientIP
	// read returns the request's value, "" if it has none, and false if it cannot be told.
	read func(c *Check, counts *Counts) (value string, ok bool)
}

func (c *compiler) keys(at *field.Path, specs []v1alpha1.Key) (keys []key) {
	if !c.fits(at, len(specs), v1alpha1.MaxKeys) {
		return nil
	}
	for i := range specs {
		spec := &specs[i]
		k := c.key(at.Index(i), spec)
		k.position, k.public = i, spec.Header == "" && spec.Query == "" && spec.Cookie == "" && spec.CEL == ""
		keys = append(keys, k)
	}
	// So that reordering them keeps usage.
	slices.SortFunc(keys, func(a, b key) int { return cmp.Compare(a.identity, b.identity) })
	return keys
}

func (c *compiler) key(at *field.Path, spec *v1alpha1.Key) key {
	c.exactlyOne(at,
		choice{"header", spec.Header != ""},
		choice{"query", spec.Query != ""},
		choice{"cookie", spec.Cookie != ""},
		choice{"pathSegment", spec.PathSegment != nil},
		choice{"clientIP", spec.ClientIP != nil},
		choice{"principal", spec.Principal != nil},
		choice{"jwtClaim", spec.JWTClaim != ""},
		choice{"cel", spec.CEL != ""})
	switch {
	case spec.Header != "":
		name := c.requestHeader(at.Child("header"), spec.Header)
		return key{identity: "header:" + name, read: func(c *Check, _ *Counts) (string, bool) { return only(c.readHeader(name, nil)) }}
	case spec.Query != "":
		name := strings.TrimSuffix(strings.TrimPrefix(spec.Query, "?"), "=") // as it is copied from a URL
		return key{identity: "query:" + spec.Query, read: func(c *Check, _ *Counts) (string, bool) { return only(c.valuesFrom(fromQuery, name)) }}
	case spec.Cookie != "":
		return c.cookieKey(at.Child("cookie"), spec.Cookie)
	case spec.PathSegment != nil:
		n := int(optional(c, at.Child("pathSegment"), spec.PathSegment, 1, 1, math.MaxInt32))
		return key{identity: fmt.Sprint("pathSegment:", n), read: func(c *Check, _ *Counts) (string, bool) {
			path := c.cleanPath().text
			c.spend(len(path)/bytesPerStep + min(n, len(path)))
			return segment(path, n), true
		}}
	case spec.ClientIP != nil:
		return c.clientIPKey(at.Child("clientIP"), spec.ClientIP)
	case spec.Principal != nil:
		return key{identity: "principal", read: func(c *Check, _ *Counts) (string, bool) { return c.Principal, true }}
	case spec.JWTClaim != "":
		return c.claimKey(at.Child("jwtClaim"), spec.JWTClaim)
	default:
		return c.expressionKey(at.Child("cel"), spec.CEL)
	}
}

const notInCookieNames = "=;, \t\r\n"

func (c *compiler) cookieKey(at *field.Path, name string) key {
	if strings.ContainsAny(name, notInCookieNames) {
		meant, _, _ := strings.Cut(strings.TrimSpace(name), "=")
		c.invalid(at, name, "a cookie's name has no spaces, commas, semicolons or equals signs%s",
			didYouMean(meant, meant != "" && !strings.ContainsAny(meant, notInCookieNames)))
	}
	return key{identity: "cookie:" + name, read: func(c *Check, _ *Counts) (string, bool) { return only(c.valuesFrom(fromCookies, name)) }}
}

func (c *compiler) clientIPKey(at *field.Path, spec *v1alpha1.ClientIPKey) key {
	v4 := int(optional(c, at.Child("ipv4Prefix"), spec.IPv4Prefix, 32, 0, 32))
	v6 := int(optional(c, at.Child("ipv6Prefix"), spec.IPv6Prefix, 64, 0, 128))
	network := networkOf(v4, v6)
	return key{identity: fmt.Sprintf("clientIP:%d,%d", v4, v6), network: network, read: func(c *Check, _ *Counts) (string, bool) {
		start := len(c.text)
		c.text = network(c.findClient().ip).AppendTo(c.text)
		return c.keep(start), true
	}}
}

// networkOf returns the first address of the network that counts as one client. No address gives none.
func networkOf(v4, v6 int) func(netip.Addr) netip.Addr {
	return func(ip netip.Addr) netip.Addr {
		bits := v6
		if ip.Is4() {
			bits = v4
		}
		network, _ := ip.Prefix(bits) // the bits are in range
		return network.Addr()
	}
}

func (c *compiler) expressionKey(at *field.Path, source string) key {
	return key{identity: "cel:" + strings.TrimSpace(source), read: c.expression(at, source, keyResult).key}
}

// sharedPartition counts the requests whose key is missing or cannot be told, and all those of a limit with no key.
var sharedPartition = limiters.HashID(nil)

// partition returns the partition of the request's key, whether a part is missing, and
// whether one cannot be told: it was sent with different values, or its expression failed.
func (c *Check) partition(by []key, counts *Counts) (id limiters.ID, missing, unclear bool) {
	for i := range by {
		value, ok := by[i].read(c, counts)
		missing, unclear = missing || ok && value == "", unclear || !ok
		c.spend(len(value) / bytesPerStep)
		c.tuple.add(value)
		c.trace.keyPart(&by[i], value, ok)
	}
	if missing || unclear || len(by) == 0 {
		c.tuple.discard()
		return sharedPartition, missing, unclear
	}
	return c.tuple.finish(), false, false
}

// tuple hashes a key's parts. It remembers the last key, as a request's limits often share one.
type tuple struct {
	parts, last []byte
	lastID      limiters.ID
}

// add puts the part's length first, so different tuples never read the same.
func (t *tuple) add(part string) {
	t.parts = append(binary.AppendUvarint(t.parts, uint64(len(part))), part...)
}

func (t *tuple) finish() limiters.ID {
	if !bytes.Equal(t.parts, t.last) {
		t.lastID = limiters.HashID(t.parts)
		t.parts, t.last = t.last, t.parts
	}
	t.discard()
	return t.lastID
}

func (t *tuple) discard() { t.parts = t.parts[:0] }

func (t *tuple) reset() { t.parts, t.last = emptied(t.parts), emptied(t.last) }
