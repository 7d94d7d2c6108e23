package limiters

import (
	"context"
	"errors"
	"time"
)

var (
	// ErrClosed is the error of a request to a limiter that was closed.
	ErrClosed = errors.New("limiters: the limiter is closed")
	// ErrStoreFailed is wrapped by the error of a store that could not decide.
	ErrStoreFailed = errors.New("limiters: the store has failed")
	// ErrExceedsLimit is the error of a request for more permits than can ever be free.
	ErrExceedsLimit = errors.New("limiters: the request exceeds the limit")
)

// Limiter hands out permits. Release each lease when the work is done.
//
// To write your own, make its leases with [Grant] and [Refuse].
type Limiter interface {
	// Acquire takes n permits if they are free now. For n = 0 it takes none,
	// and is granted if at least one is free.
	Acquire(n int64) (Lease, error)
	// Wait is Acquire, except that the request waits its turn if the queue has
	// room. If ctx ends first, nothing is taken and the error is the context's.
	// A request whose turn is known to come after ctx's deadline is refused at once.
	Wait(ctx context.Context, n int64) (Lease, error)
	// Available returns the number of permits that are free.
	Available() int64
	// IdleFor returns how long every permit has been free, or false if some are in use.
	IdleFor() (time.Duration, bool)
	// Close refuses all waiters. Later requests fail with [ErrClosed].
	Close() error
}

// PartitionedLimiter is a [Limiter] whose permits depend on the resource that they are for.
type PartitionedLimiter[R any] interface {
	Acquire(resource R, n int64) (Lease, error)
	Wait(ctx context.Context, resource R, n int64) (Lease, error)
	Available(resource R) int64
	Close() error
}
