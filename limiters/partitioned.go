package limiters

import (
	"context"
	"errors"
	"hash/maphash"
)

// Partition says which limiter a resource draws on. Make one with [Limit], [NoLimit] or [Custom].
type Partition[K comparable] struct {
	key       K
	rule      *Rule
	create    func(K) Limiter
	unlimited bool
}

// Limit is the partition that counts key by rule. Unlike a [Standalone] it has no
// clock while it is full: its ticks count from the charge that ends that.
func Limit[K comparable](key K, rule *Rule) Partition[K] {
	return Partition[K]{key: key, rule: rule}
}

// NoLimit is the partition that grants everything.
func NoLimit[K comparable](key K) Partition[K] {
	return Partition[K]{key: key, unlimited: true}
}

// Custom is the partition with a limiter of your own. The first request for key
// calls create, which must be quick and return a new limiter. That limiter is
// closed and dropped after ten to twenty idle seconds, and never while it is in use.
func Custom[K comparable](key K, create func(K) Limiter) Partition[K] {
	return Partition[K]{key: key, create: create}
}

// Partitioned is this package's [PartitionedLimiter].
type Partitioned[R any] struct {
	// plan adds to r all that the resource draws on.
	plan  func(resource R, r *request) error
	close func() error
}

// NewPartitioned returns a limiter that asks partitioner, on each call, where a
// resource belongs. The built-in partitions are counted in a [Memory] with these
// options, which keeps a 128-bit hash of each key and not the key.
func NewPartitioned[R any, K comparable](partitioner func(R) Partition[K], options MemoryOptions) *Partitioned[R] {
	low, high := maphash.MakeSeed(), maphash.MakeSeed()
	return newPartitioned(partitioner, NewGate(NewMemory(options), GateOptions{}), func(key K) ID {
		return makeID(maphash.Comparable(low, key), maphash.Comparable(high, key))
	})
}

// NewShared is [NewPartitioned] on a gate whose store other processes may use too. A counter is
// named by its rule's name and the [HashID] of its key. Limiters on one gate are chained in one
// call to its store, and closing one of them closes the gate.
func NewShared[R any](partitioner func(R) Partition[string], gate *Gate) *Partitioned[R] {
	return newPartitioned(partitioner, gate, func(key string) ID { return HashID([]byte(key)) })
}

func newPartitioned[R any, K comparable](partitioner func(R) Partition[K], gate *Gate, hash func(K) ID) *Partitioned[R] {
	custom := newCustomPartitions[K]()
	return &Partitioned[R]{
		plan: func(resource R, r *request) error {
			if gate.closed.Load() {
				return ErrClosed
			}
			switch p := partitioner(resource); {
			case p.rule != nil:
				r.addClaim(gate, p.rule, hash(p.key))
			case p.create != nil:
				return custom.plan(p.key, p.create, r)
			case !p.unlimited:
				return errors.New("limiters: the partition has no rule or limiter; NoLimit is the one that grants everything")
			}
			return nil
		},
		close: func() error {
			gate.close()
			return custom.close()
		},
	}
}

// Unpartitioned returns a limiter in which every resource draws on l. Closing it closes l.
func Unpartitioned[R any](l Limiter) *Partitioned[R] {
	return &Partitioned[R]{
		plan: func(_ R, r *request) error {
			r.addLimiter(l)
			return nil
		},
		close: l.Close,
	}
}

// Acquire is [Limiter.Acquire] on the resource's partition.
func (p *Partitioned[R]) Acquire(resource R, n int64) (Lease, error) {
	r, err := p.request(resource)
	if err != nil {
		return Lease{}, err
	}
	return r.acquire(n)
}

// Wait is [Limiter.Wait] on the resource's partition.
func (p *Partitioned[R]) Wait(ctx context.Context, resource R, n int64) (Lease, error) {
	r, err := p.request(resource)
	if err != nil {
		return Lease{}, err
	}
	return r.wait(ctx, n)
}

// Available is [Limiter.Available] on the resource's partition. With no limit it is [math.MaxInt64].
func (p *Partitioned[R]) Available(resource R) int64 {
	r, err := p.request(resource)
	if err != nil {
		return 0
	}
	return r.available()
}

// Close closes every partition.
func (p *Partitioned[R]) Close() error { return p.close() }

func (p *Partitioned[R]) request(resource R) (*request, error) {
	r := newRequest()
	if err := p.plan(resource, r); err != nil {
		r.recycle()
		return nil, err
	}
	return r, nil
}
