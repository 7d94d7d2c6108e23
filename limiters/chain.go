package limiters

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"
)

// Chain returns a limiter that grants a request only if all of links do.
//
// This package's limiters are charged together, all or nothing, and a request that
// waits for one holds no permits of the others. Limiters of your own are asked
// first, in order, and their leases are released if the rest refuse.
// Links on different stores, of which one is shared, are charged [InTurn].
// Closing the chain closes its links.
func Chain(links ...Limiter) Limiter { return chain(slices.Clone(links)) }

// ChainPartitioned is [Chain] for partitioned limiters.
func ChainPartitioned[R any](links ...PartitionedLimiter[R]) *Partitioned[R] {
	links = slices.Clone(links)
	return newPartitioned(func(resource R, r *request) error {
		for _, link := range links {
			if ours, ok := link.(*Partitioned[R]); !ok {
				r.custom = append(r.custom, bound[R]{link, resource})
			} else if err := ours.plan(resource, r); err != nil {
				return err
			}
		}
		return nil
	}, func() error { return closeAll(links) })
}

type chain []Limiter

func (c chain) Acquire(n int64) (Lease, error) { return c.request().acquire(n) }

func (c chain) Wait(ctx context.Context, n int64) (Lease, error) { return c.request().wait(ctx, n) }

func (c chain) Available() int64 { return c.request().available() }

func (c chain) IdleFor() (time.Duration, bool) {
	shortest := Never
	for _, link := range c {
		idleFor, idle := link.IdleFor()
		if !idle {
			return 0, false
		}
		shortest = min(shortest, idleFor)
	}
	return shortest, true
}

func (c chain) Close() error { return closeAll(c) }

func (c chain) request() *request {
	r := newRequest()
	for _, link := range c {
		r.addLimiter(link)
	}
	return r
}

func closeAll[C io.Closer](closers []C) (err error) {
	for _, c := range closers {
		err = errors.Join(err, c.Close())
	}
	return err
}

// bound is a user's partitioned limiter, for one resource.
type bound[R any] struct {
	limiter  PartitionedLimiter[R]
	resource R
}

func (b bound[R]) Acquire(n int64) (Lease, error) { return b.limiter.Acquire(b.resource, n) }

func (b bound[R]) Wait(ctx context.Context, n int64) (Lease, error) {
	return b.limiter.Wait(ctx, b.resource, n)
}

func (b bound[R]) Available() int64 { return b.limiter.Available(b.resource) }
