package test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"headgate.dev/headgate/test/rig"
)

const (
	leasesGranted  = "headgate_leases_granted_total"
	leasesReleased = "headgate_leases_released_total"
	untrustedProxy = `headgate_untrusted_proxy{policy="default/api"}`

	queuedByIP = "{name: busy, by: [{clientIP: {}}], concurrency: {limit: 1, leaseTimeout: 1h}, queue: {limit: 1, maxWait: 1m}}"
	roomyByIP  = "{name: ip, by: [{clientIP: {}}], fixedWindow: {limit: 1000, window: 1h}}"
)

// sendARound sends as many requests as the search for an untrusted proxy first looks at.
func (g *gateway) sendARound(nth func(int) rig.Request) {
	g.t.Helper()
	for i := range 64 {
		g.expect(nth(i), 200)
	}
}

func throughABalancer(i int) rig.Request {
	return withHeader("X-Forwarded-For", fmt.Sprint("198.51.100.", i))
}

func TestTheAlertsTheDashboardAndTheManualNameRealMetrics(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	g := startFleet(t, r, 1, apiPolicy(queuedByIP), startValkey(t, r).URL).behindEnvoy()
	g.sendARound(throughABalancer)
	scrape := g.metricsPage()
	for path, pattern := range map[string]string{
		"charts/headgate/monitoring/alerts.yaml":    `headgate_(\w+)`,
		"charts/headgate/monitoring/dashboard.json": `headgate_(\w+)`,
		"docs/monitoring.md":                        "(?m)^\\| `([a-z_]+)` ",
	} {
		text, err := rig.ReadFile(path)
		must(t, err)
		names := regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", path)
		}
		for _, name := range names {
			if !regexp.MustCompile(`(?m)^(# TYPE )?headgate_` + name[1] + `[ {]`).MatchString(scrape) {
				t.Errorf("%s names %s, which is not in the scrape", path, name[1])
			}
		}
	}
	if g.metric("headgate_store_duration_seconds_count") < 64 {
		t.Error("some round trips to the store were not timed")
	}
	eventually(t, "a check has been timed", func() bool {
		return g.passes(rig.Request{}) && g.metric("headgate_check_duration_seconds_count") > 0
	})
}

func TestALoadBalancerIsNoticedAndEnvoysOwnEntryIsNot(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy(roomyByIP), nil)
	g.sendARound(func(i int) rig.Request { return rig.Request{From: fmt.Sprint("127.0.0.", 1+i%8*(i%2))} })
	g.expectMetric(untrustedProxy, 0)

	g = serveFile(t, apiPolicy(roomyByIP), nil)
	g.sendARound(throughABalancer)
	g.expectMetric(untrustedProxy, 1)
	if log := g.headgate.Log(); !strings.Contains(log, `"proxy":"127.0.0.2"`) || !strings.Contains(log, "--trusted-proxies") {
		t.Error("the log does not say what to set")
	}
}

func TestQueuesAndLeasesAreMeasured(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy(queuedByIP), nil)
	holder, waiter := g.occupy(rig.Request{}), g.enqueue(rig.Request{})
	g.expectMetric(`headgate_queue_depth{limit="busy",policy="default/api"}`, 1)
	g.expectMetric("headgate_leases", 1)
	time.Sleep(1100 * time.Millisecond) // so that each sum reaches a whole second
	holder.hangUp()
	waiter.expect(200)

	g.awaitMetric(leasesReleased, 2)
	g.expectMetric(leasesGranted, 2)
	g.expectMetric("headgate_leases", 0)
	g.awaitMetric(`headgate_queue_wait_seconds_count{verdict="allowed"}`, 1)
	eventually(t, "the lease's second and the wait's are counted", func() bool {
		return g.metric("headgate_lease_seconds_total") >= 1 && g.metric(`headgate_queue_wait_seconds_sum{verdict="allowed"}`) >= 1
	})
}

func TestLeasesBalanceOverTheReplicas(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	f := startFleet(t, r, 2, apiPolicy("{name: busy, cost: 2, concurrency: {limit: 100}}"), startValkey(t, r).URL)
	f.behindEnvoy().expect(rig.Request{}, 200, 200, 200, 200)
	eventually(t, "every lease is back", func() bool { return f.total(leasesGranted) == 8 && f.total(leasesReleased) == 8 })
}
