package limiters

// LeaseCounts is what has become of a [Memory]'s leases. A lease counts once for each permit that it holds.
type LeaseCounts struct {
	// Held is those that have been neither released nor found to have expired.
	Held int64
	// Expired is those that reached their timeout. They are found at their counter's
	// next use or, when all its leases have expired, as it is swept away.
	Expired int64
}

// Leases counts the leases of all concurrency limits.
func (m *Memory) Leases() (total LeaseCounts) {
	for i := range m.shards {
		s := &m.shards[i]
		s.mu.Lock()
		total.Held += s.leases.Held
		total.Expired += s.leases.Expired
		s.mu.Unlock()
	}
	return total
}

func (s *slot) leased() int64 {
	if s.weight != pinned {
		return 0
	}
	return s.used
}

// expire takes the permits out of the counter too, so that its removal does not count them again.
func (l *LeaseCounts) expire(counter *slot, permits int64) {
	counter.used -= permits
	l.Held -= permits
	l.Expired += permits
}

func (l *LeaseCounts) expireAll(counter *slot) { l.expire(counter, counter.leased()) }

func (l *LeaseCounts) forget(counter *slot) { l.Held -= counter.leased() }

// lapsed returns the permits that advancing a ledger to now will free.
func (s *State) lapsed(now int64) (permits int64) {
	if now < s.Next {
		return 0
	}
	for _, h := range s.Holds {
		if h.Until <= now {
			permits += h.Permits
		}
	}
	return permits
}
