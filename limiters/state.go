package limiters

import "time"

// State is what a counter has used. The zero value is a new counter, and a
// counter whose permits have all returned is the same as a new one.
//
// It has two shapes. A bucket, a fixed window or a quota is a count with a next tick. A
// sliding window or a concurrency limit is a ledger of holds that expire.
// Times are nanoseconds on the store's clock, which for a quota is Unix time.
type State struct {
	Used int64
	// Next is the next tick or, in a ledger, a time before which no hold expires.
	Next int64
	// Holds is a ledger's entries, oldest first.
	Holds []Hold
}

func (s *State) reset() {
	s.Used, s.Next, s.Holds = 0, 0, s.Holds[:0]
}

// advance returns the permits that have come back by now.
func (r *Rule) advance(s *State, now int64) {
	if r.kind == KindTokenBucket && !r.owes {
		// A bucket whose limit was lowered is empty, not in debt.
		s.Used = min(s.Used, r.limit)
	}
	switch {
	case s.Used == 0 || now < s.Next:
	case r.hasLedger():
		s.expireHolds(now)
	default:
		r.runTicks(s, now)
	}
}

func (r *Rule) fits(s *State, n int64) bool { return n <= r.limit-s.Used }

// charge takes n permits, and returns what refund needs to give them back.
func (r *Rule) charge(s *State, now, n int64) (receipt Receipt) {
	switch r.kind {
	case KindConcurrency:
		receipt = r.holdLease(s, now, n)
	case KindSlidingWindow:
		receipt = r.holdSegment(s, now, n)
	default:
		if s.Used == 0 {
			s.Next = r.firstTick(now)
		}
		receipt = Receipt{Serial: s.Next}
	}
	s.Used += n
	return receipt
}

// refund gives back a charge of n permits, unless time has dealt with it already.
func (r *Rule) refund(s *State, receipt Receipt, n int64) {
	switch r.kind {
	case KindConcurrency:
		s.releaseLease(receipt)
	case KindSlidingWindow:
		s.refundSegment(receipt, n)
	default:
		if s.Next == receipt.Serial {
			s.Used -= min(n, s.Used)
		}
	}
	if s.Used == 0 {
		s.reset()
	}
}

// timeToServe is how long until n permits, which are not free now, will have been
// free. n may be above the limit, as the sum of several requests that take their turns.
func (r *Rule) timeToServe(s *State, now, n int64) time.Duration {
	switch r.kind {
	case KindConcurrency:
		return r.retryAfter
	case KindSlidingWindow:
		return r.segmentsToServe(s, now, n)
	default:
		return r.ticksToServe(s, now, n)
	}
}

// timeToFull is how long until every permit is free.
func (r *Rule) timeToFull(s *State, now int64) time.Duration {
	switch {
	case s.Used == 0:
		return 0
	case r.kind == KindConcurrency:
		return r.retryAfter
	case r.kind == KindSlidingWindow:
		return time.Duration(s.Holds[len(s.Holds)-1].Until - now)
	default:
		return after(s.Next-now, r.ticksToFull(s)-1, r.tick)
	}
}
