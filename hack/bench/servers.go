package main

import (
	"context"
	_ "embed"
	"net/netip"
	"os"
	"os/exec"

	"headgate.dev/headgate/hack/bench/load"
	"headgate.dev/headgate/test/rig"
)

//go:embed limits/headgate.yaml
var headgateLimits []byte

// A server is one contender.
type server struct {
	name string
	// api returns the request for a row, or false if the server cannot do that work.
	api func(row) (load.API, bool)
	// start runs the server on the servers' core, until the rig closes.
	start       starter
	alwaysAllow bool
}

type starter func(context.Context, *rig.Rig, row) (instance, error)

// An instance is a running server.
type instance struct {
	addr netip.AddrPort
	// pids are the processes whose CPU time counts: the server, and its store if it has one.
	pids []int
}

func extAuthz(r row) (load.API, bool) {
	if r.throughEnvoy {
		return load.Browser(), true
	}
	return load.ExtAuthz(r.policy, r.rawHeaders), true
}

func headgateServer(binary string, cpu core) server {
	return server{name: "Headgate", api: extAuthz, start: func(ctx context.Context, r *rig.Rig, work row) (instance, error) {
		policies, err := r.WriteFile("headgate.yaml", headgateLimits)
		if err != nil {
			return instance{}, err
		}
		serve := cpu.command(binary, "serve", "--policies", policies)
		var pids []int
		if work.shared {
			store, err := startStore(ctx, r, cpu, work.cluster)
			if err != nil {
				return instance{}, err
			}
			// A pause of the machine must not count as a failure of the store.
			serve.Args, pids = append(serve.Args, "--store", store.URL, "--store-timeout", "5s"), append(pids, store.PID())
		}
		headgate, err := r.StartHeadgate(ctx, serve)
		if err != nil {
			return instance{}, err
		}
		return instance{headgate.GRPC, append(pids, headgate.PID())}, nil
	}}
}

// startStore runs one Valkey process on the servers' core.
func startStore(ctx context.Context, r *rig.Rig, cpu core, asCluster bool) (*rig.Valkey, error) {
	options := rig.ValkeyOptions{Wrapper: cpu.command().Args}
	if !asCluster {
		return r.StartValkey(ctx, options)
	}
	cluster, err := r.StartValkeyCluster(ctx, 1, options)
	if err != nil {
		return nil, err
	}
	return cluster.Shards[0], nil
}

// stockServer is the yardstick in every row. It is this program, started again.
func stockServer(cpu core) server {
	return server{name: "stock grpc-go", api: extAuthz, alwaysAllow: true, start: func(ctx context.Context, r *rig.Rig, _ row) (instance, error) {
		self, err := os.Executable()
		if err != nil {
			return instance{}, err
		}
		addr, err := rig.FreeAddr()
		if err != nil {
			return instance{}, err
		}
		return listening(ctx, r, "stock", cpu.command(self, stockCommand, addr.String()), addr)
	}}
}

// listening runs a server that is ready once it accepts connections.
func listening(ctx context.Context, r *rig.Rig, name string, cmd *exec.Cmd, addr netip.AddrPort) (instance, error) {
	process, err := r.Start(ctx, name, cmd, rig.Accepts(addr))
	if err != nil {
		return instance{}, err
	}
	return instance{addr, []int{process.PID()}}, nil
}

// behindEnvoy puts an Envoy that needs no backend in front of a server, and returns its address.
func behindEnvoy(ctx context.Context, r *rig.Rig, server netip.AddrPort, policy string) (netip.AddrPort, error) {
	envoy, err := r.StartEnvoy(ctx, rig.EnvoyOptions{
		Backend:   server, // never reached
		Headgates: []netip.AddrPort{server},
		Edits: []rig.Edit{
			rig.FailClosed(), rig.Route(policy),
			rig.Remove(rig.RoutesPath + "/0/route"),
			rig.Set(rig.RoutesPath+"/0/direct_response", rig.Object{"status": 200}),
		},
	})
	if err != nil {
		return netip.AddrPort{}, err
	}
	return envoy.Addr, nil
}
