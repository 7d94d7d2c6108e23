package limiters

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"slices"
	"time"
)

// waiter is a request that was refused and may wait. While it is in a queue, its
// claims belong to whoever holds that queue's turn.
type waiter struct {
	ctx     context.Context
	clock   Clock
	claims  []Claim
	arrival uint64
	began   time.Time
	turn    chan outcome // gets one value each time that a queue lets the waiter go

	claim  *Claim // the one in whose queue it waits
	place  *list.Element
	queued bool // it has been in a queue
}

// outcome is how a stay in one queue ended.
type outcome struct {
	verdict   Verdict
	err       error
	displaced bool
}

// wait decides a request, queueing it if need be.
func wait(ctx context.Context, claims []Claim) (Verdict, error) {
	if err := ctx.Err(); err != nil {
		return Verdict{}, err
	}
	verdict, err := attempt(ctx, Take, claims, newcomer)
	if err != nil || verdict.Granted || latestTurn(claims) == nil {
		return verdict, err
	}
	clock := claims[0].gate.options.Clock
	w := &waiter{ctx: ctx, clock: clock, claims: claims, arrival: sequence.Add(1), began: clock.Now(), turn: make(chan outcome, 1)}
	verdict, err = w.finish(w.run())
	if w.queued {
		verdict.Waited = clock.Now().Sub(w.began)
	}
	return verdict, err
}

// finish turns the end of a wait into the caller's answer.
func (w *waiter) finish(verdict Verdict, err error) (Verdict, error) {
	switch {
	case errors.Is(err, ErrClosed):
		return Verdict{Reason: ReasonClosed}, nil
	case verdict.Granted && w.ctx.Err() != nil:
		if err := refund(context.WithoutCancel(w.ctx), w.claims); err != nil {
			return Verdict{}, errors.Join(w.ctx.Err(), err)
		}
		return Verdict{}, w.ctx.Err()
	}
	return verdict, err
}

func (w *waiter) run() (Verdict, error) {
	for {
		if w.claim = latestTurn(w.claims); w.claim == nil {
			return Verdict{Reason: ReasonLimited}, nil
		}
		if w.tooLate() {
			return Verdict{Reason: ReasonTooLate}, nil
		}
		// A refusal for no other reason came at the waiter's turn, from another claim.
		if verdict, err := w.stay(); verdict.Reason != ReasonLimited {
			return verdict, err
		}
	}
}

// stay waits in the queue of w.claim.
func (w *waiter) stay() (Verdict, error) {
	timeout := make(chan struct{}, 1)
	if patience := w.patience(w.claim); patience != Never {
		defer w.clock.AfterFunc(patience, func() { timeout <- struct{}{} })()
	}
	q := w.claim.gate.useQueue(w.claim)
	defer q.done()
	if !q.join(w) {
		return Verdict{Reason: ReasonQueueFull}, nil
	}
	w.queued = true
	w.clock.Await(func() bool { return len(w.turn)+len(timeout) > 0 })
	select {
	case o := <-w.turn:
		return w.settle(o)
	case <-w.ctx.Done():
	case <-timeout:
		// A turn that falls on this very instant counts, whichever timer fired first.
		q.serve()
	}
	if !q.leave(w) {
		return w.settle(<-w.turn)
	}
	return w.lastTry(ReasonTooLate)
}

func (w *waiter) settle(o outcome) (Verdict, error) {
	if o.displaced {
		return w.lastTry(ReasonDisplaced)
	}
	return o.verdict, o.err
}

// lastTry ends a wait. It brings the retry time up to date, and takes permits that have just returned.
func (w *waiter) lastTry(reason string) (Verdict, error) {
	verdict, err := w.try()
	if verdict.Reason == ReasonLimited {
		verdict.Reason = reason
	}
	return verdict, err
}

// try decides the request by the rules now in force.
func (w *waiter) try() (Verdict, error) {
	if err := w.ctx.Err(); err != nil {
		return Verdict{}, err
	}
	if !w.adoptRules() {
		return Verdict{Reason: ReasonRetired}, nil
	}
	return attempt(w.ctx, Take, w.claims, w.arrival)
}

// adoptRules reports false if a rule is no longer enforced, or a shadow's now is.
func (w *waiter) adoptRules() bool {
	for i := range w.claims {
		c := &w.claims[i]
		rules := c.gate.rules.Load()
		if rules == nil {
			continue
		}
		rule := (*rules)[c.Rule.key]
		if (rule == nil) != c.Shadow {
			return false
		}
		c.Rule = cmp.Or(rule, c.Rule)
	}
	return true
}

// patience is how much longer the waiter may wait for c.
func (w *waiter) patience(c *Claim) time.Duration {
	total := Never
	if c.Rule.queue.MaxWait > 0 {
		total = c.Rule.queue.MaxWait
	}
	// With no margin, it is the context that ends the wait.
	if deadline, ok := w.ctx.Deadline(); ok && c.gate.options.DeadlineMargin > 0 {
		allowed := deadline.Sub(w.began)
		total = min(total, allowed-time.Duration(float64(allowed)*c.gate.options.DeadlineMargin))
	}
	if total == Never {
		return Never
	}
	return total - w.clock.Now().Sub(w.began)
}

// tooLate reports whether a claim's turn is known to come after the wait must end.
func (w *waiter) tooLate() bool {
	left := Never
	if deadline, ok := w.ctx.Deadline(); ok {
		left = deadline.Sub(w.clock.Now())
	}
	for i := range w.claims {
		if c := &w.claims[i]; c.Refuses() && c.Rule.predictable() && c.RetryAfter > min(left, w.patience(c)) {
			return true
		}
	}
	return false
}

// MayWait reports whether a request that was just refused would go into a queue, if that has room.
func MayWait(claims []Claim) bool {
	tooLate := func(c Claim) bool {
		return c.Refuses() && c.Rule.predictable() && c.Rule.queue.MaxWait > 0 && c.RetryAfter > c.Rule.queue.MaxWait
	}
	return latestTurn(claims) != nil && !slices.ContainsFunc(claims, tooLate)
}

// latestTurn returns the claim in whose queue a refused request waits, or nil if it may not wait.
func latestTurn(claims []Claim) (latest *Claim) {
	for i := range claims {
		switch c := &claims[i]; {
		case !c.Refuses():
		case !c.canWait():
			return nil
		case latest == nil || c.RetryAfter > latest.RetryAfter:
			latest = c
		}
	}
	return latest
}

func (c *Claim) canWait() bool {
	return c.Cost > 0 && c.Cost <= c.Rule.queue.Limit && c.possible() && !c.gate.draining.Load()
}
