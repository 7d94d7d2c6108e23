// Package server runs Headgate's parts together, from the first load to the drain.
package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"headgate.dev/headgate/authz"
	"headgate.dev/headgate/internal/identity"
	"headgate.dev/headgate/internal/metrics"
	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/internal/tracing"
	"headgate.dev/headgate/limiters"
	"headgate.dev/headgate/limiters/valkey"
)

// Source is where policies come from.
type Source interface {
	// Run follows changes until ctx ends.
	Run(ctx context.Context) error
	// Invalid returns the number of policies whose latest version is not in force.
	Invalid() int
}

// gatedSource is a source that can hold back readiness after its policies are loaded. Checks are answered meanwhile.
type gatedSource interface{ Ready() bool }

// Options configures [Run].
type Options struct {
	// Options is the engine's. Run sets its Store, Identities and Live.
	policy.Options
	// OpenSource returns a source that passes each whole set of policies to publish, one call at a time.
	OpenSource    func(publish func([]*policy.Policy), stores Stores) (Source, error)
	MaxPartitions int
	// Shared is the shared store, or nil to count in memory.
	Shared *valkey.Store

	Listen, MetricsListen, AdminListen string
	TLS                                TLSFiles
	DrainDelay, DrainTimeout           time.Duration
}

type server struct {
	Options
	engine  *policy.Engine
	source  Source
	tls     *tls.Config
	loaded  chan struct{}
	serving atomic.Bool
}

// Run serves until ctx ends, and then drains. It returns early only with an error.
func Run(ctx context.Context, options Options) error {
	tlsConfig, err := options.TLS.config(options.Log)
	if err != nil {
		return err
	}
	tuneCollector(ctx)
	tracer, stopTracing, err := tracing.Start(ctx, options.Log)
	if err != nil {
		return err
	}
	defer stopTracing()
	counts := metrics.Sources{Shared: options.Shared, Timings: metrics.NewTimings()}
	counts.Memory = limiters.NewMemory(limiters.MemoryOptions{MaxPartitions: options.MaxPartitions})
	options.Store, options.Live = counts.Memory, true
	if options.Shared != nil {
		counts.Fallback = limiters.NewFallback(limiters.NewRefusalCache(options.Shared), counts.Memory, options.Shared.Replicas)
		options.Store = counts.Fallback
		options.Shared.ObserveRoundTrips(counts.Timings.Store)
	}
	options.Identities = identity.NewRegistry(nil, options.Log)
	defer options.Identities.Close()
	counts.Identities = options.Identities
	s := &server{Options: options, engine: policy.NewEngine(options.Options), tls: tlsConfig, loaded: make(chan struct{})}

	markLoaded := sync.OnceFunc(func() { close(s.loaded) })
	s.source, err = s.OpenSource(func(policies []*policy.Policy) {
		s.engine.Swap(policies)
		markLoaded()
	}, Stores{memory: counts.Memory, shared: options.Shared})
	if err != nil {
		return err
	}
	counts.Engine, counts.Invalid = s.engine, s.source.Invalid

	// Reloads, probes and metrics go on through the drain.
	support, stopSupport := context.WithCancel(context.WithoutCancel(ctx))
	defer stopSupport()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.source.Run(support) })
	group.Go(func() error {
		return s.serveHTTP(support, "metrics", s.MetricsListen, s.probes(metrics.Handler(counts)))
	})
	group.Go(func() error { return s.serveAdmin(support) })
	group.Go(func() error {
		defer stopSupport()
		return s.serveChecks(ctx, authz.Instruments{Latency: counts.Timings.Check, Wait: counts.Timings.Wait, Tracer: tracer})
	})
	return group.Wait()
}

// serveChecks listens only once the policies are loaded. Until then Envoy's
// connections are refused, and it tries another replica.
func (s *server) serveChecks(ctx context.Context, instruments authz.Instruments) error {
	select {
	case <-s.loaded:
	case <-ctx.Done():
		return nil
	}
	s.awaitKeys(ctx)
	listener, err := s.listen("gRPC", s.Listen)
	if err != nil {
		return err
	}
	// Here and not in gRPC, which would refuse an Envoy that was not told to offer h2.
	if s.tls != nil {
		listener = tls.NewListener(listener, s.tls)
	}
	checks := authz.NewServer(s.engine, s.Log, instruments)
	failed := make(chan error, 1)
	go func() { failed <- checks.Serve(listener) }()
	s.serving.Store(true)
	s.Log.Info("ready", "policies", len(s.engine.Policies()))
	select {
	case err := <-failed:
		return fmt.Errorf("serving gRPC: %w", err)
	case <-ctx.Done():
		s.drain(checks)
		return nil
	}
}

func (s *server) ready() bool {
	source, gated := s.source.(gatedSource)
	return s.serving.Load() && (!gated || source.Ready())
}

// awaitKeys spares a new replica's first callers from counting as anonymous, but not at any price.
func (s *server) awaitKeys(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	s.Identities.Ready(ctx)
}

func (s *server) drain(checks *authz.Server) {
	s.serving.Store(false)
	checks.SetNotServing()
	s.Log.Info("draining", "delay", s.DrainDelay.String(), "waiters", s.engine.Waiters())
	time.Sleep(s.DrainDelay)
	ctx, cancel := context.WithTimeout(context.Background(), s.DrainTimeout)
	defer cancel()
	if err := checks.Stop(ctx); err != nil {
		s.Log.Warn("closed the connections that outlasted the drain", "timeout", s.DrainTimeout.String())
	}
	s.engine.Flush()
	s.Log.Info("stopped")
}

func (s *server) listen(name, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot open the %s port: %w", name, err)
	}
	s.Log.Info("listening", "port", name, "address", listener.Addr().String())
	return listener, nil
}
