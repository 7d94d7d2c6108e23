package limiters

import (
	"context"
	"errors"
)

// Resetter is a [Store] whose counters can be cleared.
type Resetter interface {
	// Reset makes the rule's counter for a partition as good as new or, if partition is nil,
	// all its counters. It returns how many there were. Their leases no longer count.
	Reset(ctx context.Context, rule *Rule, partition *ID) (int, error)
}

func reset(ctx context.Context, store Store, rule *Rule, partition *ID) (int, error) {
	resetter, ok := store.(Resetter)
	if !ok {
		return 0, errors.New("limiters: the store cannot reset counters")
	}
	return resetter.Reset(ctx, rule, partition)
}

// Reset is [Resetter.Reset] on the gate's store. It serves those who were waiting.
func (g *Gate) Reset(ctx context.Context, rule *Rule, partition *ID) (int, error) {
	defer g.serveAll()
	return reset(ctx, g.store, rule, partition)
}

// ResetLocal is for a process whose shared store another has just reset. It clears only
// what this one counted during outages and its remembered refusals, and serves those who were waiting.
func (g *Gate) ResetLocal(ctx context.Context, rule *Rule, partition *ID) (removed int, err error) {
	defer g.serveAll()
	if fallback, ok := g.store.(*Fallback); ok {
		removed, err = fallback.local.Reset(ctx, rule, partition)
	}
	if cache := refusalCacheOf(g.store); cache != nil {
		cache.forgetAll()
	}
	return removed, err
}

// Recheck asks the store again on behalf of each queue. A reset by another process tells
// this one nothing, so one that shares a store calls it from time to time.
func (g *Gate) Recheck() {
	cache := refusalCacheOf(g.store)
	for _, q := range g.allQueues() {
		if cache != nil {
			cache.forgetCounter(q.counter)
		}
		q.serve()
	}
}

func refusalCacheOf(store Store) *RefusalCache {
	if fallback, ok := store.(*Fallback); ok {
		store = fallback.store
	}
	cache, _ := store.(*RefusalCache)
	return cache
}

// Reset implements [Resetter]. For a whole rule it looks at every counter, a shard at a time.
func (m *Memory) Reset(_ context.Context, rule *Rule, partition *ID) (removed int, _ error) {
	if partition != nil {
		id := rule.counter(partition.words())
		removed = m.shardOf(id).removeCounter(id)
	} else {
		for i := range m.shards {
			removed += m.shards[i].removeRule(rule)
		}
	}
	m.count.Add(-int64(removed))
	return removed, nil
}

func (s *shard) removeCounter(id counterID) (removed int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, found := s.table.find(id); found {
		s.removeLocked(i)
		return 1
	}
	return 0
}

func (s *shard) removeRule(rule *Rule) (removed int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.table.slots {
		// A removal may move another counter into the slot.
		for slot := &s.table.slots[i]; slot.expires != 0 && rule.owns(slot.id); removed++ {
			s.removeLocked(i)
		}
	}
	return removed
}

// Reset implements [Resetter], for the store and for what was counted without it.
func (f *Fallback) Reset(ctx context.Context, rule *Rule, partition *ID) (int, error) {
	local, _ := f.local.Reset(ctx, rule, partition)
	stored, err := reset(ctx, f.store, rule, partition)
	return local + stored, err
}

// Reset implements [Resetter]. It forgets all that it remembers.
func (r *RefusalCache) Reset(ctx context.Context, rule *Rule, partition *ID) (int, error) {
	defer r.forgetAll()
	return reset(ctx, r.store, rule, partition)
}

func (r *RefusalCache) forgetAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refunds.Add(1)
	r.newer, r.older = nil, nil
	r.size.Store(0)
}

func (r *RefusalCache) forgetCounter(counter counterID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.newer, counter)
	delete(r.older, counter)
}
