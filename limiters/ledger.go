package limiters

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Hold is an entry of a ledger: the permits of one segment, or of one lease.
type Hold struct {
	// Permits is 0 in a released lease that has not been cleared out yet.
	Permits int64
	Until   int64
	Receipt Receipt
}

// Receipt identifies a charge, so that it can be given back.
type Receipt struct {
	// Serial is the end of the period or hold that was charged or, for a lease, its number in the ledger.
	Serial int64
	// Secret makes a lease unguessable.
	Secret uint64
}

func (s *State) expireHolds(now int64) {
	s.Used, s.Next = 0, math.MaxInt64
	kept := s.Holds[:0]
	for _, h := range s.Holds {
		if h.Until > now && h.Permits > 0 {
			kept = append(kept, h)
			s.Used += h.Permits
			s.Next = min(s.Next, h.Until)
		}
	}
	s.Holds = kept
	if s.Used == 0 {
		s.reset()
		return
	}
	// Leases that expire one by one would each cost a pass over all the others.
	// So a ledger too long to be a sliding window's lets them gather for a moment.
	s.Next = max(s.Next, now+int64(len(kept)/(MaxSegments+1))*int64(time.Millisecond))
}

func (s *State) addHold(h Hold) {
	if len(s.Holds) == 0 || h.Until < s.Next {
		s.Next = h.Until
	}
	s.Holds = append(s.Holds, h)
}

// findHold returns the index of the hold with this receipt, or -1.
func (s *State) findHold(receipt Receipt) int {
	i, found := slices.BinarySearchFunc(s.Holds, receipt.Serial, func(h Hold, serial int64) int {
		return cmp.Compare(h.Receipt.Serial, serial)
	})
	if !found || s.Holds[i].Receipt != receipt || s.Holds[i].Permits == 0 {
		return -1
	}
	return i
}

func (r *Rule) segmentStart(s *State, now int64) int64 {
	if len(s.Holds) == 0 {
		return r.firstTickStart(now)
	}
	latest := s.Holds[len(s.Holds)-1].Until - r.span
	if now-latest < r.tick {
		return latest
	}
	return now - (now-latest)%r.tick
}

func (r *Rule) holdSegment(s *State, now, n int64) Receipt {
	until := r.segmentStart(s, now) + r.span
	receipt := Receipt{Serial: until}
	if last := len(s.Holds) - 1; last >= 0 && s.Holds[last].Until == until {
		s.Holds[last].Permits += n
	} else {
		s.addHold(Hold{Permits: n, Until: until, Receipt: receipt})
	}
	return receipt
}

func (s *State) refundSegment(receipt Receipt, n int64) {
	i := s.findHold(receipt)
	if i < 0 {
		return
	}
	n = min(n, s.Holds[i].Permits)
	s.Used -= n
	if s.Holds[i].Permits -= n; s.Holds[i].Permits == 0 {
		s.Holds = slices.Delete(s.Holds, i, i+1)
	}
}

func (r *Rule) segmentsToServe(s *State, now, n int64) time.Duration {
	// Permits that are taken as they return come back a window later, so each whole limit costs a window.
	windows := (n - 1) / r.limit
	short := n - windows*r.limit - (r.limit - s.Used)
	at := r.segmentStart(s, now)
	for i := 0; short > 0; i++ {
		at, short = s.Holds[i].Until, short-s.Holds[i].Permits
	}
	return after(at-now, windows, r.span)
}

func (r *Rule) leaseEnd(now int64) int64 {
	if r.span == 0 {
		return math.MaxInt64
	}
	return now + r.span
}

func (r *Rule) holdLease(s *State, now, n int64) Receipt {
	// The runtime's generator is ChaCha8, so one secret says nothing of the next.
	receipt := Receipt{Serial: 1, Secret: rand.Uint64()}
	if held := len(s.Holds); held > 0 {
		receipt.Serial += s.Holds[held-1].Receipt.Serial
		if held == cap(s.Holds) {
			// Leaving as much room as is in use makes this pass rare.
			s.Holds = slices.DeleteFunc(s.Holds, func(h Hold) bool { return h.Permits == 0 })
			s.Holds = slices.Grow(s.Holds, len(s.Holds))
		}
	}
	s.addHold(Hold{Permits: n, Until: r.leaseEnd(now), Receipt: receipt})
	return receipt
}

func (s *State) releaseLease(receipt Receipt) {
	if i := s.findHold(receipt); i >= 0 {
		s.Used -= s.Holds[i].Permits
		s.Holds[i].Permits = 0
	}
	// Keeping the last hold a live one says at a glance when the latest lease ends.
	for len(s.Holds) > 0 && s.Holds[len(s.Holds)-1].Permits == 0 {
		s.Holds = s.Holds[:len(s.Holds)-1]
	}
}

func (r *Rule) renewLease(s *State, now int64, receipt Receipt) {
	if i := s.findHold(receipt); i >= 0 && s.Holds[i].Until > now {
		s.Holds[i].Until = max(s.Holds[i].Until, r.leaseEnd(now))
	}
}
