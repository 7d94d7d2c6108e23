package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"strconv"
	"strings"

	"headgate.dev/headgate/hack/bench/load"
	"headgate.dev/headgate/test/rig"
)

//go:embed limits/limitador.yaml
var limitadorLimits []byte

// A peer is another project's server, which the user supplies.
type peer struct {
	name, flag string
	api        func(row) (load.API, bool)
	// configure makes a command for the peer's binary run at its best settings.
	// It is nil if the peer has to be running already.
	configure func(*rig.Rig, *exec.Cmd, ports) error
}

// ports are free loopback addresses for a peer, whose own defaults are every interface.
type ports struct{ grpc, http, gossip netip.AddrPort }

var peers = []peer{
	{
		name: "Limitador", flag: "limitador", configure: configureLimitador,
		api: func(r row) (load.API, bool) { return load.RateLimitService(r.policy), !r.extra },
	},
	{
		name: "envoyproxy/ratelimit", flag: "ratelimit",
		api: func(r row) (load.API, bool) { return load.RateLimitService(r.policy), r.perDay > 0 },
	},
	{
		name: "Gubernator", flag: "gubernator", configure: configureGubernator,
		api: func(r row) (load.API, bool) { return load.Gubernator(r.policy, r.perDay), r.perDay > 0 },
	},
}

func configureLimitador(r *rig.Rig, cmd *exec.Cmd, at ports) error {
	limits, err := r.WriteFile("limitador.yaml", limitadorLimits)
	cmd.Args = append(cmd.Args,
		"--rls-ip", at.grpc.Addr().String(), "--rls-port", fmt.Sprint(at.grpc.Port()),
		"--http-ip", at.http.Addr().String(), "--http-port", fmt.Sprint(at.http.Port()),
		"--rate-limit-headers", "DRAFT_VERSION_03", limits, "memory", "--cache", "2000000")
	return err
}

func configureGubernator(_ *rig.Rig, cmd *exec.Cmd, at ports) error {
	gossip := at.gossip.String()
	cmd.Env = append(cmd.Environ(),
		"GUBER_GRPC_ADDRESS="+at.grpc.String(), "GUBER_ADVERTISE_ADDRESS="+at.grpc.String(), "GUBER_HTTP_ADDRESS="+at.http.String(),
		// It decides nothing until it has found itself as a peer.
		"GUBER_MEMBERLIST_ADDRESS="+gossip, "GUBER_MEMBERLIST_BIND_ADDRESS="+gossip, "GUBER_MEMBERLIST_KNOWN_NODES="+gossip,
		"GUBER_CACHE_SIZE=2000000", "GUBER_LOG_LEVEL=error", "GUBER_TRACING_LEVEL=ERROR",
		"OTEL_TRACES_EXPORTER=none", "OTEL_TRACES_SAMPLER=always_off", "GOGC=400")
	return nil
}

func (p peer) help() string {
	const running = "a running one as `IP:PORT,PID[,PID]`, with its store's process id too"
	if p.configure == nil {
		return p.name + ": " + running
	}
	return p.name + ": its binary, or " + running
}

// starter reads a flag's value: a binary, or the address and processes of a running peer.
func (p peer) starter(where string, cpu core) (starter, error) {
	address, pids, _ := strings.Cut(where, ",")
	if addr, err := netip.ParseAddrPort(address); err == nil {
		running, err := attach(addr, pids, cpu)
		return func(context.Context, *rig.Rig) (instance, error) { return running, nil }, err
	}
	if p.configure == nil {
		return nil, errors.New("it needs a store, so start it yourself and give IP:PORT,PID,PID")
	}
	binary, err := exec.LookPath(where)
	return func(ctx context.Context, r *rig.Rig) (instance, error) { return p.launch(ctx, r, cpu.command(binary)) }, err
}

func attach(addr netip.AddrPort, pids string, cpu core) (instance, error) {
	if !addr.Addr().IsLoopback() {
		return instance{}, fmt.Errorf("%s is not a loopback address", addr)
	}
	running := instance{addr: addr}
	for field := range strings.SplitSeq(pids, ",") {
		pid, err := strconv.Atoi(field)
		if err != nil {
			return instance{}, errors.New("give the process ids after the address, as IP:PORT,PID")
		}
		if err := cpu.checkPinned(pid); err != nil {
			return instance{}, err
		}
		running.pids = append(running.pids, pid)
	}
	return running, nil
}

func (p peer) launch(ctx context.Context, r *rig.Rig, cmd *exec.Cmd) (instance, error) {
	addrs, err := rig.FreeAddrs(3)
	if err != nil {
		return instance{}, err
	}
	if err := p.configure(r, cmd, ports{addrs[0], addrs[1], addrs[2]}); err != nil {
		return instance{}, err
	}
	return listening(ctx, r, p.flag, cmd, addrs[0])
}
