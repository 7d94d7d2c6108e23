package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"headgate.dev/headgate/test/rig"
)

// vitals has what each replica holds, the survivor first.
type vitals []holdings

type holdings struct {
	heapKiB, goroutines, files, series int
	// inUse is the counters, leases and waiters in memory.
	inUse int
}

// rest waits for the system to hold no more than it began with, and returns its last look. With no baseline, it takes one.
func (s *system) rest(ctx context.Context, began vitals, overloaded bool) (now vitals, findings []finding, err error) {
	_, err = poll(ctx, time.Second, func() (bool, error) {
		now = nil
		for _, replica := range s.replicas() {
			held, err := measure(replica)
			if err != nil {
				return false, err
			}
			now = append(now, held)
		}
		findings = judgeRest(began, now, overloaded)
		return !slices.ContainsFunc(findings, finding.fails), nil
	})
	return now, findings, err
}

// keysLeft waits for the store to be as empty as it began.
func (s *system) keysLeft(ctx context.Context) (finding, error) {
	var keys []string
	_, err := poll(ctx, time.Second, func() (done bool, err error) {
		keys, err = s.store.Keys(ctx, "*")
		return len(keys) == 0, err
	})
	return finding{what: "store keys", got: len(keys), note: strings.Join(keys[:min(len(keys), 3)], " ")}, err
}

func measure(replica *rig.Headgate) (holdings, error) {
	heap, err := liveHeap(replica)
	if err != nil {
		return holdings{}, err
	}
	m, err := replica.Scrape()
	return holdings{
		heapKiB: heap >> 10, goroutines: int(m["go_goroutines"]), files: int(m["process_open_fds"]), series: len(m),
		inUse: int(m["headgate_partitions"] + m["headgate_leases"] + m["headgate_waiters"]),
	}, err
}

var heapAlloc = regexp.MustCompile(`# HeapAlloc = (\d+)`)

// liveHeap has the replica collect twice, as it takes that to empty a sync.Pool.
func liveHeap(replica *rig.Headgate) (bytes int, err error) {
	var profile string
	for range 2 {
		if profile, err = rig.Page(replica.Admin, "/debug/pprof/heap?gc=1&debug=1"); err != nil {
			return 0, err
		}
	}
	match := heapAlloc.FindStringSubmatch(profile)
	if match == nil {
		return 0, errors.New("the heap profile has no HeapAlloc")
	}
	return strconv.Atoi(match[1])
}

// peakResident returns the most memory that the replica has had, in MiB.
func peakResident(replica *rig.Headgate) (int, error) {
	process, err := procfs.NewProc(replica.PID())
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return int(status.VmHWM >> 20), err
}

// awaitMetric waits until a series has this value on both replicas.
func (s *system) awaitMetric(ctx context.Context, name string, want int) error {
	for _, replica := range s.replicas() {
		done, err := poll(ctx, 100*time.Millisecond, func() (bool, error) {
			m, err := replica.Scrape()
			return m[name] == float64(want), err
		})
		if err != nil {
			return err
		}
		if !done {
			return fmt.Errorf("%s did not become %d within %s", name, want, patience)
		}
	}
	return nil
}
