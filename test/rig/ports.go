package rig

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync/atomic"
)

// Ports come from below the kernel's ephemeral range. One from within it could go to an outgoing
// connection before the program that was promised it has started.
const firstPort, portCount = 20000, 12000

var (
	portOffset = rand.Uint32N(portCount) // keeps rigs in different processes apart
	portsTried atomic.Uint32
)

// Loopback returns 127.0.0.1 with the given port.
func Loopback(port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
}

// FreeAddr returns a loopback address on which nothing listens, a different one on each call.
func FreeAddr() (netip.AddrPort, error) {
	for range portCount {
		addr := Loopback(uint16(firstPort + (portOffset+portsTried.Add(1))%portCount))
		if IsFree(addr) {
			return addr, nil
		}
	}
	return netip.AddrPort{}, errors.New("found no free port on loopback")
}

// FreeAddrs returns n such addresses.
func FreeAddrs(n int) (addrs []netip.AddrPort, err error) {
	addrs = make([]netip.AddrPort, n)
	for i := range addrs {
		if addrs[i], err = FreeAddr(); err != nil {
			return nil, err
		}
	}
	return addrs, nil
}

// IsFree reports whether a program could listen on addr.
func IsFree(addr netip.AddrPort) bool {
	listener, err := net.Listen("tcp", addr.String())
	return err == nil && listener.Close() == nil
}
