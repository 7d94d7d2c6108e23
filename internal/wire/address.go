package wire

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// An Address is an IP address or a DNS name, with a port.
type Address struct {
	Host string
	Port uint16
}

// ParseAddress reads HOST:PORT.
func ParseAddress(text string) (Address, error) {
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		return Address{}, errors.New("want HOST:PORT")
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return Address{}, errors.New("the port must be from 1 to 65535")
	}
	address := Address{Host: strings.ToLower(host), Port: uint16(port)}
	if !address.IsIP() && validation.IsDNS1123Subdomain(strings.TrimSuffix(address.Host, ".")) != nil {
		return Address{}, errors.New("the host must be an IP address or a DNS name")
	}
	return address, nil
}

// IsIP reports whether Envoy can use the address without DNS.
func (a Address) IsIP() bool {
	ip, err := netip.ParseAddr(a.Host)
	return err == nil && ip.Zone() == ""
}

func (a Address) String() string {
	return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port)))
}

// A Cluster is a group of servers, under Envoy's name for it.
type Cluster struct {
	Name    string
	Members []Address
}

// NeedsDNS reports whether any member is given by name.
func (c Cluster) NeedsDNS() bool {
	return slices.ContainsFunc(c.Members, func(member Address) bool { return !member.IsIP() })
}
