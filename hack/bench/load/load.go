// Package load is a closed-loop HTTP/2 load generator for rate-limit services on loopback.
package load

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// grace is how long a server may take over a run's last replies, or over a whole Fill.
const grace = 5 * time.Minute

// A Load is a server and the traffic to send it.
type Load struct {
	Addr        netip.AddrPort
	API         API
	Keys        int
	InFlight    int // over all connections
	Connections int
	// Beat, unless it is 0, sends the calls in bursts: all of them at the first beat after the last has ended.
	Beat time.Duration
	// AccessLog reports each request as ended as soon as its check is answered, as Envoy's access log would.
	AccessLog bool
}

// A Result describes the replies of one run.
type Result struct {
	Count     [verdicts]int
	Latencies []time.Duration // sorted
}

// Percentile returns the latency below which p percent of the replies came. There must be a reply.
func (r Result) Percentile(p int) time.Duration { return r.Latencies[(len(r.Latencies)-1)*p/100] }

// Fill sends each key once.
func (l Load) Fill(ctx context.Context) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	var sent atomic.Int64
	return l.run(ctx, func() (int, bool) {
		key := int(sent.Add(1)) - 1
		return key, key < l.Keys
	})
}

// Sustain sends keys drawn uniformly, for the given time.
func (l Load) Sustain(ctx context.Context, d time.Duration) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, d+grace)
	defer cancel()
	end := sync.OnceValue(func() time.Time { return time.Now().Add(d) }) // from when a connection is open
	return l.run(ctx, func() (int, bool) { return rand.IntN(l.Keys), time.Until(end()) > 0 })
}

func (l Load) run(ctx context.Context, nextKey func() (int, bool)) (Result, error) {
	if !l.Addr.Addr().IsLoopback() {
		return Result{}, fmt.Errorf("%s is not a loopback address", l.Addr)
	}
	results := make([]Result, min(l.Connections, l.InFlight))
	group, ctx := errgroup.WithContext(ctx)
	for i := range results {
		group.Go(func() (err error) {
			results[i], err = l.drive(ctx, (l.InFlight+i)/len(results), nextKey)
			return err
		})
	}
	err := group.Wait()
	return merge(results), err
}

func (l Load) drive(ctx context.Context, inFlight int, nextKey func() (int, bool)) (Result, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", l.Addr.String())
	if err != nil {
		return Result{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	c := newClient(conn, l.API, inFlight, nextKey)
	if c.beat = l.Beat; l.AccessLog {
		if c.log, err = openAccessLog(ctx, l.Addr); err != nil {
			return Result{}, err
		}
		defer c.log.conn.Close()
	}
	if err = c.run(); err == nil && l.AccessLog {
		err = c.log.finish()
	}
	if err != nil {
		return Result{}, cmp.Or(ctx.Err(), err)
	}
	return c.result, nil
}

func merge(results []Result) (all Result) {
	for _, r := range results {
		all.Latencies = append(all.Latencies, r.Latencies...)
		for v, n := range r.Count {
			all.Count[v] += n
		}
	}
	slices.Sort(all.Latencies)
	return all
}
