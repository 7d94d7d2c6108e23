package test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"headgate.dev/headgate/test/rig"
)

func periodicEntries(every string) rig.Edit {
	return rig.Set(rig.ManagerPath+"/access_log_options/access_log_flush_interval", every)
}

func TestPeriodicEntriesRenewALease(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy("{name: busy, concurrency: {limit: 1, leaseTimeout: 2s}}"), nil, periodicEntries("0.2s"))
	holder := g.occupy(rig.Request{})
	time.Sleep(4500 * time.Millisecond)
	g.expect(rig.Request{}, 429)

	holder.hangUp()
	eventually(t, "the permit is back", func() bool { return g.passes(rig.Request{}) })
}

func TestAPeriodicEntryNeverRevivesALease(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy("{name: busy, concurrency: {limit: 1, leaseTimeout: 2s}}"), nil, periodicEntries("3s"))
	g.occupy(rig.Request{})
	time.Sleep(3500 * time.Millisecond) // expired at 2 s; a revival at 3 s would last until 5 s
	g.expect(rig.Request{}, 200)
}

func TestTheEndOfAnExpiredLeaseFreesNobodyElsesPermit(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy("{name: busy, concurrency: {limit: 1, leaseTimeout: 3s}}"), nil)
	expired := g.occupy(rig.Request{})
	time.Sleep(3100 * time.Millisecond)
	g.occupy(rig.Request{})

	expired.hangUp()
	g.awaitInFlight(1)
	time.Sleep(pauseAfterStart)
	g.expect(rig.Request{}, 429)
}

func TestALeaseIsReleasedOnce(t *testing.T) {
	t.Parallel()
	logTwice := rig.Edit{{"op": "copy", "from": rig.ManagerPath + "/access_log/0", "path": rig.ManagerPath + "/access_log/-"}}
	g := serveFile(t, apiPolicy("{name: busy, concurrency: {limit: 2}, queue: {limit: 1, "+longWait+"}}"), nil, longTimeout(), logTwice)
	first := g.occupy(rig.Request{})
	g.occupy(rig.Request{})
	g.enqueue(endless(rig.Request{}))

	first.hangUp()
	g.awaitMetric(waiters, 0)
	g.enqueue(rig.Request{}) // both permits are taken again
}

func TestALeaseSurvivesEdits(t *testing.T) {
	t.Parallel()
	const busy = "{name: busy, by: [{clientIP: {}}], concurrency: {limit: %d, leaseTimeout: 1h}}"
	g := serveFile(t, apiPolicy(fmt.Sprintf(busy, 1)), nil)
	beforeEdit := g.occupy(rig.Request{})

	g.writePolicies(apiPolicy("{name: added, concurrency: {limit: 100}}", fmt.Sprintf(busy, 2)))
	time.Sleep(timeToReload)
	g.occupy(rig.Request{})
	g.expect(rig.Request{}, 429)

	beforeEdit.hangUp()
	eventually(t, "the old lease's permit is back", func() bool { return g.passes(rig.Request{}) })
}

func TestOneLeaseFreesEveryLimitWhateverTheOutcome(t *testing.T) {
	t.Parallel()
	const busy = "{limits: [{name: busy, concurrency: {limit: 1, leaseTimeout: 1h}, queue: {limit: 1, " + longWait + "}}]}"
	unreachable, err := rig.FreeAddr()
	must(t, err)
	g := serveFile(t, policyDocument("{name: a}", busy)+policyDocument("{name: b}", busy), nil, longTimeout(), rig.Route("a,b"))
	g.expect(rig.Request{Order: rig.Order{Status: 500}}, 500, 500, 500)

	g.envoy, err = g.rig.StartEnvoy(t.Context(), rig.EnvoyOptions{
		Backend: unreachable, Headgates: []netip.AddrPort{g.headgate.GRPC}, Edits: []rig.Edit{longTimeout(), rig.Route("a,b")},
	})
	must(t, err)
	expectContains(t, g.expect(rig.Request{}, 503, 503, 503).Body, "upstream connect error")
}
