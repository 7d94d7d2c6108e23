package limiters

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Standalone is a [Limiter] with one counter. It starts with every permit free,
// and its ticks fall on whole periods from its creation, busy or idle. It holds
// no goroutine, and a timer only while somebody waits.
type Standalone struct {
	rule    *Rule
	gate    *Gate
	counter *loneCounter
}

// New returns a limiter whose permits return by themselves.
func New(algorithm Algorithm) (*Standalone, error) {
	rule, err := NewRule("", algorithm)
	if err != nil {
		return nil, err
	}
	rule.anchored = true
	counter := &loneCounter{epoch: time.Now()}
	if rule.kind == KindQuota {
		counter.fullAt = counter.epoch.UnixNano()
	}
	return &Standalone{rule: rule, gate: NewGate(counter, GateOptions{}), counter: counter}, nil
}

// NewManual returns a limiter whose permits return only in [Standalone.TryReplenish].
// A refusal's retry time counts from the last such call.
func NewManual(algorithm Algorithm) (*Standalone, error) {
	l, err := New(algorithm)
	if err != nil {
		return nil, err
	}
	if l.rule.kind == KindConcurrency || l.rule.kind == KindQuota {
		return nil, errors.New("limiters: only a bucket or a window can be replenished by hand")
	}
	l.rule.manual = true
	return l, nil
}

// TryReplenish runs the ticks that have come due, and serves the waiters. It
// does nothing and reports false unless the limiter is from [NewManual] and open.
func (l *Standalone) TryReplenish() bool {
	if !l.rule.manual || l.gate.closed.Load() {
		return false
	}
	l.counter.catchUp(l.rule)
	l.gate.serveAll()
	return true
}

// Acquire implements [Limiter].
func (l *Standalone) Acquire(n int64) (Lease, error) {
	if !l.gate.direct(l.rule, n, false) {
		return l.request().acquire(n)
	}
	return leaseAfter(l.counter.take(l.rule, n)), nil
}

// Wait implements [Limiter].
func (l *Standalone) Wait(ctx context.Context, n int64) (Lease, error) {
	if l.gate.direct(l.rule, n, true) && ctx.Err() == nil {
		return l.Acquire(n)
	}
	return l.request().wait(ctx, n)
}

// Available implements [Limiter].
func (l *Standalone) Available() int64 { return l.request().available() }

// IdleFor implements [Limiter].
func (l *Standalone) IdleFor() (time.Duration, bool) {
	if l.gate.Waiters() > 0 {
		return 0, false
	}
	return l.counter.idleFor(l.rule)
}

// Close implements [Limiter]. It never fails.
func (l *Standalone) Close() error {
	l.gate.close()
	return nil
}

func (l *Standalone) request() *request {
	r := newRequest()
	r.addClaim(l.gate, l.rule, ID{})
	return r
}

// loneCounter is a store of one counter. It takes one claim at a time.
type loneCounter struct {
	epoch time.Time

	mu          sync.Mutex
	state       State
	fullAt      int64 // when the last permit returned, if none is in use
	replenished int64 // the time, for a manual rule
}

func (l *loneCounter) Do(_ context.Context, op Op, claims []Claim) (bool, error) {
	l.open(claims)
	granted := Step(op, claims)
	l.commit(claims)
	return granted, nil
}

func (l *loneCounter) open(claims []Claim) {
	c := &claims[0]
	l.mu.Lock()
	c.State, c.Now = l.state, l.nowLocked(c.Rule)
	l.noteFullAtLocked(c.Rule)
}

func (l *loneCounter) commit(claims []Claim) {
	c := &claims[0]
	if c.State.Used == 0 {
		l.fullAt = min(l.fullAt, c.Now)
	}
	l.state, c.State.Holds = c.State, nil
	l.mu.Unlock()
}

// noteFullAtLocked must come before all that may leave the state empty, as that forgets its times.
func (l *loneCounter) noteFullAtLocked(rule *Rule) {
	switch s := &l.state; {
	case s.Used == 0:
	case rule.kind == KindConcurrency:
		l.fullAt = s.Holds[len(s.Holds)-1].Until
	default:
		l.fullAt = s.Next + int64(rule.timeToFull(s, s.Next))
	}
}

func (l *loneCounter) nowLocked(rule *Rule) int64 {
	if rule.manual {
		return l.replenished
	}
	return l.clock(rule)
}

func (l *loneCounter) clock(rule *Rule) int64 {
	if rule.kind == KindQuota {
		return time.Now().UnixNano()
	}
	return int64(time.Since(l.epoch))
}

func (l *loneCounter) catchUp(rule *Rule) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.replenished = int64(time.Since(l.epoch))
	if l.state.Used > 0 {
		// Permits that were due earlier return only now.
		l.fullAt = l.replenished
		rule.advance(&l.state, l.replenished)
	}
}

func (l *loneCounter) idleFor(rule *Rule) (time.Duration, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.nowLocked(rule)
	l.noteFullAtLocked(rule)
	if rule.advance(&l.state, now); l.state.Used > 0 {
		return 0, false
	}
	l.fullAt = min(l.fullAt, now)
	return time.Duration(l.clock(rule) - l.fullAt), true
}
