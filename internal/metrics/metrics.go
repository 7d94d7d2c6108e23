// Package metrics shows the server's counts to Prometheus. It reads them at each scrape,
// so a check pays for no label look-up, and a deleted policy's series go with it.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"headgate.dev/headgate/internal/identity"
	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/limiters"
	"headgate.dev/headgate/limiters/valkey"
)

var (
	checks           = describe("checks_total", "Requests that Envoy asked about.", "verdict")
	decisions        = describe("decisions_total", "Requests that a limit allowed, denied or would have denied.", "policy", "limit", "verdict")
	expressionErrors = describe("expression_errors_total", "Failures of CEL expressions. The limit is empty for an exemption's.", "policy", "limit")
	partitions       = describe("partitions", "Counters in memory.")
	dropped          = describe("partitions_dropped_total", "Counters that were dropped at --max-partitions while still in use.")
	waiters          = describe("waiters", "Requests that are waiting in a queue.")
	policies         = describe("policies", "Policies in force.")
	invalidPolicies  = describe("invalid_policies", "Policies, or policy files, whose latest version is not valid.")
	nearLimit        = describe("near_limit_total", "Allowed requests that left their partition a fifth of the limit or less.", "policy", "limit")
	queueDepth       = describe("queue_depth", "Requests that are waiting for a limit.", "policy", "limit")
	unknownPolicies  = describe("unknown_policies_total", "Times that a request's route named an unknown policy, refused or not, or that a policy refused for an unsent header.")
	unsentHeaders    = describe("unsent_headers_total", "Times that a policy read a header that Envoy does not send, in shadow mode too.")
	untrustedProxy   = describe("untrusted_proxy", "1 while a policy counts a proxy's address in place of its clients'.", "policy")

	leases         = describe("leases", "Permits that leases hold in this replica's memory.")
	leasesExpired  = describe("leases_expired_total", "Permits whose leases timed out in this replica's memory.")
	leasesGranted  = describe("leases_granted_total", "Permits that this replica leased, in any store.")
	leasesReleased = describe("leases_released_total", "Permits whose leases came back to this replica, whichever granted them.")
	leaseSeconds   = describe("lease_seconds_total", "Time for which the released permits were held.")

	tokens    = describe("tokens_total", "Bearer tokens that were checked.", "result")
	keyErrors = describe("jwks_errors_total", "Failures to fetch an issuer's keys.")

	storeUp        = describe("store_up", "1 while the shared store is in use, and 0 while it has failed.")
	storeErrors    = describe("store_errors_total", "Failed calls and probes of the shared store.", "cause")
	storeFallbacks = describe("store_fallbacks_total", "Decisions that onStoreFailure made.")
	storeReplicas  = describe("store_replicas", "Replicas last seen in the shared store.")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("headgate_"+name, help, labels, nil)
}

// Sources is where the counts are.
type Sources struct {
	Engine     *policy.Engine
	Memory     *limiters.Memory
	Identities *identity.Registry
	Invalid    func() int
	Timings    *Timings
	// These are nil without a shared store.
	Shared   *valkey.Store
	Fallback *limiters.Fallback
}

// Handler serves the metrics, with those of the Go runtime and the process.
func Handler(sources Sources) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collector(sources), sources.Timings.check, sources.Timings.wait,
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if sources.Shared != nil {
		registry.MustRegister(sources.Timings.store)
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector Sources

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{
		checks, decisions, expressionErrors, partitions, dropped, waiters, policies, invalidPolicies,
		nearLimit, queueDepth, unknownPolicies, unsentHeaders, untrustedProxy,
		leases, leasesExpired, leasesGranted, leasesReleased, leaseSeconds,
		tokens, keyErrors, storeUp, storeErrors, storeFallbacks, storeReplicas,
	} {
		out <- d
	}
}

type scrape chan<- prometheus.Metric

func (s scrape) count(d *prometheus.Desc, n uint64, labels ...string) {
	s <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(n), labels...)
}

func (s scrape) gauge(d *prometheus.Desc, n int, labels ...string) {
	s <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(n), labels...)
}

func (s scrape) flag(d *prometheus.Desc, on bool, labels ...string) {
	n := 0
	if on {
		n = 1
	}
	s.gauge(d, n, labels...)
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	out := scrape(metrics)
	for verdict, name := range policy.Verdicts {
		out.count(checks, c.Engine.Checks(policy.Verdict(verdict)), name)
	}
	inForce := c.Engine.Policies()
	for _, p := range inForce {
		collectPolicy(out, p)
	}
	for _, q := range c.Engine.QueueDepths() {
		out.gauge(queueDepth, q.Waiters, q.Policy, q.Limit)
	}
	out.count(unknownPolicies, c.Engine.UnknownNames())
	out.count(unsentHeaders, c.Engine.UnsentHeaders())
	out.count(dropped, c.Memory.Dropped())
	out.gauge(partitions, c.Memory.Partitions())
	out.gauge(waiters, c.Engine.Waiters())
	out.gauge(policies, len(inForce))
	out.gauge(invalidPolicies, c.Invalid())
	c.collectLeases(out)
	c.collectTokens(out)
	if c.Shared != nil {
		c.collectStore(out)
	}
}

func collectPolicy(out scrape, p *policy.Policy) {
	if suspect, known := p.UntrustedProxy(); known {
		out.flag(untrustedProxy, suspect, p.Name())
	}
	out.count(expressionErrors, p.ExemptionErrors(), p.Name(), "")
	for limit, counts := range p.Counts() {
		out.count(decisions, counts.Allowed.Load(), p.Name(), limit, "allowed")
		out.count(decisions, counts.Denied.Load(), p.Name(), limit, "denied")
		out.count(decisions, counts.ShadowDenied.Load(), p.Name(), limit, "shadow_denied")
		out.count(nearLimit, counts.NearLimit.Load(), p.Name(), limit)
		out.count(expressionErrors, counts.ExpressionErrors.Load(), p.Name(), limit)
	}
}

func (c collector) collectLeases(out scrape) {
	inMemory, flow := c.Memory.Leases(), c.Engine.Leases()
	out.gauge(leases, int(inMemory.Held))
	out.count(leasesExpired, uint64(inMemory.Expired))
	out.count(leasesGranted, uint64(flow.Granted.Load()))
	out.count(leasesReleased, uint64(flow.Released.Load()))
	out <- prometheus.MustNewConstMetric(leaseSeconds, prometheus.CounterValue, flow.HeldSeconds())
}

func (c collector) collectTokens(out scrape) {
	n := c.Identities.Counts()
	for result, count := range map[string]uint64{"cached": n.Cached, "verified": n.Verified, "failed": n.Failed, "shed": n.Shed} {
		out.count(tokens, count, result)
	}
	out.count(keyErrors, n.FetchErrors)
}

func (c collector) collectStore(out scrape) {
	out.flag(storeUp, c.Shared.Err() == nil)
	out.gauge(storeReplicas, c.Shared.Replicas())
	out.count(storeFallbacks, c.Fallback.Decisions())
	for cause, n := range c.Shared.Failures() {
		out.count(storeErrors, n, string(cause))
	}
}
