package limiters_test

import (
	"math/rand/v2"
	"slices"
	"time"

	"headgate.dev/headgate/limiters"
)

// model is a counter written the slow and obvious way: it lives through every
// tick, and finds a time in the future by letting a copy of itself get there.
type model struct {
	kind          string
	unit          int64 // counts are near multiples of this
	limit, refill int64
	tick          time.Duration
	segments      int // a lease times out after as many ticks
	anchored      bool

	now, nextTick time.Duration
	taken         int64     // of a bucket or a fixed window
	charges       []*charge // of the other two
}

type charge struct {
	permits int64
	end     time.Duration
}

const modelAdvice = 7 * second

func randomModel(random *rand.Rand, anchored bool) *model {
	m := &model{
		kind:     oneOf(random, "bucket", "fixed", "sliding", "concurrency"),
		unit:     oneOf[int64](random, 1, 1, limiters.MaxCount/8),
		tick:     oneOf(random, 1, 7, 333*time.Millisecond, second),
		segments: 1 + random.IntN(5),
		anchored: anchored,
	}
	m.nextTick = m.tick
	m.edit(random)
	return m
}

func (m *model) edit(random *rand.Rand) {
	m.limit = (1+random.Int64N(8))*m.unit - random.Int64N(2)
	m.refill = (1 + random.Int64N(8)) * m.unit
	if m.kind == "bucket" {
		m.taken = min(m.taken, m.limit)
	}
}

func (m *model) span() time.Duration { return m.tick * time.Duration(m.segments) }

func (m *model) algorithm() limiters.Algorithm {
	switch m.kind {
	case "bucket":
		return limiters.TokenBucket{Limit: m.limit, TokensPerPeriod: m.refill, Period: m.tick}
	case "fixed":
		return limiters.FixedWindow{Limit: m.limit, Window: m.tick}
	case "sliding":
		return limiters.SlidingWindow{Limit: m.limit, Window: m.span(), Segments: m.segments}
	default:
		return limiters.Concurrency{Limit: m.limit, LeaseTimeout: m.span(), RetryAfter: modelAdvice}
	}
}

// randomCost favours the edges.
func (m *model) randomCost(random *rand.Rand) int64 {
	return oneOf(random, 0, 1, m.unit, m.unit, 2*m.unit, m.free(), m.free()+1, m.limit, random.Int64N(m.limit+2))
}

// randomPause favours the instants around a tick.
func (m *model) randomPause(random *rand.Rand) time.Duration {
	toTick := max(m.nextTick-m.now, 1)
	return oneOf(random, 1, toTick-1, toTick, m.tick, time.Duration(random.Int64N(int64(2*m.span()))))
}

func (m *model) used() int64 {
	used := m.taken
	for _, c := range m.charges {
		used += c.permits
	}
	return used
}

func (m *model) free() int64 { return max(m.limit-m.used(), 0) }

func (m *model) fits(cost int64) bool { return max(cost, 1) <= m.free() }

func (m *model) pass(d time.Duration) {
	m.now += d
	for ; m.nextTick <= m.now && m.used() > 0; m.nextTick += m.tick {
		if m.taken = max(m.taken-m.refill, 0); m.kind == "fixed" {
			m.taken = 0
		}
		m.expire(m.nextTick)
	}
	m.expire(m.now)
}

func (m *model) expire(now time.Duration) {
	m.charges = slices.DeleteFunc(m.charges, func(c *charge) bool { return c.end <= now })
}

func (m *model) charge(cost int64) *charge {
	if m.used() == 0 && cost > 0 {
		if m.nextTick = m.now + m.tick; m.anchored {
			m.nextTick = m.nextTick.Truncate(m.tick)
		}
	}
	c := &charge{cost, m.nextTick}
	switch m.kind {
	case "sliding":
		c.end += m.span() - m.tick
		m.charges = append(m.charges, c)
	case "concurrency":
		c.end = m.now + m.span()
		m.charges = append(m.charges, c)
	default:
		m.taken += cost
	}
	return c
}

func (m *model) refund(c *charge) {
	m.charges = slices.DeleteFunc(m.charges, func(other *charge) bool { return other == c })
	if c.end == m.nextTick {
		m.taken = max(m.taken-c.permits, 0)
	}
}

func (m *model) timeUntil(reached func(*model) bool) time.Duration {
	if !reached(m) && m.kind == "concurrency" {
		return modelAdvice
	}
	future := *m
	future.charges = slices.Clone(m.charges)
	for !reached(&future) {
		future.pass(future.nextTick - future.now)
	}
	return future.now - m.now
}

func (m *model) retryAfter(cost int64) time.Duration {
	if max(cost, 1) > m.limit {
		return limiters.Never
	}
	return m.timeUntil(func(m *model) bool { return m.fits(cost) })
}

func (m *model) reset() time.Duration {
	return m.timeUntil(func(m *model) bool { return m.used() == 0 })
}
