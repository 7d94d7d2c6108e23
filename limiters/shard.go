package limiters

import (
	"maps"
	"math"
	"sync"
	"time"
)

// shard is the part of a memory store that one lock guards.
type shard struct {
	mu    sync.Mutex
	table table
	// ledgers has the holds of the counters that have any.
	ledgers map[counterID][]Hold
	// spare has the arrays of ledgers that ended, so that a new one need not allocate.
	spare  [][]Hold
	cursor int // where the next sweep begins

	leases LeaseCounts

	_ [24]byte // keeps neighbouring locks out of one cache line
}

const (
	maxSpareLedgers = 16
	maxSpareHolds   = 32
	// pinned is the weight of a counter that must not be dropped.
	pinned = math.MaxFloat32
)

func (s *shard) loadLocked(c *Claim) {
	id := c.counter()
	i, found := s.table.findHashed(id, c.hash)
	c.State, c.slot = State{}, i
	if found {
		c.State.Used, c.State.Next = s.table.slots[i].used, s.table.slots[i].next
	}
	if !c.Rule.hasLedger() {
		return
	}
	c.State.Holds = s.ledgers[id]
	if found && c.Rule.kind == KindConcurrency {
		s.leases.expire(&s.table.slots[i], c.State.lapsed(c.Now))
	}
	if last := len(s.spare) - 1; c.State.Holds == nil && last >= 0 {
		c.State.Holds, s.spare = s.spare[last], s.spare[:last]
	}
}

func (s *shard) saveLocked(c *Claim) {
	id := c.counter()
	i, found := s.table.findAgain(id, c.slot)
	saved := slot{id: id, used: c.State.Used, next: c.State.Next, expires: expiry(c), weight: c.Rule.weigh(c.State.Used, c.Fits)}
	if c.Rule.hasLedger() {
		s.saveLedgerLocked(id, c)
	}
	if c.Rule.kind == KindConcurrency {
		s.leases.Held += saved.used
		if found {
			s.leases.forget(&s.table.slots[i])
		}
	}
	if c.State.Used == 0 {
		if found {
			s.table.remove(i)
		}
		return
	}
	if found {
		// Other leases may outlast the claim's own.
		if c.Rule.kind == KindConcurrency {
			saved.expires = max(saved.expires, s.table.slots[i].expires)
		}
		s.table.slots[i] = saved
		return
	}
	if s.table.crowded() {
		s.resizeLocked(second(c.opened))
	}
	s.table.insert(&saved)
}

func (s *shard) saveLedgerLocked(id counterID, c *Claim) {
	holds := c.State.Holds
	c.State.Holds = nil // they are the store's, and the claim outlives the lock
	if c.State.Used == 0 {
		s.recycleLocked(holds)
		delete(s.ledgers, id)
		return
	}
	if s.ledgers == nil {
		s.ledgers = map[counterID][]Hold{}
	}
	s.ledgers[id] = holds
}

func (s *shard) recycleLocked(holds []Hold) {
	if cap(holds) > 0 && cap(holds) <= maxSpareHolds && len(s.spare) < maxSpareLedgers {
		s.spare = append(s.spare, holds[:0])
	}
}

func (s *shard) removeLocked(i int) {
	id := s.table.slots[i].id
	s.leases.forget(&s.table.slots[i])
	s.recycleLocked(s.ledgers[id])
	delete(s.ledgers, id)
	s.table.remove(i)
}

// resizeLocked fits the shard to its counters that have not expired.
func (s *shard) resizeLocked(now uint32) {
	before := len(s.table.slots)
	s.table.resize(func(counter *slot) bool {
		if counter.expires <= now {
			// Its array is not recycled: another claim of the request being saved may have loaded it.
			delete(s.ledgers, counter.id)
			s.leases.expireAll(counter)
		}
		return counter.expires > now
	})
	if len(s.table.slots) < before && s.ledgers != nil {
		// A map never gives memory back, and neither does its clone.
		s.ledgers = maps.Collect(maps.All(s.ledgers))
	}
}

func second(now int64) uint32 { return uint32(now / int64(time.Second)) }

func secondAfter(t int64) uint32 { return uint32(min(t/int64(time.Second)+1, math.MaxUint32)) }

// expiry returns a second by which the claim's counter is as good as new or, for a
// concurrency limit, by which the claim's own lease has ended.
func expiry(c *Claim) uint32 {
	end := c.opened
	if c.Rule.kind != KindConcurrency {
		end += int64(c.Reset)
	} else if i := c.State.findHold(c.Receipt); i >= 0 {
		end = max(end, c.State.Holds[i].Until)
	}
	return secondAfter(end)
}

// weigh returns the used fraction of one of the rule's counters. Of two that are used
// alike, one that is refusing weighs a little more.
func (r *Rule) weigh(used int64, fits bool) float32 {
	if r.kind == KindConcurrency {
		return pinned
	}
	if r.disposable {
		return 0
	}
	fraction := float32(used) / float32(max(r.limit, 1))
	if !fits {
		return fraction * 1.001
	}
	return fraction
}
