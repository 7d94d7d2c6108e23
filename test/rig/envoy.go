package rig

import (
	"context"
	"fmt"
	"net/netip"
	"os/exec"
	"slices"
)

// EnvoyBootstrap is the path of what `headgate wire envoy` prints, from the top of the clone.
const EnvoyBootstrap = "config/envoy/envoy.yaml"

// EnvoyOptions says how an Envoy differs from config/envoy/envoy.yaml.
type EnvoyOptions struct {
	// Listen is the address for clients; by default a free one.
	Listen netip.AddrPort
	// Backend is where requests that pass go.
	Backend netip.AddrPort
	// Headgates holds the gRPC address of each replica.
	Headgates []netip.AddrPort
	// Edits are applied in order.
	Edits []Edit
}

// Envoy is a running Envoy with one worker.
type Envoy struct {
	*Process
	Addr netip.AddrPort
}

// StartEnvoy runs config/envoy/envoy.yaml, which is what `headgate wire envoy` prints.
func (r *Rig) StartEnvoy(ctx context.Context, options EnvoyOptions) (*Envoy, error) {
	config, err := ReadFile(EnvoyBootstrap)
	if err != nil {
		return nil, err
	}
	if !options.Listen.IsValid() {
		if options.Listen, err = FreeAddr(); err != nil {
			return nil, err
		}
	}
	if config, err = slices.Concat(addresses(options), slices.Concat(options.Edits...)).Apply(config); err != nil {
		return nil, fmt.Errorf("editing %s: %w", EnvoyBootstrap, err)
	}
	return r.RunEnvoy(ctx, config, options.Listen)
}

// RunEnvoy runs the envoy on PATH with any bootstrap, and waits until listen accepts connections.
func (r *Rig) RunEnvoy(ctx context.Context, bootstrap []byte, listen netip.AddrPort) (*Envoy, error) {
	binary, err := exec.LookPath("envoy")
	if err != nil {
		return nil, fmt.Errorf("%w; make's targets install it into .tools/bin and put that on PATH", err)
	}
	cmd := exec.Command(binary, "--concurrency", "1", "--disable-hot-restart", "--log-level", "error",
		"--file-flush-interval-msec", "100", "--config-yaml", string(bootstrap))
	process, err := r.Start(ctx, "envoy", cmd, Accepts(listen))
	if err != nil {
		return nil, err
	}
	return &Envoy{Process: process, Addr: listen}, nil
}

func addresses(options EnvoyOptions) Edit {
	const members = "/load_assignment/endpoints/0/lb_endpoints"
	return slices.Concat(
		Set(ListenerPath+"/address", SocketAddress(options.Listen)),
		Set(BackendClusterPath+members, Endpoints(options.Backend)),
		Set(ChecksClusterPath+members, Endpoints(options.Headgates...)),
		Set(LogsClusterPath+members, Endpoints(options.Headgates...)),
	)
}

// Endpoints returns the members of a cluster.
func Endpoints(addrs ...netip.AddrPort) []Object {
	list := make([]Object, len(addrs))
	for i, addr := range addrs {
		list[i] = Object{"endpoint": Object{"address": SocketAddress(addr)}}
	}
	return list
}

// SocketAddress returns an address in Envoy's form.
func SocketAddress(addr netip.AddrPort) Object {
	return Object{"socket_address": Object{"address": addr.Addr().String(), "port_value": addr.Port()}}
}
