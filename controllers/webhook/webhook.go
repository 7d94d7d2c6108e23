// Package webhook has the API server refuse invalid policies, and keeps the certificates that this takes.
package webhook

//go:generate go tool controller-gen webhook paths=. output:webhook:dir=../../config/webhook

// +kubebuilder:webhookconfiguration:mutating=false,name=headgate
// +kubebuilder:webhook:name=ratelimitpolicies.headgate.dev,mutating=false,failurePolicy=ignore,sideEffects=None,timeoutSeconds=5,admissionReviewVersions=v1,groups=headgate.dev,versions=v1alpha1,resources=ratelimitpolicies,verbs=create;update,path=/validate-headgate-dev-v1alpha1-ratelimitpolicy,serviceName=headgate-webhook,serviceNamespace=headgate

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"headgate.dev/headgate/internal/policy"
)

const (
	path = "/validate-headgate-dev-v1alpha1-ratelimitpolicy"

	// setUpPatience is the longest that trouble with the webhook keeps a replica from being ready.
	setUpPatience   = 15 * time.Second
	refreshInterval = 10 * time.Second
	retryInterval   = time.Second
	shutdownTimeout = 5 * time.Second
)

// Options names the webhook's address, and the objects that must exist for it.
type Options struct {
	Listen string
	// Service and Secret are in the root namespace. Configuration is the ValidatingWebhookConfiguration.
	Service, Secret, Configuration string
}

// Server is one replica's webhook.
type Server struct {
	listen       string
	handler      http.Handler
	certificates *certificates
	log          *slog.Logger
	patience     time.Duration
	ready        atomic.Bool
}

// New prepares a Server without contacting the API server.
func New(options Options, client Client, scope policy.Scope, log *slog.Logger) *Server {
	mux := http.NewServeMux()
	mux.Handle("POST "+path, newHandler(scope))
	return &Server{listen: options.Listen, handler: mux, certificates: newCertificates(options, client, scope.RootNamespace), log: log, patience: setUpPatience}
}

// Ready reports whether the webhook is set up, or has been waited for long enough. It never turns false again.
func (s *Server) Ready() bool { return s.ready.Load() }

// Run serves until ctx ends. Only trouble with the port is an error.
func (s *Server) Run(ctx context.Context) error {
	listener, err := net.Listen("tcp", s.listen)
	if err != nil {
		return fmt.Errorf("cannot open the webhook port: %w", err)
	}
	s.log.Info("listening", "port", "webhook", "address", listener.Addr().String())
	defer time.AfterFunc(s.patience, func() { s.ready.Store(true) }).Stop()
	web := &http.Server{
		Handler:     s.handler,
		TLSConfig:   &tls.Config{GetCertificate: s.certificates.get},
		ReadTimeout: 30 * time.Second,
		IdleTimeout: 2 * time.Minute,
		ErrorLog:    slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	background.Go(func() {
		s.keepCertificates(ctx)
		shutDown(web)
	})
	if err := web.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving the webhook port: %w", err)
	}
	return nil
}

func shutDown(web *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	_ = web.Shutdown(ctx) // The API server ignores a review that is cut short.
}

func (s *Server) keepCertificates(ctx context.Context) {
	var logged string
	for {
		pause := refreshInterval
		if err := s.certificates.refresh(ctx, time.Now()); err == nil {
			s.ready.Store(true)
			logged = ""
		} else if pause = retryInterval; ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			s.log.Warn("cannot refresh the webhook's certificate; trying again", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}
