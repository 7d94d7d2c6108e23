package test

import (
	"net/http"
	"strings"
	"testing"

	"headgate.dev/headgate/test/rig"
)

func TestACompressedCheckIsDecided(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	g := startReplica(t, r, serveCommand("--policies", rigFile(t, r, policyFile, apiPolicy("{name: none, fixedWindow: {limit: 0, window: 1h}}"))))
	const gzip = 2
	fleet{g}.behindEnvoy(rig.Set(rig.ExtAuthzPath+"/grpc_service", rig.Object{"timeout": "30s", "google_grpc": rig.Object{
		"target_uri": g.headgate.GRPC.String(), "stat_prefix": "headgate",
		"channel_args": rig.Object{"args": rig.Object{"grpc.default_compression_algorithm": rig.Object{"int_value": gzip}}},
	}})).expect(withHeader("Padding", strings.Repeat("a", 2000)), 429)
}

// The answer comes while Envoy is still sending the check, which it must not take for a failure.
func TestAnOverloadedReplicaRefusesThroughAnEnvoyThatFailsOpen(t *testing.T) {
	t.Parallel()
	const overloaded = `headgate_checks_total{verdict="overloaded"}`
	g := serveFile(t, apiPolicy("{name: busy, when: {pathPrefixes: [/busy]}, concurrency: {limit: 1}, queue: {limit: 99, maxWait: 10m}}"), nil, lenient()...)
	g.occupy(rig.Request{Path: "/busy"})
	large := rig.Request{Path: "/busy/" + strings.Repeat("a", nearlyAll)}
	var held []pending
	for g.metric(overloaded) == 0 {
		held = append(held, g.start(large))
		eventually(t, "the request waits or is refused", func() bool { return g.metric(waiters)+g.metric(overloaded) == len(held) })
	}
	expectHeader(t, held[len(held)-1].expect(http.StatusServiceUnavailable), "Retry-After", "1")
	g.expect(large, 503, 503, 503)
	g.expect(rig.Request{}, 200)

	for _, p := range held {
		p.hangUp()
	}
	g.awaitMetric(waiters, 0)
	eventually(t, "a large check is read again", func() bool { return g.passes(withHeader("Large", strings.Repeat("a", 64<<10))) })
}
