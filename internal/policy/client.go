package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headgate.dev/headgate/api/v1alpha1"
)

// client is who sent a request, as far as a set of trusted proxies tells.
type client struct {
	trusted *netipx.IPSet
	known   bool // ip has been worked out
	ip      netip.Addr
	// isProxy says that a trusted proxy gave no readable address, and ip is its own.
	// Those requests count together, but do not get what is granted to the proxy.
	isProxy bool
}

// trust says whose X-Forwarded-For entries count from now on.
func (c *Check) trust(proxies *netipx.IPSet) {
	if c.client.trusted != proxies {
		c.client = client{trusted: proxies}
	}
}

// findClient starts at the peer, and steps left in X-Forwarded-For while the address is a trusted proxy.
func (c *Check) findClient() *client {
	found := &c.client
	if found.known {
		return found
	}
	found.known, found.ip = true, parseAddress(c.Peer)
	if found.trusted == nil {
		return found
	}
	for hop := range c.hops {
		if !found.trusted.Contains(found.ip) {
			break
		}
		ip := parseAddress(hop)
		if found.isProxy = !ip.IsValid(); found.isProxy {
			break
		}
		found.ip = ip
	}
	return found
}

// hops yields the entries of X-Forwarded-For that are not empty, the last one first.
func (c *Check) hops(yield func(string) bool) {
	for _, header := range slices.Backward(c.Headers) {
		for list := header.Value; header.Name == "x-forwarded-for" && list != ""; {
			comma := strings.LastIndexByte(list, ',')
			if hop := strings.TrimSpace(list[comma+1:]); hop != "" && !yield(hop) {
				return
			}
			list = list[:max(comma, 0)]
		}
	}
}

// parseAddress reads an IP address with or without a port. It returns the zero Addr if there is none.
func parseAddress(text string) netip.Addr {
	if inner, ok := strings.CutPrefix(text, "["); ok {
		text, _, _ = strings.Cut(inner, "]")
	} else if host, port, ok := strings.Cut(text, ":"); ok && !strings.Contains(port, ":") {
		text = host
	}
	text, _, _ = strings.Cut(text, "%")
	if text == "" {
		return netip.Addr{}
	}
	ip, _ := netip.ParseAddr(text)
	return ip.Unmap()
}

var errNotAddress = errors.New("must be an IP address or a CIDR range, such as 10.0.0.0/8")

// parseRange reads an address or a CIDR range. Bits beyond the prefix are ignored.
func parseRange(text string) (netip.Prefix, error) {
	text = strings.TrimSpace(text)
	if ip, err := netip.ParseAddr(text); err == nil {
		text = fmt.Sprintf("%s/%d", text, ip.BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, errNotAddress
	}
	const mappedBits = 128 - 32
	if prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
	}
	return prefix.Masked(), nil
}

// ParseAddresses reads a list of IP addresses and CIDR ranges.
func ParseAddresses(list []string) (*netipx.IPSet, error) {
	c := &compiler{}
	set := c.addresses(field.NewPath(""), list)
	if len(c.faults) > 0 {
		return nil, errors.New(c.faults[0].ErrorBody())
	}
	return set, nil
}

func (c *compiler) addresses(at *field.Path, list []string) *netipx.IPSet {
	if !c.fits(at, len(list), v1alpha1.MaxListItems) {
		return nil
	}
	var builder netipx.IPSetBuilder
	for i, text := range list {
		if prefix, err := parseRange(text); err != nil {
			c.invalid(at.Index(i), text, "%v", err)
		} else {
			builder.AddPrefix(prefix)
		}
	}
	set, _ := builder.IPSet() // it fails only for a prefix that is not valid
	return set
}
