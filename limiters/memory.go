package limiters

import (
	"cmp"
	"context"
	"math/bits"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// DefaultMaxPartitions is the number of counters that a memory store keeps unless it is told otherwise.
const DefaultMaxPartitions = 2_000_000

// shardCount is the width of the mask that says which shards a request locks.
const shardCount = 64

// MemoryOptions configures a [Memory].
type MemoryOptions struct {
	// MaxPartitions caps the number of counters; 0 means [DefaultMaxPartitions].
	MaxPartitions int
	// Now is the store's time, which must not run backwards; nil means the real one. It is called from any goroutine.
	Now func() time.Time
}

// Memory is a [Store] in this process. A bucket or a fixed window takes at most
// 75 bytes, and a counter is dropped soon after its permits have all returned.
//
// At the cap a new counter is admitted and, of a small sample, the one with the
// smallest used fraction is dropped, which gives its client a fresh start. One
// with leases or waiters never is. A Memory needs no closing.
type Memory struct {
	clock func() time.Time // nil: the real one
	epoch time.Time
	seed  hashSeed
	max   int64
	// awaited reports whether anybody waits for a counter.
	awaited func(counterID) bool

	count   atomic.Int64
	dropped atomic.Uint64
	// evicting is taken before any shard's lock. Two evictions at once could pick the
	// same light counter, and leave a throttled client as the second one's only choice.
	evicting sync.Mutex
	shards   [shardCount]shard
}

// NewMemory returns an empty store.
func NewMemory(options MemoryOptions) *Memory {
	m := &Memory{
		clock:   options.Now,
		seed:    hashSeed{rand.Uint64(), rand.Uint64()}, // ChaCha8, seeded by the system
		max:     int64(cmp.Or(max(options.MaxPartitions, 0), DefaultMaxPartitions)),
		awaited: func(counterID) bool { return false },
	}
	m.epoch = m.wallTime()
	for i := range m.shards {
		m.shards[i].table.seed = &m.seed
	}
	whileAlive(m, sweepInterval, (*Memory).sweep)
	return m
}

// Do implements [Store]. It never fails.
func (m *Memory) Do(_ context.Context, op Op, claims []Claim) (bool, error) {
	m.open(claims)
	granted := Step(op, claims)
	m.commit(claims)
	return granted, nil
}

// Partitions returns the number of counters that the store holds.
func (m *Memory) Partitions() int { return int(m.count.Load()) }

// Dropped returns the number of counters that were dropped at the cap while still in use.
func (m *Memory) Dropped() uint64 { return m.dropped.Load() }

func (m *Memory) now() int64 {
	if m.clock != nil {
		return int64(m.clock().Sub(m.epoch))
	}
	return int64(time.Since(m.epoch)) // which reads one clock, where Now reads two
}

// timeFor returns the time that a rule goes by, when the store's own is now.
func (m *Memory) timeFor(rule *Rule, now int64) int64 {
	if rule.kind == KindQuota {
		return m.wallTime().UnixNano()
	}
	return now
}

func (m *Memory) wallTime() time.Time {
	if m.clock != nil {
		return m.clock()
	}
	return time.Now()
}

// shardOf uses the hash's low bits, and a table its high ones.
func (m *Memory) shardOf(id counterID) *shard { return &m.shards[m.seed.hash(id)%shardCount] }

func (m *Memory) open(claims []Claim) {
	var mask uint64
	for i := range claims {
		c := &claims[i]
		c.hash = m.seed.hash(c.counter())
		mask |= 1 << (c.hash % shardCount)
	}
	for ; mask != 0; mask &= mask - 1 {
		m.shards[bits.TrailingZeros64(mask)].mu.Lock()
	}
	// Read under the locks, time never runs backwards for a counter.
	now := m.now()
	for i := range claims {
		c := &claims[i]
		c.Now, c.opened = m.timeFor(c.Rule, now), now
		m.shards[c.hash%shardCount].loadLocked(c)
	}
}

func (m *Memory) commit(claims []Claim) {
	var mask uint64
	added := 0
	for i := range claims {
		index := claims[i].hash % shardCount
		mask |= 1 << index
		s := &m.shards[index]
		added -= s.table.count
		s.saveLocked(&claims[i])
		added += s.table.count
	}
	for ; mask != 0; mask &= mask - 1 {
		m.shards[bits.TrailingZeros64(mask)].mu.Unlock()
	}
	if added != 0 && m.count.Add(int64(added)) > m.max && added > 0 {
		m.makeRoom(added, claims)
	}
}
