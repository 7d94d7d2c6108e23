package main

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"headgate.dev/headgate/hack/bench/load"
	"headgate.dev/headgate/limiters"
	"headgate.dev/headgate/test/rig"
)

// settling is ample for the log entries and final costs that are on their way when a run ends.
const settling = 300 * time.Millisecond

const collections = "go_gc_duration_seconds_count"

// A headgate is a server whose counts can be checked. Each row has its own, so that none inherits another's heap.
type headgate struct {
	*server
	process *rig.Headgate
	work    row
	check   load.Check
}

func headgateContender(name, binary string, m machine) contender {
	return contender{
		name: name, role: ours,
		takes: func(work row) bool { return work.spec != "" },
		enter: func(ctx context.Context, r *rig.Rig, work row) (runner, error) {
			h := &headgate{work: work}
			return h, h.enter(ctx, r, m, binary)
		},
	}
}

func (h *headgate) enter(ctx context.Context, r *rig.Rig, m machine, binary string) error {
	script, err := h.work.script()
	if err != nil {
		return err
	}
	running, err := h.start(ctx, r, m, binary, script.file)
	if err != nil {
		return err
	}
	atStart, err := h.metric(collections)
	if err != nil {
		return err
	}
	first, later := load.ExtAuthz(script.first, h.work.first), load.ExtAuthz(script.check, nil)
	if h.work.envoy != nil {
		first, later = load.Browser(), load.Browser()
	}
	if h.server, err = fill(ctx, running, h.work, first); err != nil {
		return err
	}
	h.load.API, h.check = later, script.check
	return h.wearIn(ctx, atStart)
}

func (h *headgate) start(ctx context.Context, r *rig.Rig, m machine, binary string, policies []byte) (running instance, err error) {
	dir, err := os.MkdirTemp(r.Dir, "policies-") // the server watches its folder, where no log should grow
	if err != nil {
		return running, err
	}
	if err := os.WriteFile(filepath.Join(dir, "policies.yaml"), policies, 0o600); err != nil {
		return running, err
	}
	serve := m.forServers(h.work.cores).command(binary, "serve", "--policies", dir, "--log-level", "warn", "--max-partitions", strconv.Itoa(h.maxPartitions()))
	var others []int
	if h.work.shared {
		store, err := startStore(ctx, r, m.forServers(1), h.work.cluster)
		if err != nil {
			return running, err
		}
		// A pause of the machine must not count as a failure of the store.
		serve.Args, others = append(serve.Args, "--store", store.URL, "--store-timeout", "5s"), []int{store.PID()}
	}
	if h.process, err = r.StartHeadgate(ctx, serve); err != nil {
		return running, err
	}
	running = instance{addr: h.process.GRPC, pprof: h.process.Admin, pids: append([]int{h.process.PID()}, others...)}
	if h.work.envoy == nil {
		return running, nil
	}
	return behindEnvoy(ctx, r, running, h.work.envoy)
}

// wearIn sends checks that name no policy until garbage has been collected. Before that each
// allocation touches a new page, which triples the cost in a row that has few keys or is slow.
func (h *headgate) wearIn(ctx context.Context, collectionsAtStart float64) error {
	const step, maxSteps = 100 * time.Millisecond, 20
	unlimited := quickly(load.Load{Addr: h.process.GRPC, API: load.ExtAuthz(load.Check{}, nil), Keys: 1})
	for range maxSteps {
		if now, err := h.metric(collections); err != nil || now > collectionsAtStart {
			return err
		}
		if _, err := unlimited.Sustain(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// maxPartitions is the default, unless the row wants to reach the cap or would by accident.
func (h *headgate) maxPartitions() int {
	counters := h.work.keys
	if h.work.crowded {
		counters *= h.work.policies
	}
	if h.work.capped {
		return counters
	}
	return max(limiters.DefaultMaxPartitions, 2*counters)
}

// behindEnvoy puts an Envoy that needs no backend in front of a server. It shares the load's core.
func behindEnvoy(ctx context.Context, r *rig.Rig, running instance, edit rig.Edit) (instance, error) {
	envoy, err := r.StartEnvoy(ctx, rig.EnvoyOptions{
		Backend:   running.addr, // never reached
		Headgates: []netip.AddrPort{running.addr},
		Edits: []rig.Edit{
			rig.Route(policyName(0)),
			rig.Remove(rig.RoutesPath + "/0/route"),
			rig.Set(rig.RoutesPath+"/0/direct_response", rig.Object{"status": 200}),
			edit,
		},
	})
	if err != nil {
		return instance{}, err
	}
	running.addr, running.pids = envoy.Addr, append(running.pids, envoy.PID())
	return running, nil
}

func (h *headgate) audit(ctx context.Context) error {
	if h.work.counted != "" {
		count, err := h.metric(h.work.counted)
		if err != nil {
			return err
		}
		if count < float64(h.requests)/2 {
			return fmt.Errorf("%s is %.0f after %d requests", h.work.counted, count, h.requests)
		}
	}
	if h.work.last == nil {
		return nil
	}
	time.Sleep(settling)
	last := quickly(h.load)
	last.Addr, last.API, last.AccessLog = h.process.GRPC, load.ExtAuthz(h.check, h.work.last), false
	result, err := last.Fill(ctx)
	if err == nil {
		err = checkVerdicts(result, load.Allowed)
	}
	if err != nil {
		return fmt.Errorf("the last pass: %w", err)
	}
	return nil
}

func (h *headgate) metric(series string) (float64, error) {
	all, err := h.process.Scrape()
	value, found := all[series]
	if err == nil && !found {
		return 0, fmt.Errorf("the metrics have no %s", series)
	}
	return value, err
}
