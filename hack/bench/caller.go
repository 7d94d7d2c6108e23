package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/pprof"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"headgate.dev/headgate/test/rig"
)

// callerCommand, as the first argument, turns this program into the caller of one library.
// With a process to itself, none pays for another's heap or background work.
const callerCommand = "call-library"

const (
	// batch is the calls between two looks at the clock.
	batch = 1 << 12
	// drawsPerKey makes the order long enough to reach nearly every key before it repeats.
	drawsPerKey = 4
)

func (l library) contender(m machine) contender {
	return contender{
		name: l.name, role: l.role,
		takes: func(work row) bool { return slices.ContainsFunc(work.libraries, l.is) },
		enter: func(ctx context.Context, r *rig.Rig, work row) (runner, error) {
			running, err := startSelf(ctx, r, m.forServers(work.cores), callerCommand, l.name, strconv.Itoa(work.keys))
			if l.role == ours {
				running.pprof = running.addr
			}
			return remoteCaller{running}, err
		},
	}
}

func (l library) is(other library) bool { return l.name == other.name }

// A remoteCaller is the runner for a process that runs serveCaller.
type remoteCaller struct{ instance }

func (c remoteCaller) running() instance         { return c.instance }
func (remoteCaller) audit(context.Context) error { return nil }

func (c remoteCaller) run(ctx context.Context, duration time.Duration) (done tally, err error) {
	const longest = 8 * time.Second // rig.Get waits for ten
	reply, err := rig.Page(c.addr, "/run?for="+min(duration, longest).String())
	if err := errors.Join(err, ctx.Err()); err != nil {
		return done, err
	}
	return done, json.Unmarshal([]byte(reply), &done)
}

// serveCaller shows a library each key, and then calls it for as long as each request says.
func serveCaller(addr, name, keys string) error {
	at := slices.IndexFunc(allLibraries, library{name: name}.is)
	count, err := strconv.Atoi(keys)
	if at < 0 || err != nil || count < 1 {
		return fmt.Errorf("%s needs a library and a number of keys", callerCommand)
	}
	c, err := newCaller(allLibraries[at], count)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/run", func(w http.ResponseWriter, r *http.Request) {
		duration, errDuration := time.ParseDuration(r.FormValue("for"))
		done, err := c.run(duration)
		if err := errors.Join(errDuration, err); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(done) // the reader notices
	})
	return http.ListenAndServe(addr, mux)
}

var errRefused = errors.New("wrong verdict: a permit was refused")

// A caller gives every library the same keys, made beforehand, in the same random order.
type caller struct {
	take    take
	batches [][]string
	next    atomic.Int64
}

func newCaller(l library, count int) (*caller, error) {
	take, err := l.open()
	if err != nil {
		return nil, err
	}
	keys := numbered(count, func(i int) string { return fmt.Sprintf("ak_live_%010d", i) })
	if !takeAll(take, keys) {
		return nil, errRefused
	}
	random := rand.New(rand.NewPCG(1, 2))
	draws := numbered((count*drawsPerKey/batch+1)*batch, func(int) string { return keys[random.IntN(count)] })
	runtime.GC()
	return &caller{take: take, batches: slices.Collect(slices.Chunk(draws, batch))}, nil
}

func takeAll(take take, keys []string) bool {
	for _, key := range keys {
		if !take(key) {
			return false
		}
	}
	return true
}

// run calls from as many goroutines as the process has cores.
func (c *caller) run(duration time.Duration) (tally, error) {
	var before, after runtime.MemStats
	var group sync.WaitGroup
	var refused atomic.Bool
	first, end := c.next.Load(), time.Now().Add(duration)
	runtime.ReadMemStats(&before)
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() {
			for more := true; more; more = time.Until(end) > 0 {
				if !takeAll(c.take, c.batches[int(c.next.Add(1))%len(c.batches)]) {
					refused.Store(true)
				}
			}
		})
	}
	group.Wait()
	runtime.ReadMemStats(&after)
	if refused.Load() {
		return tally{}, errRefused
	}
	return tally{Decisions: int(c.next.Load()-first) * batch, Allocations: int(after.Mallocs - before.Mallocs)}, nil
}
