package limiters

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// refusalLifetime is how long a state that was read may be refused from.
	refusalLifetime = time.Second
	// maxRefusals bounds the states that are remembered in one lifetime.
	maxRefusals = 1 << 17
)

// RefusalCache is a [Store] that keeps a flood off another. It remembers the timed
// counters of a refused request for a second, and refuses from them, judged by
// each new request's own rules and costs. Others can only have used more since,
// so it is wrong only about a refund or a reset. It never grants, and leaves
// to the store each request that a concurrency limit could refuse.
type RefusalCache struct {
	store Store
	epoch time.Time
	size  atomic.Int64
	// refunds counts those of timed permits. A state that was read before one may be too high.
	refunds atomic.Uint64

	mu sync.Mutex
	// Each lifetime, newer becomes older and older is dropped. A counter is in at most one.
	newer, older map[counterID]reading
}

// reading is a counter's state, as the store gave it.
type reading struct {
	state    State
	storeNow int64
	// The store read it between these two times since the epoch.
	asked, answered time.Duration
}

// NewRefusalCache wraps store, which should leave each claim's State and Now as [Step] did.
// With a [Fallback], it belongs inside.
func NewRefusalCache(store Store) *RefusalCache {
	r := &RefusalCache{store: store, epoch: time.Now()}
	whileAlive(r, refusalLifetime, (*RefusalCache).age)
	return r
}

// Do implements [Store].
func (r *RefusalCache) Do(ctx context.Context, op Op, claims []Claim) (bool, error) {
	if op == Take {
		return r.take(ctx, claims)
	}
	if op == Refund && timedClaimIsCharged(claims) {
		defer r.forget(claims) // any sooner, and a request could read the old state again
	}
	return r.store.Do(ctx, op, claims)
}

func (r *RefusalCache) take(ctx context.Context, claims []Claim) (bool, error) {
	// Whether leases refuse too decides the answer, and whether the request may wait. Only the store knows that.
	if slices.ContainsFunc(claims, func(c Claim) bool { return !c.timed() && !c.Shadow }) {
		return r.store.Do(ctx, Take, claims)
	}
	var refused, known bool
	if r.size.Load() > 0 {
		if refused, known = r.judge(claims); refused {
			return false, nil
		}
	}
	asked, refunds := time.Since(r.epoch), r.refunds.Load()
	granted, err := r.store.Do(ctx, Take, claims)
	if refused = timedClaimRefuses(claims); err == nil && (refused || known) {
		r.remember(claims, refused, asked, refunds)
	}
	return granted, err
}

func (c *Claim) timed() bool { return c.Rule.kind != KindConcurrency }

// hasWholeState is false if the store kept a ledger's holds to itself, as [Memory] does, or if it failed.
func (c *Claim) hasWholeState() bool {
	return !c.local && !c.Skipped && (!c.Rule.hasLedger() || c.State.Used == 0 || len(c.State.Holds) > 0)
}

func timedClaimIsCharged(claims []Claim) bool {
	for i := range claims {
		if claims[i].Charged && claims[i].timed() {
			return true
		}
	}
	return false
}

func timedClaimRefuses(claims []Claim) bool {
	for i := range claims {
		if claims[i].Refuses() && claims[i].timed() {
			return true
		}
	}
	return false
}

func (r *RefusalCache) findLocked(counter counterID) (read reading, found bool) {
	if read, found = r.newer[counter]; !found {
		read, found = r.older[counter]
	}
	return read, found
}

// judge refuses only if it knows every timed counter, as the retry time depends on them all.
func (r *RefusalCache) judge(claims []Claim) (refused, knowsAny bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, knowsAll := time.Since(r.epoch), true
	for i := range claims {
		c := &claims[i]
		holds := c.State.Holds[:0]
		if c.State = (State{}); !c.timed() {
			continue
		}
		read, found := r.findLocked(c.counter())
		if !found || now-read.asked >= refusalLifetime {
			knowsAll = false
			continue
		}
		knowsAny = true
		c.Now = read.storeNow + int64(now-read.answered)
		c.State = State{Used: read.state.Used, Next: read.state.Next, Holds: append(holds, read.state.Holds...)}
	}
	if !knowsAll {
		return false, knowsAny
	}
	Step(Peek, claims)
	return timedClaimRefuses(claims), knowsAny
}

// remember keeps the states of a refused request, or brings those that it has up to date.
func (r *RefusalCache) remember(claims []Claim, refused bool, asked time.Duration, refunds uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refunds.Load() != refunds {
		return
	}
	now := time.Since(r.epoch)
	for i := range claims {
		c := &claims[i]
		counter := c.counter()
		_, known := r.findLocked(counter)
		_, isNewer := r.newer[counter]
		hasRoom := len(r.newer) < maxRefusals || isNewer
		if !c.timed() || !c.hasWholeState() || !hasRoom || !known && !refused {
			continue
		}
		if r.newer == nil {
			r.newer = make(map[counterID]reading, len(r.older))
		}
		r.newer[counter] = reading{State{c.State.Used, c.State.Next, slices.Clone(c.State.Holds)}, c.Now, asked, now}
		delete(r.older, counter)
	}
	r.size.Store(int64(len(r.newer) + len(r.older)))
}

func (r *RefusalCache) forget(claims []Claim) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refunds.Add(1)
	for i := range claims {
		delete(r.newer, claims[i].counter())
		delete(r.older, claims[i].counter())
	}
}

func (r *RefusalCache) age() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.newer, r.older = nil, r.newer
	r.size.Store(int64(len(r.older)))
}
