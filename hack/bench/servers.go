package main

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"os"
	"os/exec"
	"time"

	"headgate.dev/headgate/hack/bench/load"
	"headgate.dev/headgate/test/rig"
)

// A server is a runner that takes requests.
type server struct {
	instance
	load     load.Load
	want     load.Verdict
	requests int // since the first pass
}

// fill sends each of the row's keys once, and returns the server with the same request ready for its rounds.
func fill(ctx context.Context, running instance, work row, api load.API) (*server, error) {
	s := &server{instance: running, want: load.Allowed, load: load.Load{
		Addr: running.addr, API: api, Keys: work.keys, InFlight: work.inFlight, Connections: work.connections, Beat: work.beat, AccessLog: work.logged,
	}}
	result, err := quickly(s.load).Fill(ctx)
	if work.denied { // a peer that was running already may refuse even the first
		s.want = load.Denied
		result.Count[load.Allowed] += result.Count[load.Denied]
	}
	if err == nil {
		err = checkVerdicts(result, load.Allowed)
	}
	if err != nil {
		return nil, fmt.Errorf("the first pass: %w", err)
	}
	if work.newKeys {
		s.load.Keys = math.MaxInt32
	}
	return s, nil
}

// quickly returns the load for a pass that is not timed.
func quickly(l load.Load) load.Load {
	l.InFlight, l.Connections, l.Beat = 64, connections, 0
	return l
}

func (s *server) running() instance { return s.instance }

func (s *server) run(ctx context.Context, duration time.Duration) (tally, error) {
	result, err := s.load.Sustain(ctx, duration)
	if err == nil {
		err = checkVerdicts(result, s.want)
	}
	if err != nil {
		return tally{}, err
	}
	s.requests += len(result.Latencies)
	return tally{Decisions: len(result.Latencies), p50: result.Percentile(50), p99: result.Percentile(99)}, nil
}

func (*server) audit(context.Context) error { return nil }

func checkVerdicts(result load.Result, want load.Verdict) error {
	if right := result.Count[want]; right == 0 || right != len(result.Latencies) {
		return fmt.Errorf("wrong verdicts: %d allowed, %d denied, %d miscounted and %d failed",
			result.Count[load.Allowed], result.Count[load.Denied], result.Count[load.Miscounted], result.Count[load.Failed])
	}
	return nil
}

// startStore runs one Valkey process.
func startStore(ctx context.Context, r *rig.Rig, cpu cores, asCluster bool) (*rig.Valkey, error) {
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

// startSelf runs this program again, as one of its subcommands.
func startSelf(ctx context.Context, r *rig.Rig, cpu cores, subcommand string, args ...string) (instance, error) {
	self, err := os.Executable()
	if err != nil {
		return instance{}, err
	}
	addr, err := rig.FreeAddr()
	if err != nil {
		return instance{}, err
	}
	return listening(ctx, r, subcommand, cpu.command(append([]string{self, subcommand, addr.String()}, args...)...), addr)
}

// listening runs a server that is ready once it accepts connections.
func listening(ctx context.Context, r *rig.Rig, name string, cmd *exec.Cmd, addr netip.AddrPort) (instance, error) {
	process, err := r.Start(ctx, name, cmd, rig.Accepts(addr))
	if err != nil {
		return instance{}, err
	}
	return instance{addr: addr, pids: []int{process.PID()}}, nil
}
