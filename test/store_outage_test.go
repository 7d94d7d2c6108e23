package test

import (
	"strings"
	"syscall"
	"testing"

	"headgate.dev/headgate/test/rig"
)

// shortStoreTimeout is for the tests that wait for a call to time out.
const shortStoreTimeout = "--store-timeout=2s"

func TestStoreFailureModes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := startValkey(t, r)
	const seven = "{name: seven, " + byKey + ", fixedWindow: {limit: 7, window: 1h}}"
	f := startFleet(t, r, 3, strings.Join([]string{
		apiPolicy(seven), // Local is the default
		namedPolicy("allow", "Allow", hourly(1)),
		namedPolicy("deny", "Deny", hourly(100)),
		policyDocument("{name: shadow}", "{mode: Shadow, onStoreFailure: Deny, limits: ["+hourly(1)+"]}"),
		policyDocument("{name: shadow-local}", "{mode: Shadow, limits: ["+hourly(1)+"]}"),
	}, ""), v.URL)
	g, one := f.behindEnvoy(rig.Route("deny")), f[:1]
	f.expect(check{policies: "api", key: "a"}, 200, 200, 200, 200)
	f.awaitMetric(storeReplicas, 3)
	v.Kill()

	// A share is 7/3 rounded up, and starts unused.
	f.expect(check{policies: "api", key: "a"}, 200, 200, 200, 200, 200, 200, 200, 200, 200, 429, 429, 429)
	f.awaitMetric(storeFallbacks, 4)
	f.awaitMetric(storeUp, 0)
	g.awaitError("connection", "the store cannot be reached")

	one.expect(check{policies: "allow"}, 200, 200, 200)
	expectHeader(t, g.expect(rig.Request{}, 503), "Retry-After", "1")
	one.expect(check{policies: "shadow"}, 200, 200, 200)
	one.expect(check{policies: "shadow-local"}, 200, 200, 200)
	one.expect(check{policies: "api,allow,deny", key: "b"}, 503, 503) // and costs nothing
	one.expect(check{policies: "api,allow,shadow", key: "b"}, 200, 200, 200, 429)
}

func TestStoreReplicasAreCountedAsTheyComeAndGo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	f := startFleet(t, r, 3, strictPolicy, startValkey(t, r).URL)
	awaitCount := func(want int) {
		eventually(t, "the replicas are counted", func() bool {
			return f[0].ask(check{policies: "strict"}) == 200 && f[0].metric(storeReplicas) == want
		})
	}
	awaitCount(3)
	f[1].awaitMetric(storeReplicas, 3) // though it is idle
	f[2].headgate.Kill()
	awaitCount(2)
	must(t, f[1].headgate.Signal(syscall.SIGTERM))
	awaitCount(1)
}

func TestStoreThatIsDownAtTheStartIsFoundLater(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := startValkey(t, r)
	v.Kill()
	g := startGateway(t, r, storeFlags(t, r, apiPolicy(hourly(2))+strictPolicy, v.URL)) // which waits until it is ready
	g.expect(rig.Request{}, 200, 200, 429)
	g.expectMetric(storeUp, 0)

	must(t, v.Restart(t.Context()))
	g.awaitLog("connected to the store")
	g.expect(rig.Request{}, 200, 200, 429) // the outage's charges are not written back
	g.expectMetric(storeFallbacks, 3)
}

func TestStoreThatIsFrozenDelaysNeitherTheStartNorTheEnd(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := startValkey(t, r)
	must(t, v.Signal(syscall.SIGSTOP))
	g := startReplica(t, r, serveCommand(storeFlags(t, r, strictPolicy, v.URL, "--store-timeout=1h")...))
	must(t, g.headgate.Signal(syscall.SIGTERM))
	g.expectCleanExit(patience)
}

const oneLease = "{name: busy, concurrency: {limit: 1, leaseTimeout: 1h}}"

func TestStoreFreesALeaseWhoseChargeTimedOut(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := startValkey(t, r)
	f := startFleet(t, r, 1, namedPolicy("api", "Deny", oneLease, hourly(100)), v.URL, shortStoreTimeout)

	// If a roll call meets the frozen store first, the charge is never sent.
	eventually(t, "a charge that timed out has been made", func() bool {
		must(t, v.Signal(syscall.SIGSTOP))
		f.expect(check{policies: "api"}, 503)
		must(t, v.Signal(syscall.SIGCONT))
		f.awaitMetric(storeUp, 1)
		return len(keys(t, v, counterKeys)) > 0
	})
	f[0].awaitError("timeout", "the store did not answer in time")
	reply := f.behindEnvoy().expect(rig.Request{}, 200)
	expectHeader(t, reply, "X-RateLimit-Limit", "1")
}

func TestStoreFreesALeaseThatEndedDuringAnOutage(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := startValkey(t, r, "--appendonly", "yes")
	g := startFleet(t, r, 1, apiPolicy(oneLease), v.URL).behindEnvoy()
	shared := g.occupy(rig.Request{})
	v.Kill()
	g.awaitMetric(storeUp, 0)

	local := g.occupy(rig.Request{})
	shared.hangUp()
	g.awaitInFlight(1)
	g.expect(rig.Request{}, 429)
	local.hangUp()
	// Envoy sends its entries in order, so the server has then had both.
	eventually(t, "the local lease is free", func() bool { return g.passes(rig.Request{}) })

	must(t, v.Restart(t.Context()))
	g.awaitMetric(storeUp, 1)
	g.occupy(rig.Request{})
	g.expect(rig.Request{}, 429)
}
