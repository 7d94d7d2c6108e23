package policy

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"headgate.dev/headgate/limiters"
)

// LeaseFlow is the leases that have passed through this engine, each counted once for each of its permits.
// With a shared store, one replica may grant a lease and another release it, so only their sums compare.
type LeaseFlow struct {
	Granted, Released atomic.Int64

	mu          sync.Mutex
	heldSeconds float64 // with large costs, an integer would overflow
}

// HeldSeconds returns how long the released ones were held, in all.
func (f *LeaseFlow) HeldSeconds() float64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.heldSeconds
}

func (f *LeaseFlow) noteReleased(permits int64, held time.Duration) {
	f.Released.Add(permits)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.heldSeconds += float64(permits) * held.Seconds()
}

// Leases returns the engine's counts of leases.
func (e *Engine) Leases() *LeaseFlow { return &e.leases }

// Release ends the leases that a [Decision.Ticket] names. How long they were held is only for [LeaseFlow], and may be 0.
func (e *Engine) Release(ctx context.Context, ticket string, held time.Duration) error {
	claims, err := limiters.ParseTicket(ticket)
	if err != nil {
		return err
	}
	return e.refund(ctx, claims, held)
}

// Renew restarts the timeouts of the leases that a [Decision.Ticket] names.
func (e *Engine) Renew(ctx context.Context, ticket string) error {
	claims, err := limiters.ParseTicket(ticket)
	if err != nil {
		return err
	}
	return e.gate.Renew(ctx, claims)
}

func (e *Engine) refund(ctx context.Context, claims []limiters.Claim, held time.Duration) error {
	permits := leasedPermits(claims)
	if err := e.gate.Refund(ctx, claims); err != nil {
		return err
	}
	e.leases.noteReleased(permits, held)
	return nil
}

func leasedPermits(claims []limiters.Claim) (permits int64) {
	for i := range claims {
		if claims[i].Leased() {
			permits += claims[i].Cost
		}
	}
	return permits
}
