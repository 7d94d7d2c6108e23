// Package authz serves Envoy's runtime APIs: ext_authz, which asks about each
// request, and the access-log stream, which says when a request has ended.
package authz

import (
	"context"
	"log/slog"
	"net"
	"runtime"
	"time"

	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/service/accesslog/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"

	"headgate.dev/headgate/internal/policy"
)

const (
	// A worker keeps its grown stack. They take turns, so more than are needed only leave the stacks out of the cache.
	workersPerCore, maxWorkers = 64, 256
	// readBufferSize takes a burst of checks in one read.
	readBufferSize = 64 << 10
	// maxMessageSize is above what the 8 MiB of headers that Envoy can be set to accept may come to:
	// a path is sent twice, and a header of one byte takes five.
	maxMessageSize = 64 << 20
	// Windows of a fixed size spare Envoy the pings with which gRPC would size them.
	streamWindow     = 1 << 20
	connectionWindow = 16 << 20
	// minPingInterval lets Envoy keep its connections alive. gRPC's default would close them for it.
	minPingInterval = 100 * time.Millisecond
)

// Server is the gRPC server.
type Server struct {
	engine      *policy.Engine
	log         *slog.Logger
	instruments Instruments
	settleLog   rate.Sometimes
	overloadLog rate.Sometimes
	inFlight    inFlight
	grpc        *grpc.Server
	health      *health.Server
	stopping    chan struct{}
}

// NewServer returns a server that decides by engine.
func NewServer(engine *policy.Engine, log *slog.Logger, instruments Instruments) *Server {
	s := &Server{
		engine:      engine,
		log:         log,
		instruments: instruments,
		settleLog:   rate.Sometimes{Interval: 10 * time.Second},
		overloadLog: rate.Sometimes{Interval: 10 * time.Second},
		health:      health.NewServer(),
		stopping:    make(chan struct{}),
		// gRPC is given no limit on streams: Envoy's first burst comes before it could learn of one, and would fail.
		grpc: grpc.NewServer(
			grpc.ForceServerCodecV2(newCodec()),
			grpc.NumStreamWorkers(uint32(min(workersPerCore*runtime.GOMAXPROCS(0), maxWorkers))),
			grpc.ReadBufferSize(readBufferSize),
			experimental.BufferPool(buffers),
			grpc.MaxRecvMsgSize(maxMessageSize),
			grpc.MaxHeaderListSize(maxMessageSize), // gRPC means to lower its default, and Envoy passes on a client's tracestate
			grpc.StaticStreamWindowSize(streamWindow),
			grpc.StaticConnWindowSize(connectionWindow),
			grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minPingInterval, PermitWithoutStream: true}),
		),
	}
	// As a client stream, a compressed check is spared a second read that would only find its end.
	s.register(authv3.Authorization_ServiceDesc.ServiceName, grpc.StreamDesc{StreamName: "Check", Handler: s.check, ClientStreams: true})
	s.register(accesslogv3.AccessLogService_ServiceDesc.ServiceName,
		grpc.StreamDesc{StreamName: "StreamAccessLogs", Handler: s.accessLogs, ClientStreams: true})
	grpc_health_v1.RegisterHealthServer(s.grpc, healthServer{s.health, s.stopping})
	return s
}

func (s *Server) register(service string, method grpc.StreamDesc) {
	s.grpc.RegisterService(&grpc.ServiceDesc{ServiceName: service, Streams: []grpc.StreamDesc{method}}, nil)
	s.health.SetServingStatus(service, grpc_health_v1.HealthCheckResponse_SERVING)
}

// Serve answers calls until the server is stopped.
func (s *Server) Serve(listener net.Listener) error { return s.grpc.Serve(listener) }

// SetNotServing fails health checks from now on. Other calls are still answered.
func (s *Server) SetNotServing() { s.health.Shutdown() }

// Stop answers the waiters, ends the streams and lets the checks in flight finish.
// If ctx ends first, it closes the connections and returns the context's error. Call it once.
func (s *Server) Stop(ctx context.Context) error {
	s.SetNotServing()
	s.engine.Drain()
	close(s.stopping)
	cancel := context.AfterFunc(ctx, s.grpc.Stop)
	s.grpc.GracefulStop()
	if !cancel() {
		return ctx.Err()
	}
	return nil
}
