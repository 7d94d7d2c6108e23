package valkey

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"headgate.dev/headgate/limiters"
)

// model is what a store should hold, by rule and partition.
type model map[[2]limiters.ID]*modelCounter

type modelCounter struct {
	state limiters.State
	full  int64 // when a timed counter's key should expire, in microseconds
}

// farthestExpiry is as far off as the script lets a key expire.
const farthestExpiry = 200 * 365 * 24 * time.Hour

func (m model) of(c limiters.Claim) *modelCounter {
	id := [2]limiters.ID{c.Rule.Shape().ID, c.Partition}
	if m[id] == nil {
		m[id] = new(modelCounter)
	}
	return m[id]
}

func (m model) step(op limiters.Op, claims []limiters.Claim, now time.Duration) (granted bool) {
	for i := range claims {
		claims[i].State, claims[i].Now = m.of(claims[i]).state, int64(now)
	}
	granted = limiters.Step(op, claims)
	for _, c := range claims {
		counter := m.of(c)
		if op <= limiters.Peek || op == limiters.Force || c.State.Used != counter.state.Used {
			// The farthest expiry is beyond what a double holds exactly.
			counter.full = int64(float64(now.Microseconds() + min(c.Reset, farthestExpiry).Microseconds()))
		}
		counter.state = c.State
	}
	return granted
}

// compareStored checks the values and expiry times of the claims' keys.
func (m model) compareStored(s *site, claims []limiters.Claim, now time.Duration) error {
	byKey := map[string]limiters.Claim{}
	for _, c := range claims {
		byKey[s.key(c)] = c
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		c, compare := byKey[key], (*modelCounter).compareTimed
		if c.Rule.Shape().Kind == limiters.KindConcurrency {
			compare = (*modelCounter).compareLeases
		}
		if err := compare(m.of(c), s, c, now); err != nil {
			return fmt.Errorf("%+v: %w", c.Rule.Shape(), err)
		}
	}
	return nil
}

func ceilMilliseconds(microseconds int64) int64 { return (microseconds + 999) / 1000 }

func (want *modelCounter) compareTimed(s *site, c limiters.Claim, now time.Duration) error {
	kind, expiry := c.Rule.Shape().Kind, must(s.do("PEXPIRETIME", s.key(c)).AsInt64())
	value, err := s.do("GET", s.key(c)).ToString()
	got, readable := decodeState(kind, value)
	if err == nil && !readable {
		return fmt.Errorf("the value %q cannot be read", value)
	}
	// Holds that have ended stay until the next write.
	for len(got.Holds) > 0 && got.Holds[0].Until <= int64(now) {
		got.Used, got.Holds = got.Used-got.Holds[0].Permits, got.Holds[1:]
	}
	switch {
	case got.Used != want.state.Used || !slices.Equal(got.Holds, want.state.Holds),
		got.Used > 0 && kind != limiters.KindSlidingWindow && got.Next != want.state.Next:
		return fmt.Errorf("stored %+v, want %+v", got, want.state)
	case got.Used > 0 && expiry != ceilMilliseconds(want.full), got.Used == 0 && expiry > ceilMilliseconds(now.Microseconds()):
		return fmt.Errorf("the key expires at %d ms, and the counter is full at %d µs", expiry, want.full)
	}
	return nil
}

func (want *modelCounter) compareLeases(s *site, c limiters.Claim, now time.Duration) error {
	// Each is the lease's cost and its end.
	var got, wanted []string
	for _, member := range must(s.do("ZRANGE", s.key(c), "0", "-1", "WITHSCORES").AsZScores()) {
		if member.Member != "v1" {
			member.Member = fmt.Sprint((&numbers{rest: member.Member[16:]}).next())
		}
		got = append(got, fmt.Sprint(member.Member, " ", int64(member.Score)))
	}
	var latest int64
	for _, hold := range want.state.Holds {
		if hold.Permits > 0 {
			wanted, latest = append(wanted, fmt.Sprint(hold.Permits, " ", hold.Until/1000)), max(latest, hold.Until/1000)
		}
	}
	if want.state.Used > 0 {
		wanted = append(wanted, fmt.Sprint("v1 ", -want.state.Used))
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(wanted))) {
		return fmt.Errorf("stored %q, want %q", got, wanted)
	}
	expiry := must(s.do("PEXPIRETIME", s.key(c)).AsInt64())
	if latest > 0 && (expiry < ceilMilliseconds(latest) || expiry > ceilMilliseconds((now+longestLease).Microseconds())) {
		return fmt.Errorf("the key expires at %d ms, and its last lease at %d µs", expiry, latest)
	}
	return nil
}
