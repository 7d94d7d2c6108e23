package limiters

// Prolonger is a [Store] that drops a counter when it is due to be full, and can be told that this will be later.
type Prolonger interface {
	// Prolong keeps each of a bucket's counters until this version of its rule would have refilled it.
	// It may return before it has done so, and does what it can if the store fails.
	Prolong(rule *Rule)
}

func prolong(store Store, rule *Rule) {
	if p, ok := store.(Prolonger); ok {
		p.Prolong(rule)
	}
}

// Prolong implements [Prolonger]. It looks at every counter, a shard at a time.
func (m *Memory) Prolong(rule *Rule) {
	now := m.now()
	for i := range m.shards {
		m.shards[i].prolong(rule, now)
	}
}

func (s *shard) prolong(rule *Rule, now int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.table.slots {
		if slot := &s.table.slots[i]; slot.expires > second(now) && rule.owns(slot.id) {
			c := []Claim{{Rule: rule, State: State{Used: slot.used, Next: slot.next}, Now: now, opened: now}}
			Step(Peek, c)
			slot.expires = max(slot.expires, expiry(&c[0]))
		}
	}
}

// Prolong implements [Prolonger].
func (f *Fallback) Prolong(rule *Rule) {
	f.local.Prolong(rule.share(f.sharers()))
	prolong(f.store, rule)
}

// Prolong implements [Prolonger].
func (r *RefusalCache) Prolong(rule *Rule) { prolong(r.store, rule) }
