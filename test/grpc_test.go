package test

import (
	"net/netip"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"headgate.dev/headgate/test/rig"
)

func healthClient(t *testing.T, addr netip.AddrPort) healthv1.HealthClient {
	t.Helper()
	return healthv1.NewHealthClient(dial(t, addr))
}

func (g *gateway) grpcHealth() healthv1.HealthCheckResponse_ServingStatus {
	g.t.Helper()
	response, err := healthClient(g.t, g.headgate.GRPC).Check(g.t.Context(), &healthv1.HealthCheckRequest{})
	must(g.t, err)
	return response.GetStatus()
}

func TestAGRPCClientGetsResourceExhausted(t *testing.T) {
	t.Parallel()
	// The gRPC backend here is Headgate's own health service.
	toHealthService := rig.Set(rig.RoutesPath+"/0/route/cluster", "headgate-checks")
	g := serveFile(t, apiPolicy("{name: calls, fixedWindow: {limit: 1, window: 1h}}"), nil, toHealthService)
	client := healthClient(t, g.envoy.Addr)

	_, err := client.Check(t.Context(), &healthv1.HealthCheckRequest{})
	must(t, err)
	var trailers metadata.MD
	_, err = client.Check(t.Context(), &healthv1.HealthCheckRequest{}, grpc.Trailer(&trailers))
	if status.Code(err) != codes.ResourceExhausted {
		t.Errorf("got %v, want RESOURCE_EXHAUSTED", err)
	}
	if len(trailers.Get("retry-after")) != 1 {
		t.Errorf("got the trailers %v, want one retry-after", trailers)
	}
}
