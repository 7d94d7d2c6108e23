package limiters

import "time"

// A fixed window or a quota is a bucket that one tick fills, so they share this code.

func (r *Rule) runTicks(s *State, now int64) {
	ticks := int64(1)
	if r.kind == KindTokenBucket {
		ticks += (now - s.Next) / r.tick
	}
	if ticks >= r.ticksToFull(s) {
		s.reset()
		return
	}
	s.Used -= ticks * r.refill
	s.Next += ticks * r.tick
}

func (r *Rule) ticksToFull(s *State) int64 {
	if s.Used <= r.refill {
		return 1
	}
	return (s.Used-1)/r.refill + 1
}

func (r *Rule) ticksToServe(s *State, now, n int64) time.Duration {
	next := s.Next
	if s.Used == 0 {
		next = r.firstTick(now)
	}
	short := n - max(r.limit-s.Used, 0)
	more := (short - 1) / min(r.refill, r.limit)
	switch {
	case r.kind == KindTokenBucket && s.Used > r.limit: // the debt comes first
		more = max(more, (short+s.Used-r.limit-1)/r.refill)
	case r.kind == KindQuota && more > 0: // periods differ in length, so the next stands in for the rest
		return after(next-now, more, r.calendar.end(next)-next)
	}
	return after(next-now, more, r.tick)
}
