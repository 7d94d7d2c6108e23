package limiters

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// GateOptions configures a [Gate]. In each field 0 means no bound.
type GateOptions struct {
	// MaxWaiters caps the requests that wait, over all queues.
	MaxWaiters int
	// MaxGroupWaiters caps those in the queues of one [Queue.Group].
	MaxGroupWaiters int
	// MaxPartitionWaiters caps those in the queue of one counter.
	MaxPartitionWaiters int
	// DeadlineMargin is the share of a context's remaining time that a wait leaves
	// unused, so that the refusal still reaches a caller who then gives up.
	DeadlineMargin float64
	// Clock is the time of the queues; nil means the real one.
	Clock Clock
}

// Gate decides requests, each a set of claims, against a [Store], and keeps the
// queues of those that wait. A queue exists only while somebody is in it.
//
// A request is charged by all its claims or by none. It waits only if every claim
// that refuses has a queue, and then in the one whose turn is latest, holding no
// permits. At its turn it is tried against all its claims; if another refuses, it
// moves to that one's queue, where it keeps its seniority, or is refused.
type Gate struct {
	store   Store
	options GateOptions
	remote  bool   // the store is not a [localStore]
	rank    uint64 // gates are locked in this order

	closed   atomic.Bool
	draining atomic.Bool
	rules    atomic.Pointer[map[ID]*Rule]
	waiters  atomic.Int64 // written under mu

	// mu is the last lock taken: nothing is called while it is held.
	mu           sync.Mutex
	queues       map[counterID]*queue
	groupWaiters map[string]int
}

// Verdict is a gate's answer. The details are in the claims.
type Verdict struct {
	Granted bool
	// Reason says why a request was refused.
	Reason string
	// Waited is the time that the request spent in queues. It is set beside an error too.
	Waited time.Duration
}

// The reasons that this package's limiters give for a refusal.
const (
	ReasonLimited   = "not enough permits are free"
	ReasonQueueFull = "the queue is full"
	ReasonDisplaced = "a newer request took this one's place in the queue"
	ReasonTooLate   = "the request's turn would not come in time"
	ReasonRetired   = "a rule that the request waited under is no longer in force"
	ReasonClosed    = "the limiter was closed"
)

// sequence orders gates by creation, and waiters by arrival across gates.
var sequence atomic.Uint64

// NewGate returns a gate in front of store. A [Memory] or a [Fallback] can have only one.
func NewGate(store Store, options GateOptions) *Gate {
	if options.Clock == nil {
		options.Clock = realClock{}
	}
	_, local := store.(localStore)
	g := &Gate{store: store, options: options, remote: !local, rank: sequence.Add(1)}
	switch store := store.(type) {
	case *Memory:
		store.awaited = g.awaited
	case *Fallback:
		store.local.awaited = g.awaited
	}
	return g
}

// Acquire decides a request at once.
func (g *Gate) Acquire(ctx context.Context, claims []Claim) (Verdict, error) {
	if err := g.begin(claims); err != nil {
		return Verdict{}, err
	}
	return attempt(ctx, Take, claims, newcomer)
}

// Wait decides a request, and lets it wait its turn if its queues allow. If ctx ends
// first, nothing is charged and the error is the context's.
func (g *Gate) Wait(ctx context.Context, claims []Claim) (Verdict, error) {
	if err := g.begin(claims); err != nil {
		return Verdict{}, err
	}
	return wait(ctx, claims)
}

// Peek fills in the answer that a request would get now, and charges nothing.
func (g *Gate) Peek(ctx context.Context, claims []Claim) (Verdict, error) {
	if err := g.begin(claims); err != nil {
		return Verdict{}, err
	}
	return attempt(ctx, Peek, claims, newcomer)
}

// Refund gives back what claims were charged: leases, and the timed permits whose
// period has not ended. A lease is given back once, however often it is asked.
func (g *Gate) Refund(ctx context.Context, claims []Claim) error {
	if err := g.adopt(claims); err != nil {
		return err
	}
	return refund(ctx, claims)
}

// Renew restarts the timeouts of the leases among claims. It revives none.
func (g *Gate) Renew(ctx context.Context, claims []Claim) error {
	_, err := g.store.Do(ctx, Renew, claims)
	return err
}

// SetRules says which rules are now enforced. Requests that wait under an earlier rule of
// the same name, algorithm and timing are judged by the new one from now on. One whose
// rule has no successor is refused with [ReasonRetired], so that its caller can start again.
func (g *Gate) SetRules(rules []*Rule) {
	byID := make(map[ID]*Rule, len(rules))
	for _, r := range rules {
		byID[r.key] = r
	}
	if earlier := g.rules.Swap(&byID); earlier != nil {
		for _, r := range rules {
			if was := (*earlier)[r.key]; was != nil && r.refill < was.refill {
				prolong(g.store, r)
			}
		}
	}
	for _, q := range g.allQueues() {
		q.revise(byID[q.rule])
	}
}

// Drain answers every waiter now, and lets nobody wait from now on.
func (g *Gate) Drain() {
	g.draining.Store(true)
	g.serveAll()
}

// Waiters returns the number of requests that are waiting.
func (g *Gate) Waiters() int { return int(g.waiters.Load()) }

// WaitersByRule returns the number of requests that wait under each rule that has a queue now, by its [Rule.Key].
func (g *Gate) WaitersByRule() map[ID]int {
	g.mu.Lock()
	defer g.mu.Unlock()
	byRule := map[ID]int{}
	for _, q := range g.queues {
		byRule[q.rule] += q.waiters.Len()
	}
	return byRule
}

// close refuses every waiter, and makes later requests fail.
func (g *Gate) close() {
	g.closed.Store(true)
	g.serveAll()
}

// begin readies claims, which may have been used before, for a new request.
func (g *Gate) begin(claims []Claim) error {
	for i := range claims {
		claims[i].Charged = false
	}
	if err := Distinct(claims); err != nil {
		return err
	}
	return g.adopt(claims)
}

func (g *Gate) adopt(claims []Claim) error {
	for i := range claims {
		if claims[i].Cost < 0 {
			return negativeCount(claims[i].Cost)
		}
		claims[i].gate = g
	}
	return nil
}

func negativeCount(n int64) error {
	return fmt.Errorf("limiters: cannot take %d permits", n)
}

// attempt applies op once, for a request that arrived in this place.
func attempt(ctx context.Context, op Op, claims []Claim, arrival uint64) (Verdict, error) {
	for i := range claims {
		c := &claims[i]
		if c.gate.closed.Load() {
			return Verdict{}, ErrClosed
		}
		c.Ahead = 0
		if c.gate.waiters.Load() > 0 && c.Rule.queue.Limit > 0 && !c.Shadow {
			c.Ahead = c.gate.ahead(c.counter(), arrival)
		}
	}
	granted, err := do(ctx, op, claims)
	switch {
	case err != nil:
		return Verdict{}, err
	case granted:
		return Verdict{Granted: true}, nil
	default:
		return Verdict{Reason: ReasonLimited}, nil
	}
}

// refund gives claims back, and serves those who wait for them.
func refund(ctx context.Context, claims []Claim) error {
	_, err := do(ctx, Refund, claims)
	serveWaitersOf(claims)
	return err
}
