package limiters

// Queued returns the permits that are waited for.
func (l *Standalone) Queued() (permits int64) {
	l.gate.mu.Lock()
	defer l.gate.mu.Unlock()
	for _, q := range l.gate.queues {
		permits += q.permits
	}
	return permits
}

// Bookkeeping returns the number of queues and groups that the gate remembers.
func (g *Gate) Bookkeeping() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.queues) + len(g.groupWaiters)
}

const MaxRefusals = maxRefusals

// Remembered returns the number of states that the cache holds.
func (r *RefusalCache) Remembered() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.newer) + len(r.older)
}
