package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"headgate.dev/headgate/hack/bench/load"
	"headgate.dev/headgate/test/rig"
)

var (
	//go:embed limits/limitador.yaml
	limitadorLimits []byte
	//go:embed limits/ratelimit
	ratelimitLimits embed.FS
)

// A peer is another project's server, which the user supplies.
type peer struct {
	name, flag string
	api        func(row) load.API
	// severalLimits is set if one descriptor can be held to more than one limit.
	severalLimits bool
	// setups are the ways to run its binary, each at the best settings known.
	setups []setup
}

type setup struct {
	name            string
	shared, cluster bool
	configure       func(*rig.Rig, *exec.Cmd, ports) error
}

// ports are loopback addresses for a peer, whose own defaults are every interface, and its store's.
type ports struct{ grpc, http, gossip, store netip.AddrPort }

var peers = []peer{
	{
		name: "Limitador", flag: "limitador",
		api: rateLimitService, severalLimits: true,
		setups: []setup{
			{configure: limitador("memory", "--cache", "2000000")},
			{shared: true, configure: limitador("redis")},
			{name: ", cached", shared: true, configure: limitador("redis_cached", "--max-cached", "2000000")},
		},
	},
	{
		name: "envoyproxy/ratelimit", flag: "ratelimit",
		api: rateLimitService,
		setups: []setup{
			{shared: true, configure: ratelimit("REDIS_TYPE=single")},
			// It pipelines only on a cluster.
			{name: ", pipelined", shared: true, cluster: true, configure: ratelimit("REDIS_TYPE=cluster", "REDIS_PIPELINE_WINDOW=2ms")},
		},
	},
	{
		name: "Gubernator", flag: "gubernator",
		api:    func(r row) load.API { return load.Gubernator(r.domain, r.perDay) },
		setups: []setup{{configure: configureGubernator}},
	},
}

func rateLimitService(r row) load.API { return load.RateLimitService(r.domain) }

func limitador(storage ...string) func(*rig.Rig, *exec.Cmd, ports) error {
	return func(r *rig.Rig, cmd *exec.Cmd, at ports) error {
		limits, err := r.WriteFile("limitador.yaml", limitadorLimits)
		cmd.Args = slices.Concat(cmd.Args, []string{
			"--rls-ip", at.grpc.Addr().String(), "--rls-port", fmt.Sprint(at.grpc.Port()),
			"--http-ip", at.http.Addr().String(), "--http-port", fmt.Sprint(at.http.Port()),
			"--rate-limit-headers", "DRAFT_VERSION_03", limits,
		}, storage)
		if at.store.IsValid() {
			cmd.Args = append(cmd.Args, "redis://"+at.store.String())
		}
		return err
	}
}

func ratelimit(settings ...string) func(*rig.Rig, *exec.Cmd, ports) error {
	return func(r *rig.Rig, cmd *exec.Cmd, at ports) error {
		root, err := os.MkdirTemp(r.Dir, "ratelimit-")
		if err != nil {
			return err
		}
		listen := func(prefix string, addr netip.AddrPort) []string {
			return []string{prefix + "HOST=" + addr.Addr().String(), fmt.Sprint(prefix, "PORT=", addr.Port())}
		}
		cmd.Env = slices.Concat(cmd.Environ(), settings, listen("", at.http), listen("GRPC_", at.grpc), listen("DEBUG_", at.gossip), []string{
			"RUNTIME_ROOT=" + root, "RUNTIME_SUBDIRECTORY=limits", "RUNTIME_APPDIRECTORY=ratelimit", "RUNTIME_WATCH_ROOT=false",
			"REDIS_SOCKET_TYPE=tcp", "REDIS_URL=" + at.store.String(), "REDIS_POOL_SIZE=1",
			"DISABLE_STATS=true", "USE_STATSD=false", "LOG_LEVEL=error", "GOGC=400",
			"LOCAL_CACHE_SIZE_IN_BYTES=33554432", "LIMIT_RESPONSE_HEADERS_ENABLED=true",
		})
		return os.CopyFS(root, ratelimitLimits)
	}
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
	return p.name + ": its binary, or a running one as `IP:PORT,PID[,PID]`, with its store's process id too"
}

// contenders reads a flag's value: a binary, or the address and processes of a running peer.
func (p peer) contenders(where string, cpu cores) (list []contender, err error) {
	address, pids, _ := strings.Cut(where, ",")
	if addr, err := netip.ParseAddrPort(address); err == nil {
		running, err := attach(addr, pids, cpu)
		start := func(context.Context, *rig.Rig) (instance, error) { return running, nil }
		return []contender{p.contender("", len(running.pids) > 1, start)}, err
	}
	binary, err := exec.LookPath(where)
	for _, s := range p.setups {
		start := func(ctx context.Context, r *rig.Rig) (instance, error) { return s.launch(ctx, r, cpu, binary) }
		list = append(list, p.contender(s.name, s.shared, start))
	}
	return list, err
}

// contender keeps the peer to the rows with a store, or to those without.
func (p peer) contender(setup string, shared bool, start func(context.Context, *rig.Rig) (instance, error)) contender {
	return contender{
		name: p.name + setup, role: rival,
		takes: func(work row) bool {
			return work.domain != "" && work.shared == shared && (p.severalLimits || work.perDay > 0)
		},
		enter: func(ctx context.Context, r *rig.Rig, work row) (runner, error) {
			running, err := start(ctx, r)
			if err != nil {
				return nil, err
			}
			return fill(ctx, running, work, p.api(work))
		},
	}
}

func attach(addr netip.AddrPort, pids string, cpu cores) (instance, error) {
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

func (s setup) launch(ctx context.Context, r *rig.Rig, cpu cores, binary string) (instance, error) {
	addrs, err := rig.FreeAddrs(3)
	if err != nil {
		return instance{}, err
	}
	at, cmd := ports{grpc: addrs[0], http: addrs[1], gossip: addrs[2]}, cpu.command(binary)
	var storePIDs []int
	if s.shared {
		store, err := startStore(ctx, r, cpu, s.cluster)
		if err != nil {
			return instance{}, err
		}
		at.store, storePIDs = store.Addr, []int{store.PID()}
	}
	if err := s.configure(r, cmd, at); err != nil {
		return instance{}, err
	}
	running, err := listening(ctx, r, "peer", cmd, at.grpc)
	running.pids = append(running.pids, storePIDs...)
	return running, err
}
