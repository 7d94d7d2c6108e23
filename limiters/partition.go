package limiters

import "errors"

// Partition says which limiter a resource draws on. Make one with [Limit], [NoLimit] or [Custom].
type Partition[K comparable] struct {
	key    K
	rule   *Rule
	create func(K) Limiter
}

// noLimit marks the partitions from [NoLimit]. A field for that would keep a Partition[string] out of registers.
var noLimit = new(Rule)

// Limit is the partition that counts key by rule. Unlike a [Standalone] it has no
// clock while it is full: its ticks count from the charge that ends that.
func Limit[K comparable](key K, rule *Rule) Partition[K] {
	return Partition[K]{key: key, rule: rule}
}

// NoLimit is the partition that grants everything.
func NoLimit[K comparable](key K) Partition[K] {
	return Partition[K]{key: key, rule: noLimit}
}

// Custom is the partition with a limiter of your own. The first request for key
// calls create, which must be quick and return a new limiter. That limiter is
// closed and dropped after ten to twenty idle seconds, and never while it is in use.
func Custom[K comparable](key K, create func(K) Limiter) Partition[K] {
	return Partition[K]{key: key, create: create}
}

// partitions is where a limiter's partitions are counted.
type partitions[K comparable] struct {
	gate   *Gate
	hash   func(K) (low, high uint64)
	custom *customPartitions[K]
}

func newPartitions[K comparable](gate *Gate, hash func(K) (low, high uint64)) *partitions[K] {
	return &partitions[K]{gate, hash, newCustomPartitions[K]()}
}

// plan makes r draw on p.
func (all *partitions[K]) plan(p Partition[K], r *request) error {
	switch {
	case all.gate.closed.Load():
		return ErrClosed
	case p.rule == noLimit:
	case p.rule != nil:
		r.addClaim(all.gate, p.rule, makeID(all.hash(p.key)))
	case p.create != nil:
		return all.custom.plan(p.key, p.create, r)
	default:
		return errors.New("limiters: the partition has no rule or limiter; NoLimit is the one that grants everything")
	}
	return nil
}

func (all *partitions[K]) close() error {
	all.gate.close()
	return all.custom.close()
}
