package policy

import (
	"time"

	"headgate.dev/headgate/limiters"
)

// Verdict is what becomes of a request.
type Verdict uint8

// The verdicts. All but Allowed and Cancelled come with an [Answer].
const (
	Allowed Verdict = iota
	Denied
	MissingKey
	UnknownPolicy // or one that reads a header that the proxy does not send
	StoreFailed
	Overloaded
	Cancelled
	verdictCount
)

// Verdicts has every verdict's name.
var Verdicts = [verdictCount]string{"allowed", "denied", "missing_key", "unknown_policy", "store_failed", "overloaded", "cancelled"}

// Decision is the outcome of a [Check].
type Decision struct {
	Verdict Verdict
	Answer  *Answer
	// RetryAfter is how long until the request could pass; 0 if it passed or never can.
	RetryAfter time.Duration
	// Balance is for the limit with the least left, of those that report one.
	Balance    Balance
	HasBalance bool
	// Denial is the first limit that refused, and ShadowDenial the first that would have.
	Denial, ShadowDenial Denial
	// Ticket names the request's concurrency leases, if it has any.
	Ticket []byte
	// Bill names the charges that await a final cost, if there are any.
	Bill []byte
}

// Balance is the state of one limit after a request.
type Balance struct {
	Limit, Remaining int64
	// Reset is how long until the limit is full.
	Reset time.Duration
}

// Denial says who refused. The zero value says that nobody did.
type Denial struct {
	Policy, Limit string
	Partition     limiters.ID
}

// conclude turns the limiters' answer into the decision.
func (c *Check) conclude(granted bool) {
	var least *limiters.Claim
	showBalance := true
	for i, t := range c.tiers {
		claim, l := &c.claims[i], t.limit
		if claim.Skipped {
			continue
		}
		if !claim.Fits {
			c.noteRefusal(t, claim.Partition)
		} else if granted && c.trace == nil {
			c.noteAllowed(l, claim)
		}
		if claim.Refuses() && c.Answer == nil {
			// Another policy's balance would only mislead.
			c.Verdict, c.Answer, showBalance = Denied, l.denied, l.policy.balanceHeaders
		}
		if !l.shadow && l.policy.balanceHeaders && (least == nil || hasLessLeft(claim, least)) {
			least = claim
		}
		if claim.Leased() && len(c.Ticket) == 0 {
			c.Ticket = limiters.AppendTicket(c.Ticket, c.claims)
		}
		if granted && c.trace == nil && claim.Unsettled() && len(c.Bill) == 0 {
			c.Bill = limiters.AppendBill(c.Bill, c.claims)
		}
	}
	if c.HasBalance = least != nil && showBalance; c.HasBalance {
		c.Balance = Balance{Limit: least.Rule.Limit(), Remaining: least.Remaining, Reset: least.Reset}
	}
	if retryAfter := limiters.RetryAfter(c.claims); retryAfter != limiters.Never {
		c.RetryAfter = retryAfter
	}
}

// refuseUnchecked is the decision while the store fails, under a policy that denies then.
func (c *Check) refuseUnchecked() {
	c.Verdict, c.Answer, c.RetryAfter = StoreFailed, uncheckedAnswer, limiters.OutageRetryAfter
	for i, t := range c.tiers {
		if claim := &c.claims[i]; claim.Refuses() {
			c.Denial = t.denial(claim.Partition)
			return
		}
	}
}

// hasLessLeft breaks a tie in favour of the limit that will hold the client back for longer.
func hasLessLeft(a, b *limiters.Claim) bool {
	switch {
	case a.Remaining != b.Remaining:
		return a.Remaining < b.Remaining
	case a.RetryAfter != b.RetryAfter:
		return a.RetryAfter > b.RetryAfter
	}
	return a.Reset > b.Reset
}

// nearLimitDivisor says that a partition is near its limit with a fifth of it left, or less.
const nearLimitDivisor = 5

func (c *Check) noteAllowed(l *limit, claim *limiters.Claim) {
	l.counts.Allowed.Add(1)
	// While the store fails, what is left is of this replica's share, and says nothing of the limit.
	if claim.Remaining <= claim.Rule.Limit()/nearLimitDivisor && !claim.FellBack() {
		l.counts.NearLimit.Add(1)
	}
	if claim.Leased() {
		c.engine.leases.Granted.Add(claim.Cost)
	}
}

func (c *Check) noteRefusal(t *tier, partition limiters.ID) {
	denial, count := &c.Denial, &t.limit.counts.Denied
	if t.limit.shadow {
		denial, count = &c.ShadowDenial, &t.limit.counts.ShadowDenied
	}
	if denial.Policy == "" {
		*denial = t.denial(partition)
	}
	if c.trace == nil {
		count.Add(1)
		now := time.Since(c.engine.began)
		c.engine.top.note(c, t, partition, now)
		c.engine.logRefusal(t, partition, now)
	}
}

func (t *tier) denial(partition limiters.ID) Denial {
	return Denial{Policy: t.limit.policy.name, Limit: t.limit.name, Partition: partition}
}
