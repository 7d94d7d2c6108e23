package test

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"headgate.dev/headgate/test/rig"
)

const (
	drillReplicas = 3
	drillLimit    = 1000
	// allShares is what the replicas admit between them in an outage.
	allShares = (drillLimit + drillReplicas - 1) / drillReplicas * drillReplicas

	drillClients = 12
	drillPace    = 5 * time.Millisecond
)

var (
	drillPolicies = strictPolicy +
		apiPolicy(
			fmt.Sprintf("{name: hour, %s, fixedWindow: {limit: %d, window: 1h}}", byKey, drillLimit),
			"{name: day, "+byKey+", tokenBucket: {limit: 1000000, tokensPerPeriod: 1, period: 1d}}") +
		namedPolicy("others", "Local", "{name: hour, "+byKey+", fixedWindow: {limit: 1000000, window: 1h}}") +
		namedPolicy("two", "Local", hourly(2))

	// greedy is the client whose admissions are counted.
	greedy = check{policies: "api", key: "greedy"}
)

// A drill is a fleet under steady load, while something happens to its store. Half the
// checks are from one greedy client, and half from many that stay within their limits.
type drill struct {
	fleet
	t     *testing.T
	rig   *rig.Rig
	flags []string

	stopped atomic.Bool
	clients sync.WaitGroup

	mu                sync.Mutex
	checks, admitted  int
	slowest, recovery time.Duration
}

// serve starts the fleet, and leaves the greedy client's counters as the only ones in the store.
func (d *drill) serve(storeURL string) {
	d.fleet = startFleet(d.t, d.rig, drillReplicas, drillPolicies, storeURL, d.flags...)
	eventually(d.t, "the replicas have counted each other", func() bool {
		d.record(d.fleet[0], greedy)
		return d.total(storeReplicas) == drillReplicas*drillReplicas
	})
}

// load starts the clients, and returns when the greedy one has used half its limit.
func (d *drill) load() {
	for client := range drillClients {
		d.clients.Go(func() {
			g, pace := d.fleet[client%drillReplicas], time.Tick(drillPace)
			for i := 0; !d.stopped.Load() && !d.t.Failed(); i++ {
				<-pace
				if client%2 == 0 {
					d.record(g, greedy)
				} else {
					d.record(g, check{policies: "others", key: fmt.Sprint(client, i%100)})
				}
			}
		})
	}
	eventually(d.t, "half the limit is used", func() bool { return d.read(&d.admitted) >= drillLimit/2 })
}

func (d *drill) stop() {
	d.stopped.Store(true)
	d.clients.Wait()
}

func (d *drill) record(g *gateway, c check) (passed bool) {
	began := time.Now()
	status := g.ask(c)
	took := time.Since(began)
	if passed = status == http.StatusOK; !passed && (c != greedy || status != http.StatusTooManyRequests) {
		d.t.Errorf("%+v got %d", c, status)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.checks, d.slowest = d.checks+1, max(d.slowest, took)
	if passed && c == greedy {
		d.admitted++
	}
	return passed
}

func (d *drill) read(count *int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return *count
}

// awaitTraffic returns when the clients have made some more checks.
func (d *drill) awaitTraffic() {
	target := d.read(&d.checks) + 10*drillClients
	eventually(d.t, "more checks are made", func() bool { return d.read(&d.checks) >= target })
}

func (d *drill) awaitRefusals() {
	for _, g := range d.fleet {
		eventually(d.t, "the greedy client is refused", func() bool { return !d.record(g, greedy) })
	}
}

// awaitOutage returns when every replica has met this failure, and has used up its share.
func (d *drill) awaitOutage(cause string) {
	for _, g := range d.fleet {
		g.awaitError(cause, `"cause":"`+cause+`"`)
	}
	d.awaitRefusals()
}

// storeIsBack times the recovery.
func (d *drill) storeIsBack() {
	back := time.Now()
	d.awaitStoreInUse()
	d.recovery = time.Since(back)
}

// finish lets the greedy client take all that the store will give, and checks that the replicas count as one again.
func (d *drill) finish() {
	d.awaitRefusals()
	d.stop()
	d.expect(check{policies: "two"}, 200, 200, 429)
}
