package limiters_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"headgate.dev/headgate/limiters"
)

// subject is one counter of a limiter, beside its model.
type subject struct {
	model     *model
	acquire   func(int64) (limiters.Lease, error)
	available func() int64
	releases  []func()
}

func TestStandaloneAgreesWithModel(t *testing.T) {
	seeded(t, 150, func(t *testing.T, random *rand.Rand) {
		m := randomModel(random, true)
		l := must(limiters.New(m.algorithm()))
		exercise(t, random, &subject{model: m, acquire: l.Acquire, available: l.Available})
	})
}

func TestPartitionsAgreeWithModel(t *testing.T) {
	seeded(t, 100, func(t *testing.T, random *rand.Rand) {
		m := randomModel(random, false)
		l := perKey(m.algorithm(), 0)
		var subjects []*subject
		for key := range 3 {
			subjects = append(subjects, &subject{
				model:     new(*m),
				acquire:   func(n int64) (limiters.Lease, error) { return l.Acquire(key, n) },
				available: func() int64 { return l.Available(key) },
			})
		}
		exercise(t, random, subjects...)
	})
}

func exercise(t *testing.T, random *rand.Rand, subjects ...*subject) {
	for range 200 {
		switch s := oneOf(random, subjects...); random.IntN(6) {
		case 0:
			d := s.model.randomPause(random)
			time.Sleep(d)
			for _, s := range subjects {
				s.model.pass(d)
			}
		case 1:
			if len(s.releases) > 0 {
				oneOf(random, s.releases...)()
			}
		case 2:
			equal(t, "Available", s.available(), s.model.free())
		default:
			s.request(t, s.model.randomCost(random))
		}
	}
}

func (s *subject) request(t *testing.T, cost int64) {
	m := s.model
	lease, err := s.acquire(cost)
	equal(t, "ErrExceedsLimit", errors.Is(err, limiters.ErrExceedsLimit), cost > m.limit)
	equal(t, "Granted", lease.Granted(), m.fits(cost))
	retryAfter, _ := lease.RetryAfter()
	equal(t, "RetryAfter", retryAfter, m.retryAfter(cost)%limiters.Never)
	if lease.Granted() {
		c := m.charge(cost)
		s.releases = append(s.releases, func() {
			if lease.Release(); m.kind == "concurrency" {
				m.refund(c)
			}
		})
	}
}

// world is several counters behind one gate, beside their models.
type world struct {
	*rig
	random  *rand.Rand
	models  []*model
	refunds []func()
}

func newWorld(t *testing.T, random *rand.Rand) *world {
	w := &world{rig: newRig(t, limiters.GateOptions{}, 0), random: random}
	for range 4 {
		w.models = append(w.models, randomModel(random, false))
	}
	return w
}

func (w *world) rule(i int) *limiters.Rule {
	return limiters.MustRule(string(rune('a'+i)), w.models[i].algorithm())
}

func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	for _, m := range w.models {
		m.pass(d)
	}
}

func (w *world) randomRequest() (counters []int, claims []limiters.Claim) {
	counters = w.random.Perm(len(w.models))[:1+w.random.IntN(3)]
	for _, i := range counters {
		c := claim(w.rule(i), "key", w.models[i].randomCost(w.random))
		c.Shadow = w.random.IntN(4) == 0
		claims = append(claims, c)
	}
	return counters, claims
}

// decide checks every part of the answer to a request.
func (w *world) decide(counters []int, claims []limiters.Claim) (allowed bool) {
	allowed = true
	for i, c := range claims {
		allowed = allowed && (c.Shadow || w.models[counters[i]].fits(c.Cost))
	}
	equal(w.t, "Granted", w.allows(claims...), allowed)
	charges := map[*model]*charge{}
	for i, c := range claims {
		m := w.models[counters[i]]
		equal(w.t, m.kind+" Fits", c.Fits, m.fits(c.Cost))
		equal(w.t, m.kind+" RetryAfter", c.RetryAfter, m.retryAfter(c.Cost))
		equal(w.t, m.kind+" Charged", c.Charged, allowed && c.Fits && c.Cost > 0)
		if c.Charged {
			charges[m] = m.charge(c.Cost)
		}
		equal(w.t, m.kind+" Remaining", c.Remaining, m.free())
		equal(w.t, m.kind+" Reset", c.Reset, m.reset())
	}
	if allowed {
		w.refunds = append(w.refunds, func() { w.giveBack(counters, claims, charges) })
	}
	return allowed
}

func (w *world) giveBack(counters []int, claims []limiters.Claim, charges map[*model]*charge) {
	for i := range claims {
		claims[i].Rule = w.rule(counters[i])
	}
	w.refund(claims)
	for m, c := range charges {
		m.refund(c)
	}
	clear(charges)
}

// edit looks at the counter on both sides of the change, since it has only the rule that it is asked by.
func (w *world) edit(i int) {
	equal(w.t, "Remaining before an edit", w.remaining(w.rule(i), "key"), w.models[i].free())
	w.models[i].edit(w.random)
	equal(w.t, "Remaining after an edit", w.remaining(w.rule(i), "key"), w.models[i].free())
}

func TestGateAgreesWithModel(t *testing.T) {
	seeded(t, 150, func(t *testing.T, random *rand.Rand) {
		w := newWorld(t, random)
		for range 200 {
			switch n := random.IntN(12); {
			case n < 2:
				w.pass(oneOf(random, w.models...).randomPause(random))
			case n == 2:
				w.edit(random.IntN(len(w.models)))
			case n == 3 && len(w.refunds) > 0:
				oneOf(random, w.refunds[max(len(w.refunds)-4, 0):]...)()
			default:
				w.decide(w.randomRequest())
			}
		}
	})
}

func TestRetryAfterIsExact(t *testing.T) {
	retries := 0
	seeded(t, 100, func(t *testing.T, random *rand.Rand) {
		w := newWorld(t, random)
		for _, m := range w.models {
			m.kind = oneOf(random, "bucket", "fixed", "sliding")
		}
		for range 50 {
			if random.IntN(8) == 0 {
				w.edit(random.IntN(len(w.models)))
			}
			counters, claims := w.randomRequest()
			if w.decide(counters, claims) || limiters.RetryAfter(claims) == limiters.Never {
				continue
			}
			w.pass(limiters.RetryAfter(claims) - 1)
			equal(t, "granted a nanosecond early", w.decide(counters, slices.Clone(claims)), false)
			w.pass(1)
			equal(t, "granted on time", w.decide(counters, slices.Clone(claims)), true)
			retries++
		}
	})
	if retries < 500 {
		t.Errorf("only %d requests were retried", retries)
	}
}
