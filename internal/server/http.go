package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"headgate.dev/headgate/internal/admin"
)

func (s *server) serveHTTP(ctx context.Context, name, address string, handler http.Handler) error {
	listener, err := s.listen(name, address)
	if err != nil {
		return err
	}
	web := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving the %s port: %w", name, err)
	}
	return nil
}

func (s *server) probes(metrics http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.ready() {
			http.Error(w, "starting, or draining", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

// recheckInterval is how long a request may go on waiting after another replica has reset its counter.
const recheckInterval = 500 * time.Millisecond

func (s *server) serveAdmin(ctx context.Context) error {
	store := ""
	if s.Shared != nil {
		store = s.Shared.Name()
		go s.followResets(ctx)
	}
	return s.serveHTTP(ctx, "admin", s.AdminListen, admin.Handler(s.engine, store))
}

// followResets asks the store nothing while nobody waits.
func (s *server) followResets(ctx context.Context) {
	ticks := time.Tick(recheckInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			s.engine.Recheck()
		}
	}
}
