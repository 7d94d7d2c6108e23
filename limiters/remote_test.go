package limiters_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"headgate.dev/headgate/limiters"
)

var errOutage = fmt.Errorf("%w: it is switched off", limiters.ErrStoreFailed)

// remote stands for a shared store: it has a clock of its own, can fail, and hands out whole states.
type remote struct {
	// There and back are how long a call takes to reach the store, and its answer to return.
	there, back time.Duration
	down        atomic.Bool
	calls       atomic.Int64

	mu     sync.Mutex
	states map[[2]limiters.ID]limiters.State
}

func (r *remote) Do(ctx context.Context, op limiters.Op, claims []limiters.Claim) (bool, error) {
	r.calls.Add(1)
	if err := ctx.Err(); err != nil {
		return false, err
	}
	time.Sleep(r.there)
	if op <= limiters.Peek {
		defer time.Sleep(r.back)
	}
	if r.down.Load() {
		return false, errOutage
	}
	return r.step(op, claims), nil
}

func (r *remote) step(op limiters.Op, claims []limiters.Claim) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.states == nil {
		r.states = map[[2]limiters.ID]limiters.State{}
	}
	key := func(c *limiters.Claim) [2]limiters.ID { return [2]limiters.ID{c.Rule.Shape().ID, c.Partition} }
	for i := range claims {
		claims[i].State, claims[i].Now = r.states[key(&claims[i])], time.Now().UnixNano()
	}
	granted := limiters.Step(op, claims)
	for i := range claims {
		state := claims[i].State
		state.Holds = slices.Clone(state.Holds)
		r.states[key(&claims[i])] = state
	}
	return granted
}

// used returns what the store itself has counted, even while it is down.
func (r *remote) used(rule *limiters.Rule, key any) int64 {
	claims := []limiters.Claim{claim(rule, key, 0)}
	r.step(limiters.Peek, claims)
	return claims[0].State.Used
}

// set changes a counter as another process would.
func (r *remote) set(rule *limiters.Rule, key any, used int64) {
	r.mu.Lock()
	delete(r.states, [2]limiters.ID{rule.Shape().ID, claim(rule, key, 0).Partition})
	r.mu.Unlock()
	r.step(limiters.Take, []limiters.Claim{claim(rule, key, used)})
}

// storeFunc is a store that does as it is told.
type storeFunc func(limiters.Op, []limiters.Claim) (bool, error)

func (f storeFunc) Do(_ context.Context, op limiters.Op, claims []limiters.Claim) (bool, error) {
	return f(op, claims)
}

func shadowed(c limiters.Claim) limiters.Claim {
	c.Shadow = true
	return c
}
