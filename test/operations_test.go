package test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"headgate.dev/headgate/test/rig"
)

func expectPage(t *testing.T, addr netip.AddrPort, path string, want int) {
	t.Helper()
	status, _, err := rig.Get(addr, path)
	if status != want {
		t.Errorf("%s: got %d (%v), want %d", path, status, err, want)
	}
}

func TestHealthAndProfiles(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy(hourly(1)), nil)
	if got := g.grpcHealth(); got != healthv1.HealthCheckResponse_SERVING {
		t.Errorf("gRPC health is %s", got)
	}
	expectPage(t, g.headgate.Metrics, "/healthz", http.StatusOK)
	expectPage(t, g.headgate.Metrics, "/readyz", http.StatusOK)
	expectPage(t, g.headgate.Admin, "/debug/pprof/heap", http.StatusOK)
	expectPage(t, g.headgate.Metrics, "/debug/pprof/heap", http.StatusNotFound)
}

func TestMetricsCountDecisions(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy(
		"{name: real, by: [{header: k}], fixedWindow: {limit: 3, window: 1h}}",
		"{name: trial, mode: Shadow, fixedWindow: {limit: 1, window: 1h}}",
		`{name: units, when: {paths: [/units]}, costExpression: 'int(request.headers["units"])', fixedWindow: {limit: 9, window: 1h}}`,
	), nil)
	g.expect(withHeader("K", "a"), 200, 200, 200, 429, 429)
	decisions := func(limit, verdict string) string {
		return fmt.Sprintf(`headgate_decisions_total{limit=%q,policy="default/api",verdict=%q}`, limit, verdict)
	}
	g.expectMetric(`headgate_checks_total{verdict="allowed"}`, 3)
	g.expectMetric(`headgate_checks_total{verdict="denied"}`, 2)
	g.expectMetric(decisions("real", "allowed"), 3)
	g.expectMetric(decisions("real", "denied"), 2)
	g.expectMetric("headgate_partitions", 2)
	g.expectMetric("headgate_policies", 1)

	shadowDenied := g.metric(decisions("trial", "shadow_denied"))
	g.expect(rig.Request{Path: "/units"}, 200, 200)
	g.expectMetric(decisions("trial", "shadow_denied"), shadowDenied+2)
	g.expectMetric(`headgate_expression_errors_total{limit="units",policy="default/api"}`, 2)
}

func TestAnExpressionThatRunsAwayIsAnError(t *testing.T) {
	t.Parallel()
	const cubic = `'request.headers.exists(a, request.headers.exists(b, request.headers.exists(c, a + b + c == "")))'`
	g := serveFile(t, apiPolicy("{name: costly, when: {cel: "+cubic+"}, fixedWindow: {limit: 0, window: 1h}}"), nil)
	request := rig.Request{Headers: http.Header{}}
	for i := range 80 {
		request.Headers.Set(fmt.Sprint("X-", i), "x")
	}
	g.expect(request, 429)
	g.expectMetric(`headgate_expression_errors_total{limit="costly",policy="default/api"}`, 1)
}

func TestLogsAreStructuredAndNoKeyValueIsInThemOrInMetrics(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	g := serveFile(t, apiPolicy(
		"{name: key, by: [{header: k}, {query: k}, {cookie: k}, {pathSegment: 1}], concurrency: {limit: 9}}",
		`{name: broken, by: [{cel: 'string(duration(request.headers["k"]))'}], fixedWindow: {limit: 1, window: 1h}}`,
	), []string{"--log-level", "debug", "--log-format", "json"}, rig.ExtraRoute("typo"))
	request := rig.Request{Path: "/" + secret + "?k=" + secret, Headers: http.Header{"K": {secret}, "Cookie": {"k=" + secret}}}
	denial := g.expect(request, 200, 429)
	request.Route = new("typo")
	g.expect(request, 500)
	g.awaitLog("typo")

	for name, text := range map[string]string{"log": g.headgate.Log(), "metrics": g.metricsPage(), "denial": denial.Body} {
		if strings.Contains(text, secret) {
			t.Errorf("the key's value is in the %s:\n%s", name, text)
		}
	}
	for line := range strings.Lines(g.headgate.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("this log line is not JSON: %s", line)
		}
	}
}

// Not parallel: the flood takes both cores of a small machine.
func TestAFloodOfNewKeysFreesNoThrottledClientAndNoLease(t *testing.T) {
	const maxPartitions, flood = 1000, 4000
	g := serveFile(t, apiPolicy(
		"{name: rate, when: {paths: [/]}, by: [{header: k}], fixedWindow: {limit: 3, window: 1h}}",
		"{name: busy, when: {paths: [/slow]}, cost: 60, concurrency: {limit: 100, leaseTimeout: 1h}}",
	), []string{"--max-partitions", fmt.Sprint(maxPartitions)})
	throttled, slow := withHeader("K", "throttled"), rig.Request{Path: "/slow"}
	g.expect(throttled, 200, 200, 200, 429)
	g.occupy(slow)

	newKeys := requests{Headers: map[string]headerValues{"k": {"{i}"}}, Times: flood, Parallel: 16}
	if got := tally(g.sendAll(newKeys)); got["200"] != flood {
		t.Errorf("the new keys got %v, want all admitted", got)
	}
	g.expect(throttled, 429)
	g.expect(slow, 429)
	kept := g.metric("headgate_partitions")
	if kept > maxPartitions {
		t.Errorf("%d partitions are kept, want at most %d", kept, maxPartitions)
	}
	g.expectMetric("headgate_partitions_dropped_total", flood+2-kept)
}

func TestIdlePartitionsAreDropped(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy("{name: rate, by: [{header: k}], fixedWindow: {limit: 3, window: 2s}}"), nil)
	g.expect(withHeader("K", "a"), 200)
	g.expectMetric("headgate_partitions", 1)
	g.awaitMetric("headgate_partitions", 0)
	g.expectMetric("headgate_partitions_dropped_total", 0)
}

func (g *gateway) expectCleanExit(within time.Duration) {
	g.t.Helper()
	ctx, cancel := context.WithTimeout(g.t.Context(), within)
	defer cancel()
	if err := g.headgate.Wait(ctx); err != nil {
		g.t.Fatalf("want exit status 0 within %s, got: %v", within, err)
	}
}

func TestSIGTERMAnswersWaitersAndEndsLogStreams(t *testing.T) {
	t.Parallel()
	// Were the log stream left open, the server would stay until this deadline.
	g := serveFile(t, apiPolicy(oneAtATime), []string{"--drain-timeout", "10m"}, longTimeout())
	g.expect(rig.Request{}, 200, 200) // the second needs the first's log entry, so the stream is open
	g.occupy(rig.Request{})
	waiter := g.enqueue(rig.Request{})

	must(t, g.headgate.Signal(syscall.SIGTERM))
	expectHeader(t, waiter.expect(429), "Retry-After", "1")
	g.expectCleanExit(patience)
}

func TestADrainingServerIsNotReadyButStillDecides(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy(hourly(1)), []string{"--drain-delay", "4s"})
	must(t, g.headgate.Signal(syscall.SIGTERM))
	eventually(t, "it is not ready", func() bool { return !g.headgate.Ready() })
	eventually(t, "gRPC health says so", func() bool { return g.grpcHealth() == healthv1.HealthCheckResponse_NOT_SERVING })

	expectPage(t, g.headgate.Metrics, "/healthz", http.StatusOK)
	g.expect(rig.Request{}, 200, 429)
	g.expectCleanExit(patience)
}

func TestAStreamThatNeverEndsCannotOutlastTheDrainTimeout(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy(hourly(1)), []string{"--drain-timeout", "1s"})
	watch, err := healthClient(t, g.headgate.GRPC).Watch(t.Context(), &healthv1.HealthCheckRequest{})
	must(t, err)
	_, err = watch.Recv()
	must(t, err)

	must(t, g.headgate.Signal(syscall.SIGTERM))
	g.expectCleanExit(8 * time.Second) // the default timeout is longer
}

func TestTheShippedEnvoyConfigSurvivesDeadReplicas(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy(hourly(0)), nil)
	dead, err := rig.FreeAddr()
	must(t, err)
	failClosed := g.envoy
	g.envoy, err = g.rig.StartEnvoy(t.Context(), rig.EnvoyOptions{Backend: g.backend.Addr, Headgates: []netip.AddrPort{dead, g.headgate.GRPC}})
	must(t, err)
	g.expect(rig.Request{}, 429, 429, 429, 429)

	g.headgate.Kill()
	g.expect(rig.Request{}, 200)
	g.envoy = failClosed
	g.expect(rig.Request{}, 503)
}
