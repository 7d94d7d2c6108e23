package limiters

import (
	"container/list"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxTogether is the most waiters of a queue that are at a shared store at once.
const maxTogether = 128

func (q *queue) serve() {
	q.turn.Lock()
	defer q.turn.Unlock()
	q.serveLocked()
}

// serveSoon has the queue served without waiting for it. Calls that come before it begins share one serving.
func (q *queue) serveSoon() {
	if q.due.Swap(true) {
		return
	}
	go func() {
		q.turn.Lock()
		defer q.turn.Unlock()
		q.due.Store(false)
		q.serveLocked()
	}()
}

// serveLocked gives waiters their turn, and stops at the first that does not fit.
func (q *queue) serveLocked() {
	defer q.servings.Add(1)
	for w := q.head(); w != nil; w = q.head() {
		verdict, err := w.try()
		free := q.roomAfter(w)
		if !q.answerLocked(w, outcome{verdict: verdict, err: err}) {
			q.wakeLocked(w.claim.wake)
			return
		}
		if free != nil {
			q.serveTogetherLocked(q.nextWithin(free))
		}
	}
	q.wakeLocked(Never)
}

// answerLocked lets w go, unless this queue is still the reason why it was refused.
func (q *queue) answerLocked(w *waiter, o outcome) (answered bool) {
	if o.verdict.Reason == ReasonLimited && w.claim.Refuses() && w.claim.canWait() {
		return false
	}
	q.removeLocked(w)
	w.turn <- o
	return true
}

// room has the permits that are known to be free on some counters.
type room map[counterID]int64

// roomAfter returns what w's try has left. It is nil unless there are others to serve together.
func (q *queue) roomAfter(w *waiter) room {
	if !q.gate.remote || q.waiters.Len() == 1 || w.claim.Remaining == 0 {
		return nil
	}
	free := make(room, len(w.claims))
	for i := range w.claims {
		free[w.claims[i].counter()] = w.claims[i].Remaining
	}
	return free
}

// reserve reports false if w would compete for a counter with those that have reserved before it.
// A counter of which nothing is known is left to the first that needs it.
func (free room) reserve(w *waiter) bool {
	for i := range w.claims {
		c := &w.claims[i]
		left, known := free[c.counter()]
		if known && left < max(c.Cost, 1) && !c.Shadow {
			return false
		}
		free[c.counter()] = left - c.Cost
	}
	return true
}

// nextWithin returns the waiters that there is room for, in their order.
func (q *queue) nextWithin(free room) (next []*waiter) {
	e, onward := q.waiters.Front(), (*list.Element).Next
	if q.order == NewestFirst {
		e, onward = q.waiters.Back(), (*list.Element).Prev
	}
	for ; e != nil && len(next) < maxTogether && free.reserve(waiterAt(e)); e = onward(e) {
		next = append(next, waiterAt(e))
	}
	return next
}

// serveTogetherLocked tries waiters all at once, so that they share a round trip. Each leaves room for
// those before it, so none passes at their expense. The last goes first: any later, it would count them twice.
func (q *queue) serveTogetherLocked(waiters []*waiter) {
	outcomes := make([]outcome, len(waiters))
	var begun atomic.Int64
	var tries sync.WaitGroup
	for range waiters {
		tries.Go(func() {
			i := len(waiters) - int(begun.Add(1))
			outcomes[i].verdict, outcomes[i].err = waiters[i].try()
		})
	}
	tries.Wait()
	for i, w := range waiters {
		q.answerLocked(w, outcomes[i])
	}
}

func (q *queue) wakeLocked(after time.Duration) {
	if q.stopTimer != nil {
		q.stopTimer()
	}
	if q.stopTimer = nil; after != Never {
		q.stopTimer = q.gate.options.Clock.AfterFunc(after, q.serve)
	}
}

func serveWaitersOf(claims []Claim) {
	for i := range claims {
		c := &claims[i]
		if c.gate.waiters.Load() == 0 {
			continue
		}
		switch q := c.gate.existingQueue(c.counter()); {
		case q == nil:
		case c.gate.remote: // or each release would wait for the store, and hold up the next
			q.serveSoon()
		default:
			q.serve()
		}
	}
}

func (g *Gate) serveAll() {
	for _, q := range g.allQueues() {
		q.serve()
	}
}

func (g *Gate) allQueues() []*queue {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.queues))
}
