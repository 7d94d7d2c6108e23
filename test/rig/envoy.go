package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os/exec"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"
)

const envoyBootstrap = "config/envoy/envoy.yaml"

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

// StartEnvoy runs the envoy on PATH, and waits until it accepts connections.
func (r *Rig) StartEnvoy(ctx context.Context, options EnvoyOptions) (*Envoy, error) {
	binary, err := exec.LookPath("envoy")
	if err != nil {
		return nil, fmt.Errorf("%w; make's targets install it into .tools/bin and put that on PATH", err)
	}
	if !options.Listen.IsValid() {
		if options.Listen, err = FreeAddr(); err != nil {
			return nil, err
		}
	}
	config, err := envoyConfig(options)
	if err != nil {
		return nil, fmt.Errorf("editing %s: %w", envoyBootstrap, err)
	}
	cmd := exec.Command(binary, "--concurrency", "1", "--disable-hot-restart", "--log-level", "error", "--config-yaml", string(config))
	process, err := r.Start(ctx, "envoy", cmd, Accepts(options.Listen))
	if err != nil {
		return nil, err
	}
	return &Envoy{Process: process, Addr: options.Listen}, nil
}

func envoyConfig(options EnvoyOptions) ([]byte, error) {
	config, err := ReadFile(envoyBootstrap)
	if err != nil {
		return nil, err
	}
	if config, err = yaml.YAMLToJSON(config); err != nil {
		return nil, err
	}
	operations, err := json.Marshal(slices.Concat(addresses(options), slices.Concat(options.Edits...)))
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.DecodePatch(operations)
	if err != nil {
		return nil, err
	}
	return patch.Apply(config)
}

func addresses(options EnvoyOptions) Edit {
	const members = "/load_assignment/endpoints/0/lb_endpoints"
	return slices.Concat(
		Set(ListenerPath+"/address", socketAddress(options.Listen)),
		Set(BackendClusterPath+members, endpoints(options.Backend)),
		Set(ChecksClusterPath+members, endpoints(options.Headgates...)),
		Set(LogsClusterPath+members, endpoints(options.Headgates...)),
	)
}

func endpoints(addrs ...netip.AddrPort) []Object {
	list := make([]Object, len(addrs))
	for i, addr := range addrs {
		list[i] = Object{"endpoint": Object{"address": socketAddress(addr)}}
	}
	return list
}

func socketAddress(addr netip.AddrPort) Object {
	return Object{"socket_address": Object{"address": addr.Addr().String(), "port_value": addr.Port()}}
}
