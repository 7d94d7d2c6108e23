package limiters

import "time"

// A fixed window is a bucket that one tick fills, so the two share this code.

func (r *Rule) runTicks(s *State, now int64) {
	ticks := (now-s.Next)/r.tick + 1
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
		next = r.firstTickStart(now) + r.tick
	}
	short := n - max(r.limit-s.Used, 0)
	return after(next-now, (short-1)/min(r.refill, r.limit), r.tick)
}
