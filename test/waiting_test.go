package test

import (
	"fmt"
	"net/http"
	"testing"

	"headgate.dev/headgate/test/rig"
)

// Waits in these tests end by an event, never by the clock.
const (
	longWait   = "maxWait: 10m"
	oneAtATime = "{name: busy, concurrency: {limit: 1}, queue: {limit: 10, " + longWait + "}}"
)

func longTimeout() rig.Edit { return rig.Set(rig.ExtAuthzPath+"/grpc_service/timeout", "600s") }

func TestWaitersAreServedOldestFirst(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy(oneAtATime), nil, longTimeout())
	holder := g.occupy(rig.Request{})
	older := g.enqueue(endless(rig.Request{}))
	newer := g.enqueue(rig.Request{})

	holder.hangUp()
	g.awaitMetric(waiters, 1)
	g.awaitInFlight(1)
	if len(newer.outcome) > 0 {
		t.Fatal("the newer request was answered first")
	}
	older.hangUp()
	newer.expect(200)
}

func TestAWaiterHoldsNoPermitsAndACancelledOneCostsNothing(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy(
		"{name: count, fixedWindow: {limit: 5, window: 1h}}",
		"{name: busy, when: {paths: [/slow]}, concurrency: {limit: 1}, queue: {limit: 10, "+longWait+"}}",
	), nil, longTimeout())
	slow, quick := rig.Request{Path: "/slow"}, rig.Request{Path: "/quick"}
	holder := g.occupy(slow)
	waiter := g.enqueue(slow)
	expectHeader(t, g.expect(quick, 200), "X-RateLimit-Remaining", "3")

	waiter.hangUp()
	g.awaitMetric(waiters, 0)
	holder.hangUp()
	g.expect(slow, 200)
	g.expect(quick, 200, 200, 429)
}

func TestAQueueCountsPermitsAndACancellationServesTheNextWaiter(t *testing.T) {
	t.Parallel()
	const cost = `costExpression: 'int(request.headers["x-units"])'`
	g := serveFile(t, apiPolicy("{name: busy, "+cost+", concurrency: {limit: 3}, queue: {limit: 4, "+longWait+"}}"), nil, longTimeout())
	units := func(n string) rig.Request { return withHeader("X-Units", n) }
	g.occupy(units("2"))
	large := g.enqueue(units("3"))
	g.expect(units("2"), 429)
	small := g.enqueue(units("1")) // it would fit, but not before the large one

	large.hangUp()
	small.expect(200)
}

func TestAtItsTurnAWaiterMovesToTheQueueOfALimitThatRefuses(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy(
		"{name: a, when: {paths: [/a, /both]}, concurrency: {limit: 1}, queue: {limit: 1, "+longWait+"}}",
		"{name: b, when: {paths: [/b, /both]}, concurrency: {limit: 1}, queue: {limit: 1, "+longWait+"}}",
	), nil, longTimeout())
	a, b := rig.Request{Path: "/a"}, rig.Request{Path: "/b"}
	holderOfA := g.occupy(a)
	waiter := g.enqueue(rig.Request{Path: "/both"})
	holderOfB := g.occupy(b)

	holderOfA.hangUp()
	eventually(t, "the waiter has left a's queue", func() bool { return g.passes(a) })
	g.expect(b, 429) // it fills b's
	holderOfB.hangUp()
	waiter.expect(200)
}

func TestAtItsTurnAWaiterIsRefusedByALimitWithNoQueue(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy(
		"{name: busy, when: {paths: [/slow]}, concurrency: {limit: 1}, queue: {limit: 1, "+longWait+"}}",
		"{name: hourly, fixedWindow: {limit: 2, window: 1h}}",
	), nil, longTimeout())
	holder := g.occupy(rig.Request{Path: "/slow"})
	waiter := g.enqueue(rig.Request{Path: "/slow"})
	g.expect(rig.Request{}, 200)

	holder.hangUp()
	expectContains(t, waiter.expect(429).Body, "hourly")
}

// crowdedSpec lets one request in for each tenant, and would queue any number more.
const crowdedSpec = "{limits: [{name: busy, by: [{header: tenant}], concurrency: {limit: 1}, queue: {limit: 5000, " + longWait + "}}]}"

func TestNeitherAPartitionNorANamespaceTakesEveryPlace(t *testing.T) {
	t.Parallel()
	policies := policyDocument("{name: api, namespace: a}", crowdedSpec) + policyDocument("{name: api, namespace: b}", crowdedSpec)
	g := serveFile(t, policies, []string{"--max-waiters", "8"}, longTimeout(), rig.ExtraRoute("a/api"), rig.ExtraRoute("b/api"))
	for _, crowd := range []struct {
		policy, tenant string
		places         int
	}{
		{"a/api", "first", 4},  // half for a partition
		{"a/api", "second", 2}, // three quarters for a namespace
		{"b/api", "first", 2},  // eight in all
	} {
		request := withHeader("Tenant", crowd.tenant)
		request.Route = &crowd.policy
		g.occupy(request)
		for range crowd.places {
			g.enqueue(request)
		}
		g.expect(request, 429)
	}
}

// Not parallel: the crowd takes both cores of a small machine.
func TestWaitersStayBelowEnvoysDefaultCircuitBreaker(t *testing.T) {
	const tenants, crowd, places = 4, 300, 375 // three quarters of the default --max-waiters
	g := serveFile(t, policyDocument("{name: api}", crowdedSpec), nil, longTimeout(), rig.Remove(rig.ChecksClusterPath+"/circuit_breakers"))
	answers := make(chan outcome, tenants*crowd)
	for tenant := range tenants {
		request := withHeader("Tenant", fmt.Sprint(tenant))
		g.occupy(request)
		for range crowd {
			go func() { answers <- g.attempt(t.Context(), request) }()
		}
		// One crowd at a time: all at once would fill the breaker before Headgate had seen them.
		eventually(t, "each request waits or is answered", func() bool {
			return g.metric(waiters)+len(answers) == (tenant+1)*crowd
		})
	}
	g.expectMetric(waiters, places)
	for range len(answers) {
		if got := <-answers; got.Status != http.StatusTooManyRequests {
			t.Fatalf("a request with no place got %s, want 429", got)
		}
	}
	g.expect(withHeader("Tenant", "bystander"), 200)
}
