package test

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	collectorv1 "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"

	"headgate.dev/headgate/test/rig"
)

// A collector keeps the spans that it is sent over OTLP.
type collector struct {
	collectorv1.UnimplementedTraceServiceServer
	addr netip.AddrPort

	mu    sync.Mutex
	spans []*tracev1.Span
}

func startCollector(t *testing.T) *collector {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	c, server := &collector{addr: netip.MustParseAddrPort(listener.Addr().String())}, grpc.NewServer()
	collectorv1.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }() // it ends with Stop
	t.Cleanup(server.Stop)
	return c
}

func (c *collector) Export(_ context.Context, request *collectorv1.ExportTraceServiceRequest) (*collectorv1.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			c.spans = append(c.spans, scope.GetSpans()...)
		}
	}
	return &collectorv1.ExportTraceServiceResponse{}, nil
}

func (c *collector) await(t *testing.T, what string, matches func(*tracev1.Span) bool) (found *tracev1.Span) {
	t.Helper()
	eventually(t, "the collector has "+what, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		if i := slices.IndexFunc(c.spans, matches); i >= 0 {
			found = c.spans[i]
		}
		return found != nil
	})
	return found
}

// tracedTo turns on Envoy's OpenTelemetry tracer.
func tracedTo(collector netip.AddrPort) rig.Edit {
	const added = "/static_resources/clusters/-1"
	return slices.Concat(
		rig.Edit{{"op": "copy", "from": rig.LogsClusterPath, "path": "/static_resources/clusters/-"}},
		rig.Set(added+"/name", "collector"),
		rig.Set(added+"/load_assignment/endpoints/0/lb_endpoints", rig.Endpoints(collector)),
		rig.Set("/layered_runtime", rig.Object{"layers": []rig.Object{{
			"name": "static", "static_layer": rig.Object{"tracing.opentelemetry.min_flush_spans": 1},
		}}}),
		rig.Set(rig.ManagerPath+"/tracing", rig.Object{"provider": rig.Object{"name": "otel", "typed_config": rig.Object{
			"@type":        "type.googleapis.com/envoy.config.trace.v3.OpenTelemetryConfig",
			"service_name": "envoy",
			"grpc_service": rig.Object{"envoy_grpc": rig.Object{"cluster_name": "collector"}},
		}}}),
	)
}

func TestACheckJoinsEnvoysTrace(t *testing.T) {
	t.Parallel()
	const traceID, secret = "0af7651916cd43dd8448eb211c80319c", "a-secret-key"
	r, spans := newRig(t), startCollector(t)
	policies := apiPolicy("{name: none, by: [{header: key}], fixedWindow: {limit: 0, window: 1h}}")
	serve := serveCommand("--policies", rigFile(t, r, policyFile, policies))
	serve.Env = append(serve.Env,
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://"+spans.addr.String(), "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_BSP_SCHEDULE_DELAY=20")
	g := fleet{startReplica(t, r, serve)}.behindEnvoy(tracedTo(spans.addr))

	request := withHeader("Key", secret)
	request.Headers.Set("Traceparent", "00-"+traceID+"-b7ad6b7169203331-01")
	g.expect(request, 429)

	check := spans.await(t, "the check's span", func(s *tracev1.Span) bool { return s.GetName() == "headgate check" })
	call := spans.await(t, "its parent", func(s *tracev1.Span) bool { return bytes.Equal(s.GetSpanId(), check.GetParentSpanId()) })
	if hex.EncodeToString(check.GetTraceId()) != traceID || !strings.Contains(call.GetName(), "Authorization.Check") {
		t.Errorf("%v is under %v", check, call)
	}
	attributes := map[string]string{}
	for _, attribute := range check.GetAttributes() {
		attributes[attribute.GetKey()] = attribute.GetValue().GetStringValue()
	}
	if attributes["headgate.verdict"] != "denied" || attributes["headgate.policy"] != "default/api" || attributes["headgate.limit"] != "none" {
		t.Errorf("the attributes are %v", attributes)
	}
	log := g.headgate.Log()
	if !strings.Contains(log, fmt.Sprintf(`"partition":%q`, attributes["headgate.partition"])) || strings.Contains(log+check.String(), secret) {
		t.Errorf("want the same partition id, and no key, in the log and in %v", check)
	}
}
