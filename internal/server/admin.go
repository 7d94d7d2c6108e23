package server

import (
	"context"
	"time"

	"headgate.dev/headgate/internal/admin"
)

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
