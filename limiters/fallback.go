package limiters

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

// FailureMode is what a [Fallback] does with a rule's claims while its store fails.
type FailureMode uint8

const (
	// FailLocal enforces this process's share of the limit, from memory.
	FailLocal FailureMode = iota
	// FailAllow skips the claim.
	FailAllow
	// FailDeny fails the request with the store's error, unless the claim is a shadow.
	FailDeny
)

// OutageRetryAfter is the advice to a request that cannot pass until the store is back.
const OutageRetryAfter = time.Second

// OnStoreFailure returns a copy of the rule with this mode. The default is [FailLocal].
func (r *Rule) OnStoreFailure(mode FailureMode) *Rule {
	changed := *r
	changed.onFailure = mode
	return &changed
}

// share returns the rule for one of n processes.
func (r *Rule) share(n int64) *Rule {
	share := *r
	share.limit = (r.limit + n - 1) / n
	if r.kind == KindTokenBucket {
		// Rounding up alone would multiply a rate of one token a period by n, for as long as the outage lasts.
		share.refill = (r.refill + n - 1) / n
		slower := float64(share.refill*n) / float64(r.refill)
		share.tick = max(r.tick, int64(min(float64(r.tick)*slower, float64(maxDuration))))
	}
	return &share
}

// Fallback is a [Store] that goes on deciding when another fails, as each rule's
// [FailureMode] says. What it counts in memory starts unused and is not written
// back, so an outage can admit about one extra limit as it begins, and one as it
// ends if the store's permits have returned meanwhile. It is kept from one outage
// to the next, so a store that fails again and again admits at most about double.
type Fallback struct {
	store    Store
	local    *Memory
	replicas func() int
	used     atomic.Uint64
}

// NewFallback wraps store. A share is the limit divided by what replicas returns, rounded up.
// A bucket's shares together refill at its own rate.
func NewFallback(store Store, local *Memory, replicas func() int) *Fallback {
	return &Fallback{store: store, local: local, replicas: replicas}
}

// Decisions returns the number of times that the store has had to be done without.
func (f *Fallback) Decisions() uint64 { return f.used.Load() }

// Size returns the limit that a claim was judged by: this process's share, if the store had failed.
func (f *Fallback) Size(c *Claim) int64 {
	if !c.local {
		return c.Rule.limit
	}
	return c.Rule.share(f.sharers()).limit
}

func (f *Fallback) sharers() int64 { return int64(max(f.replicas(), 1)) }

// Do implements [Store]. If it fails for a [FailDeny] rule, those claims are the ones that do not fit.
func (f *Fallback) Do(ctx context.Context, op Op, claims []Claim) (bool, error) {
	if op > Peek {
		return f.settle(ctx, op, claims)
	}
	for i := range claims {
		claims[i].local, claims[i].Skipped = false, false
	}
	granted, err := f.store.Do(ctx, op, claims)
	if err == nil || !errors.Is(err, ErrStoreFailed) {
		return granted, err
	}
	f.used.Add(1)
	if !markFailed(claims) {
		return false, err
	}
	return f.doLocally(op, claims), nil
}

// settle sends each claim to where it was charged.
func (f *Fallback) settle(ctx context.Context, op Op, claims []Claim) (bool, error) {
	if !slices.ContainsFunc(claims, func(c Claim) bool { return c.local }) {
		return f.store.Do(ctx, op, claims)
	}
	return InTurn(op, claims, func(c *Claim) bool { return c.local }, func(op Op, part []Claim) (bool, error) {
		if part[0].local {
			return f.doLocally(op, part), nil
		}
		return f.store.Do(ctx, op, part)
	})
}

// markFailed sorts claims by their failure modes. It reports false if one denies.
func markFailed(claims []Claim) (ok bool) {
	ok = true
	for i := range claims {
		c := &claims[i]
		c.local = c.Rule.onFailure == FailLocal
		c.Fits = c.Rule.onFailure != FailDeny || c.Shadow
		c.Skipped, c.Charged = !c.local, false
		c.State, c.Remaining, c.RetryAfter, c.Reset = State{}, c.Rule.limit, 0, 0
		ok = ok && c.Fits
	}
	return ok
}

func (f *Fallback) doLocally(op Op, claims []Claim) (granted bool) {
	replicas := f.sharers()
	shares := make([]Claim, 0, len(claims))
	for _, c := range claims {
		if c.local {
			c.Rule = c.Rule.share(replicas)
			shares = append(shares, c)
		}
	}
	granted, _ = f.local.Do(context.Background(), op, shares)
	for i := range claims {
		if c := &claims[i]; c.local {
			shares[0].Rule = c.Rule
			*c, shares = shares[0], shares[1:]
			if c.RetryAfter == Never && c.possible() { // it costs more than a share
				c.RetryAfter = OutageRetryAfter
			}
			// A waiter's turn may come sooner, when the store is back.
			c.wake = min(c.wake, OutageRetryAfter)
		}
	}
	return granted
}
