package limiters

import (
	"context"
	"hash/maphash"
	"time"
)

// Partitioned is this package's [PartitionedLimiter].
type Partitioned[R any] struct {
	// plan adds to r all that the resource draws on.
	plan  func(resource R, r *request) error
	close func() error
	// try is plan for a call that may be direct. It decides one that is, and then returns no request.
	try func(resource R, n int64, mayWait bool) (retryAfter time.Duration, r *request, err error)
}

// newPartitioned returns a limiter that has no direct calls.
func newPartitioned[R any](plan func(R, *request) error, closeAll func() error) *Partitioned[R] {
	return &Partitioned[R]{plan, closeAll, func(resource R, _ int64, _ bool) (time.Duration, *request, error) {
		r := newRequest()
		return 0, r, plan(resource, r)
	}}
}

// NewPartitioned returns a limiter that asks partitioner, on each call, where a
// resource belongs. The built-in partitions are counted in a [Memory] with these
// options, which keeps a 128-bit hash of each key and not the key.
func NewPartitioned[R any, K comparable](partitioner func(R) Partition[K], options MemoryOptions) *Partitioned[R] {
	memory, low, high := NewMemory(options), maphash.MakeSeed(), maphash.MakeSeed()
	all := newPartitions(NewGate(memory, GateOptions{}), func(key K) (_, _ uint64) {
		return maphash.Comparable(low, key), maphash.Comparable(high, key)
	})
	l := partitionedBy(partitioner, all)
	l.try = func(resource R, n int64, mayWait bool) (time.Duration, *request, error) {
		p := partitioner(resource)
		if p.rule != nil && all.gate.direct(p.rule, n, mayWait) {
			if retryAfter, found := memory.take(p.rule, p.rule.counter(all.hash(p.key)), n); found {
				return retryAfter, nil, nil
			}
		}
		r := newRequest()
		return 0, r, all.plan(p, r)
	}
	return l
}

// NewShared is [NewPartitioned] on a gate whose store other processes may use too. A counter is
// named by its rule's name and the [HashID] of its key. Limiters on one gate are chained in one
// call to its store, and closing one of them closes the gate.
func NewShared[R any](partitioner func(R) Partition[string], gate *Gate) *Partitioned[R] {
	return partitionedBy(partitioner, newPartitions(gate, func(key string) (_, _ uint64) {
		id := HashID([]byte(key))
		return id.words()
	}))
}

func partitionedBy[R any, K comparable](partitioner func(R) Partition[K], all *partitions[K]) *Partitioned[R] {
	return newPartitioned(func(resource R, r *request) error { return all.plan(partitioner(resource), r) }, all.close)
}

// Unpartitioned returns a limiter in which every resource draws on l. Closing it closes l.
func Unpartitioned[R any](l Limiter) *Partitioned[R] {
	return newPartitioned(func(_ R, r *request) error {
		r.addLimiter(l)
		return nil
	}, l.Close)
}

// Acquire is [Limiter.Acquire] on the resource's partition.
func (p *Partitioned[R]) Acquire(resource R, n int64) (Lease, error) {
	return p.take(context.Background(), resource, n, false)
}

// Wait is [Limiter.Wait] on the resource's partition.
func (p *Partitioned[R]) Wait(ctx context.Context, resource R, n int64) (Lease, error) {
	if err := ctx.Err(); err != nil {
		return Lease{}, err
	}
	return p.take(ctx, resource, n, true)
}

func (p *Partitioned[R]) take(ctx context.Context, resource R, n int64, mayWait bool) (Lease, error) {
	switch retryAfter, r, err := p.try(resource, n, mayWait); {
	case err != nil:
		r.recycle()
		return Lease{}, err
	case r != nil:
		return r.take(ctx, n, mayWait)
	default:
		return leaseAfter(retryAfter), nil
	}
}

// Available is [Limiter.Available] on the resource's partition. With no limit it is [math.MaxInt64].
func (p *Partitioned[R]) Available(resource R) int64 {
	r := newRequest()
	if err := p.plan(resource, r); err != nil {
		r.recycle()
		return 0
	}
	return r.available()
}

// Close closes every partition.
func (p *Partitioned[R]) Close() error { return p.close() }
