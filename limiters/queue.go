package limiters

import (
	"container/list"
	"math"
	"sync"
	"sync/atomic"
)

// newcomer is the arrival of a request that has not waited: later than all who do.
const newcomer = math.MaxUint64

// queue holds the requests that wait for one counter. It has no goroutine:
// whoever may have made room, or its timer, serves it.
type queue struct {
	gate    *Gate
	counter counterID
	rule    ID
	group   string

	// turn is held to join, leave or serve the queue, and so across calls to the store.
	turn      sync.Mutex
	stopTimer func() bool
	servings  atomic.Uint64 // those that have ended
	due       atomic.Bool   // one is about to begin

	// These are written under turn and gate.mu together, and read under either.
	order   Order
	waiters list.List // of *waiter, oldest first
	permits int64

	users int // under gate.mu; the queue exists while it has any
}

// useQueue returns the claim's queue, which it makes if need be. The caller must call done.
func (g *Gate) useQueue(c *Claim) *queue {
	g.mu.Lock()
	defer g.mu.Unlock()
	counter := c.counter()
	q := g.queues[counter]
	if q == nil {
		if g.queues == nil {
			g.queues, g.groupWaiters = map[counterID]*queue{}, map[string]int{}
		}
		q = &queue{gate: g, counter: counter, rule: c.Rule.key, group: c.Rule.queue.Group}
		g.queues[counter] = q
	}
	q.users++
	return q
}

func (q *queue) done() {
	g := q.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if q.users--; q.users == 0 {
		delete(g.queues, q.counter)
	}
}

func (g *Gate) existingQueue(counter counterID) *queue {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.queues[counter]
}

func (g *Gate) awaited(counter counterID) bool {
	return g.waiters.Load() > 0 && g.existingQueue(counter) != nil
}

// ahead returns the permits that the counter's queue would serve before a request with this arrival.
func (g *Gate) ahead(counter counterID, arrival uint64) int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	q := g.queues[counter]
	if q == nil || q.waiters.Len() == 0 {
		return 0
	}
	older, newer := q.split(arrival)
	if q.order == NewestFirst {
		return newer
	}
	return older
}

// split returns the permits of the waiters that came before and after an arrival.
func (q *queue) split(arrival uint64) (older, newer int64) {
	switch last := waiterAt(q.waiters.Back()); {
	case last.arrival < arrival:
		return q.permits, 0
	case last.arrival == arrival:
		return q.permits - last.claim.Cost, 0
	}
	e := q.waiters.Front()
	for ; waiterAt(e).arrival < arrival; e = e.Next() {
		older += waiterAt(e).claim.Cost
	}
	newer = q.permits - older
	if w := waiterAt(e); w.arrival == arrival {
		newer -= w.claim.Cost
	}
	return older, newer
}

func waiterAt(e *list.Element) *waiter {
	if e == nil {
		return nil
	}
	return e.Value.(*waiter)
}

func (q *queue) head() *waiter {
	if q.order == NewestFirst {
		return waiterAt(q.waiters.Back())
	}
	return waiterAt(q.waiters.Front())
}

// join puts w in the queue, and reports whether there was room.
func (q *queue) join(w *waiter) bool {
	servings := q.servings.Load()
	q.turn.Lock()
	defer q.turn.Unlock()
	// Permits may have returned a moment ago, and not been handed out yet. Those whom they serve take no room.
	if head := q.head(); head != nil && head.claim.Cost <= w.claim.Remaining && q.servings.Load() == servings {
		q.serveLocked()
	}
	before := q.head()
	joined := q.insertLocked(w)
	// Trying a new head also catches permits that returned since it was refused.
	if q.head() != before {
		q.serveLocked()
	}
	return joined
}

func (q *queue) insertLocked(w *waiter) bool {
	q.gate.mu.Lock()
	defer q.gate.mu.Unlock()
	q.order = w.claim.Rule.queue.Order
	displaced, found := q.findRoomLocked(w)
	if !found {
		return false
	}
	for _, old := range displaced {
		q.unlinkLocked(old)
	}
	q.linkLocked(w)
	// Told any sooner, they could see an empty queue and take the permits that w waits for.
	for _, old := range displaced {
		old.turn <- outcome{displaced: true}
	}
	return true
}

// findRoomLocked returns the waiters that must leave for w to join.
func (q *queue) findRoomLocked(w *waiter) (displaced []*waiter, found bool) {
	excess := q.permits + w.claim.Cost - w.claim.Rule.queue.Limit
	for e := q.waiters.Front(); excess > 0 || q.atCapLocked(len(displaced)); e = e.Next() {
		oldest := waiterAt(e)
		if q.order == OldestFirst || oldest == nil || oldest.arrival > w.arrival {
			return nil, false
		}
		displaced, excess = append(displaced, oldest), excess-oldest.claim.Cost
	}
	return displaced, true
}

// atCapLocked reports whether a cap on waiters is reached even once some have left this queue.
func (q *queue) atCapLocked(leaving int) bool {
	g := q.gate
	reached := func(n, limit int) bool { return limit > 0 && n-leaving >= limit }
	return reached(g.Waiters(), g.options.MaxWaiters) ||
		reached(g.groupWaiters[q.group], g.options.MaxGroupWaiters) ||
		reached(q.waiters.Len(), g.options.MaxPartitionWaiters)
}

// linkLocked needs both turn and gate.mu.
func (q *queue) linkLocked(w *waiter) {
	e := q.waiters.Back()
	for e != nil && waiterAt(e).arrival > w.arrival {
		e = e.Prev()
	}
	if e == nil {
		w.place = q.waiters.PushFront(w)
	} else {
		w.place = q.waiters.InsertAfter(w, e)
	}
	q.permits += w.claim.Cost
	q.gate.groupWaiters[q.group]++
	q.gate.waiters.Add(1)
}

// unlinkLocked needs both turn and gate.mu.
func (q *queue) unlinkLocked(w *waiter) {
	g := q.gate
	q.waiters.Remove(w.place)
	w.place = nil
	q.permits -= w.claim.Cost
	g.waiters.Add(-1)
	if g.groupWaiters[q.group]--; g.groupWaiters[q.group] == 0 {
		delete(g.groupWaiters, q.group)
	}
}

func (q *queue) removeLocked(w *waiter) {
	q.gate.mu.Lock()
	defer q.gate.mu.Unlock()
	q.unlinkLocked(w)
}

// leave takes w out of the queue. It reports false if w has had its turn meanwhile.
func (q *queue) leave(w *waiter) bool {
	q.turn.Lock()
	defer q.turn.Unlock()
	if w.place == nil {
		return false
	}
	wasHead := q.head() == w
	q.removeLocked(w)
	if wasHead {
		q.serveLocked()
	}
	return true
}

// revise brings the queue in line with the gate's rules. Its own is rule, or nil if that is gone.
func (q *queue) revise(rule *Rule) {
	q.turn.Lock()
	defer q.turn.Unlock()
	if rule != nil {
		q.gate.mu.Lock()
		q.order = rule.queue.Order
		q.gate.mu.Unlock()
	}
	for e := q.waiters.Front(); e != nil; {
		w := waiterAt(e)
		if e = e.Next(); !w.adoptRules() {
			q.removeLocked(w)
			w.turn <- outcome{verdict: Verdict{Reason: ReasonRetired}}
		}
	}
	q.serveLocked()
}
