// Package metrics shows the server's counts to Prometheus. It reads them at each scrape,
// so a check pays for no label look-up, and a deleted policy's series go with it.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/limiters"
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
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("headgate_"+name, help, labels, nil)
}

// Sources is where the counts are.
type Sources struct {
	Engine  *policy.Engine
	Memory  *limiters.Memory
	Invalid func() int
}

// Handler serves the metrics, with those of the Go runtime and the process.
func Handler(sources Sources) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collector(sources),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector Sources

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{checks, decisions, expressionErrors, partitions, dropped, waiters, policies, invalidPolicies} {
		out <- d
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	count := func(d *prometheus.Desc, n uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(n), labels...)
	}
	gauge := func(d *prometheus.Desc, n int) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(n))
	}
	for verdict, name := range policy.Verdicts {
		count(checks, c.Engine.Checks(policy.Verdict(verdict)), name)
	}
	inForce := c.Engine.Policies()
	for _, p := range inForce {
		count(expressionErrors, p.ExemptionErrors(), p.Name(), "")
		for limit, counts := range p.Counts() {
			count(decisions, counts.Allowed.Load(), p.Name(), limit, "allowed")
			count(decisions, counts.Denied.Load(), p.Name(), limit, "denied")
			count(decisions, counts.ShadowDenied.Load(), p.Name(), limit, "shadow_denied")
			count(expressionErrors, counts.ExpressionErrors.Load(), p.Name(), limit)
		}
	}
	count(dropped, c.Memory.Dropped())
	gauge(partitions, c.Memory.Partitions())
	gauge(waiters, c.Engine.Waiters())
	gauge(policies, len(inForce))
	gauge(invalidPolicies, c.Invalid())
}
