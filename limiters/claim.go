package limiters

import (
	"context"
	"math"
	"time"
)

// Claim is one request's demand on one counter, and the answer to it.
// The claims of a request must be on different counters.
type Claim struct {
	// The caller sets these.

	Rule *Rule
	// Partition is a hash of the key, as from [HashID], or zero if there is no key.
	Partition ID
	// Cost is the number of permits. A cost of 0 needs one free permit, takes none and never waits.
	Cost int64
	// Shadow makes a claim that never refuses or delays. It is charged if the request passes and its cost fits.
	Shadow bool

	// These are the answer.

	// Fits reports whether this counter had room.
	Fits bool
	// Charged reports whether the cost was taken. Then Receipt identifies the charge.
	Charged bool
	Receipt Receipt
	// Remaining is the number of free permits, after the charge.
	Remaining int64
	// RetryAfter is, if the claim does not fit, how long until it will; or [Never].
	RetryAfter time.Duration
	// Reset is how long until every permit is free.
	Reset time.Duration
	// Skipped reports that the store has failed and the rule is [FailAllow], so the figures above mean nothing.
	Skipped bool

	// These pass between a gate, its store and [Step].

	// Ahead is the number of permits that waiters must get before this claim.
	Ahead int64
	State State
	Now   int64

	opened int64  // a [Memory]'s own time, which a quota's Now is not
	hash   uint64 // of its counter, in a [Memory]
	slot   int    // where a [Memory] found its counter
	gate   *Gate
	local  bool          // charged to a [Fallback]'s memory, and not to its store
	wake   time.Duration // when a claim that does not fit is worth trying again
}

// Op is what a [Store] is asked to do with a request's claims.
type Op uint8

const (
	// Take charges every claim or none.
	Take Op = iota
	// Peek answers as Take would refuse: it charges nothing.
	Peek
	// Refund gives back the claims that are charged. It is how a lease is released.
	Refund
	// Renew restarts the timeout of the leases that have not expired.
	Renew
	// Force charges timed claims whether or not they fit.
	Force
)

// Store keeps counters. Do sets each claim's State and Now, calls [Step] and keeps
// the new states, all as one atomic action, and returns what Step returned.
// If it cannot, its error wraps [ErrStoreFailed].
type Store interface {
	Do(ctx context.Context, op Op, claims []Claim) (granted bool, err error)
}

// Step is the one function that decides. It advances each claim's State to its
// Now, applies op and fills in the answers. It reports whether the request fits.
func Step(op Op, claims []Claim) (granted bool) {
	granted = true
	for i := range claims {
		c := &claims[i]
		c.Rule.advance(&c.State, c.Now)
		switch op {
		case Take, Peek:
			c.Fits = c.possible() && c.Rule.fits(&c.State, c.need())
			granted = granted && (c.Fits || c.Shadow)
		case Refund:
			if c.Charged {
				c.Rule.refund(&c.State, c.Receipt, c.Cost)
			}
		case Force:
			if n := min(c.Cost, MaxCount-c.State.Used); n > 0 && c.timed() {
				c.Rule.charge(&c.State, c.Now, n)
			}
		case Renew:
			if c.Leased() {
				c.Rule.renewLease(&c.State, c.Now, c.Receipt)
			}
		}
	}
	for i := range claims {
		c := &claims[i]
		if op != Renew {
			c.Charged = op == Take && granted && c.Fits && c.Cost > 0
		}
		if op == Take && c.Charged {
			c.Receipt = c.Rule.charge(&c.State, c.Now, c.Cost)
		}
		c.Remaining = max(c.Rule.limit-c.State.Used, 0)
		c.Reset = c.Rule.timeToFull(&c.State, c.Now)
		c.RetryAfter = 0
		if op <= Peek && !c.Fits {
			c.advise()
		}
	}
	return granted
}

// advise says when a claim that does not fit should come back.
func (c *Claim) advise() {
	c.RetryAfter, c.wake = Never, Never
	if !c.possible() {
		return
	}
	c.RetryAfter = c.Rule.timeToServe(&c.State, c.Now, c.need())
	switch {
	case c.Rule.predictable():
		c.wake = c.RetryAfter
	case c.Rule.kind == KindConcurrency && c.State.Used > 0 && c.State.Next < math.MaxInt64:
		c.wake = time.Duration(c.State.Next - c.Now)
	}
}

// Leased reports whether the claim holds permits that must be released.
func (c *Claim) Leased() bool { return c.Charged && c.Rule.kind == KindConcurrency }

// Refuses reports whether the claim is a reason why its request was not granted.
func (c *Claim) Refuses() bool { return !c.Fits && !c.Shadow }

func (c *Claim) possible() bool { return max(c.Cost, 1) <= c.Rule.limit }

// need is the number of permits that must be free. Counting those of the waiters
// ahead lets nobody pass at their expense.
func (c *Claim) need() int64 {
	if c.Cost == 0 && c.State.Used < c.Rule.limit {
		return 1
	}
	return c.Ahead + max(c.Cost, 1)
}

// FellBack reports whether the answer is not the store's, as that had failed.
func (c *Claim) FellBack() bool { return c.local || c.Skipped }

// RetryAfter returns the latest retry time of the claims that refuse: [Never]
// if one of them can never pass, and 0 if none has any advice.
func RetryAfter(claims []Claim) (latest time.Duration) {
	for i := range claims {
		if c := &claims[i]; c.Refuses() {
			latest = max(latest, c.RetryAfter)
		}
	}
	return latest
}
