package limiters

import (
	"math/rand/v2"
	"time"
	"weak"
)

const (
	sweepInterval = time.Second
	// sweepBatch is the number of slots that a sweep looks at under one lock.
	sweepBatch = 256
	// A sweep goes on while at least one counter in sweepYield has expired.
	sweepYield = 8

	// sampleSize is the number of counters among which one is dropped at the cap.
	sampleSize = 16
	// maxSampled bounds the search for them among counters that cannot be dropped.
	maxSampled = 1024
)

// whileAlive calls work at each interval until nothing else refers to owner.
func whileAlive[T any](owner *T, interval time.Duration, work func(*T)) {
	ref := weak.Make(owner)
	var run func()
	run = func() {
		if owner := ref.Value(); owner != nil {
			work(owner)
			time.AfterFunc(interval, run)
		}
	}
	time.AfterFunc(interval, run)
}

// sweep drops expired counters. It looks at a batch of each shard, and goes on only
// while that pays, so its cost follows what has expired and not what is stored.
func (m *Memory) sweep() {
	now := second(m.now())
	for i := range m.shards {
		for more := true; more; {
			var removed int
			removed, more = m.shards[i].sweepBatch(now)
			m.count.Add(-int64(removed))
		}
	}
}

func (s *shard) sweepBatch(now uint32) (removed int, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &s.table
	before, live := t.count, 0
	if s.cursor >= len(t.slots) {
		s.cursor = 0
	}
	for range min(sweepBatch, len(t.slots)) {
		// A removal may move another counter into the slot.
		for t.slots[s.cursor].expires != 0 && t.slots[s.cursor].expires <= now {
			s.leases.expireAll(&t.slots[s.cursor])
			s.removeLocked(s.cursor)
		}
		if t.slots[s.cursor].expires != 0 {
			live++
		}
		s.cursor = t.following(s.cursor)
	}
	more = t.count < before && (before-t.count)*sweepYield >= live
	if !more && t.sparse() {
		s.resizeLocked(now)
	}
	return before - t.count, more
}

// makeRoom drops counters for the n that claims have added. It tries for one
// more, which takes back any excess from a time when none could be dropped.
func (m *Memory) makeRoom(n int, claims []Claim) {
	m.evicting.Lock()
	defer m.evicting.Unlock()
	for range n + 1 {
		if m.count.Load() <= m.max {
			return
		}
		sample := sample{memory: m, spared: claims, now: second(m.now())}
		if !sample.take() {
			return
		}
		m.drop(&sample.lightest)
	}
}

// drop removes a counter, unless it was used or waited for after it was picked.
func (m *Memory) drop(victim *slot) {
	s := m.shardOf(victim.id)
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, found := s.table.find(victim.id); found && s.table.slots[i] == *victim && !m.awaited(victim.id) {
		s.leases.expireAll(&s.table.slots[i]) // one with live leases is never picked
		s.removeLocked(i)
		m.count.Add(-1)
		if victim.weightAt(second(m.now())) > 0 {
			m.dropped.Add(1)
		}
	}
}

// sample finds the counter whose loss matters least, among a few. It crosses
// shards, as under a small cap a throttled client may be alone in its own.
type sample struct {
	memory *Memory
	spared []Claim
	now    uint32

	seen, eligible int
	lightest       slot
	weight         float32
}

func (s *sample) take() (found bool) {
	start := rand.Uint64()
	for i := uint64(0); i < shardCount && !s.complete(); i++ {
		s.takeFrom(&s.memory.shards[(start+i)%shardCount], start/shardCount)
	}
	return s.eligible > 0
}

func (s *sample) complete() bool { return s.eligible >= sampleSize || s.seen >= maxSampled }

func (s *sample) takeFrom(from *shard, start uint64) {
	from.mu.Lock()
	defer from.mu.Unlock()
	t := &from.table
	if t.count == 0 {
		return
	}
	i := int(start % uint64(len(t.slots)))
	for left := t.count; left > 0 && !s.complete(); i = t.following(i) {
		if t.slots[i].expires != 0 {
			left--
			s.consider(&t.slots[i])
		}
	}
}

func (s *sample) consider(counter *slot) {
	s.seen++
	weight := counter.weightAt(s.now)
	if weight == pinned {
		return
	}
	if s.eligible == 0 || weight < s.weight {
		if s.isSpared(counter.id) {
			return
		}
		s.lightest, s.weight = *counter, weight
	}
	s.eligible++
}

func (s *sample) isSpared(id counterID) bool {
	for i := range s.spared {
		if s.spared[i].counter() == id {
			return true
		}
	}
	return s.memory.awaited(id)
}

// weightAt allows for the permits that have returned since the counter was saved,
// taking them to come evenly between its next tick and its expiry.
func (s *slot) weightAt(now uint32) float32 {
	switch next := second(s.next); {
	case s.expires <= now:
		return 0
	case s.weight == pinned || now <= next:
		return s.weight
	default:
		return s.weight * float32(s.expires-now) / float32(s.expires-next)
	}
}
