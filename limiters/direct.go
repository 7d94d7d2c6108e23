package limiters

import "time"

// Most calls to a limiter draw on one counter of this process, meet no queue and leave nothing
// to release. They need no [request] and no [Claim], which would cost more than all the rest.

// direct reports whether a call for n permits of a rule is such a call.
func (g *Gate) direct(rule *Rule, n int64, mayWait bool) bool {
	return rule.kind != KindConcurrency && n > 0 && n <= rule.limit && (!mayWait || rule.queue.Limit == 0) &&
		g.waiters.Load() == 0 && !g.closed.Load()
}

// take is [Step] for a direct call. It returns how long until the permits are free, or 0 if it has taken them.
// Either way, some are then in use.
func (r *Rule) take(s *State, now, n int64) (retryAfter time.Duration) {
	if r.advance(s, now); !r.fits(s, n) {
		return r.timeToServe(s, now, n)
	}
	r.charge(s, now, n)
	return 0
}

// leaseAfter is the answer to a direct call.
func leaseAfter(retryAfter time.Duration) Lease {
	if retryAfter == 0 {
		return grant(nil)
	}
	return Lease{reason: limited, number: int64(retryAfter)}
}

func (l *loneCounter) take(rule *Rule, n int64) (retryAfter time.Duration) {
	l.mu.Lock()
	retryAfter = rule.take(&l.state, l.nowLocked(rule), n)
	l.mu.Unlock()
	return retryAfter
}

// take does nothing unless it has the counter already, as a new one may need room.
func (m *Memory) take(rule *Rule, id counterID, n int64) (retryAfter time.Duration, found bool) {
	hash := m.seed.hash(id)
	s := &m.shards[hash%shardCount]
	s.mu.Lock()
	defer s.mu.Unlock()
	opened := m.now()
	i, found := s.table.findHashed(id, hash)
	if !found {
		return 0, false
	}
	slot, now := &s.table.slots[i], m.timeFor(rule, opened)
	state := State{Used: slot.used, Next: slot.next}
	if rule.hasLedger() {
		state.Holds = s.ledgers[id]
	}
	if retryAfter = rule.take(&state, now, n); rule.hasLedger() {
		s.ledgers[id] = state.Holds
	}
	slot.used, slot.next = state.Used, state.Next
	slot.expires = secondAfter(opened + int64(rule.timeToFull(&state, now)))
	slot.weight = rule.weigh(state.Used, retryAfter == 0)
	return retryAfter, true
}
