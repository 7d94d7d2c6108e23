package limiters

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

const (
	// MaxCount is the largest limit. Up to here a float64 counts exactly, which a shared store's scripts need.
	MaxCount = 1 << 53
	// MaxSegments is the most segments that a sliding window may have.
	MaxSegments = 1000
	// DefaultSegments is the number of segments of a sliding window that gives none.
	DefaultSegments = 10

	// maxDuration keeps every sum of times within an int64.
	maxDuration = 50 * 365 * 24 * time.Hour
)

// Algorithm is one of [TokenBucket], [FixedWindow], [SlidingWindow], [Concurrency] and [Quota].
// In each, a Limit of 0 refuses everything.
type Algorithm interface {
	rule() (Rule, error)
}

// TokenBucket starts full. Each whole Period adds TokensPerPeriod, up to Limit.
type TokenBucket struct {
	Limit           int64
	TokensPerPeriod int64
	Period          time.Duration
	Queue           Queue
}

func (b TokenBucket) rule() (Rule, error) {
	r := Rule{kind: KindTokenBucket, limit: b.Limit, refill: b.TokensPerPeriod, tick: int64(b.Period), queue: b.Queue}
	return r, errors.Join(
		inRange("TokensPerPeriod", b.TokensPerPeriod, 1, MaxCount),
		inRange("Period", b.Period, 1, maxDuration))
}

// FixedWindow admits Limit permits in each Window. Unused ones do not carry over.
type FixedWindow struct {
	Limit  int64
	Window time.Duration
	Queue  Queue
}

func (w FixedWindow) rule() (Rule, error) {
	r := Rule{kind: KindFixedWindow, limit: w.Limit, refill: MaxCount, tick: int64(w.Window), queue: w.Queue}
	return r, inRange("Window", w.Window, 1, maxDuration)
}

// SlidingWindow admits Limit permits in a Window that moves one segment at a
// time. The permits taken in a segment return when it leaves the window. A
// segment's length is rounded down to whole microseconds.
type SlidingWindow struct {
	Limit  int64
	Window time.Duration
	// Segments is the number of parts of the window; 0 means [DefaultSegments].
	Segments int
	Queue    Queue
}

func (w SlidingWindow) rule() (Rule, error) {
	segments := int64(cmp.Or(w.Segments, DefaultSegments))
	// Rounding down keeps a window of whole seconds from being reported as one second more.
	segment := int64(w.Window) / segments
	if microsecond := int64(time.Microsecond); segment > microsecond {
		segment -= segment % microsecond // a shared store's clock has no finer step
	}
	r := Rule{kind: KindSlidingWindow, limit: w.Limit, tick: segment, span: segment * segments, queue: w.Queue}
	return r, errors.Join(
		inRange("Segments", w.Segments, 0, MaxSegments),
		inRange("Window", w.Window, time.Duration(max(segments, 1)), maxDuration))
}

// Concurrency admits Limit permits at once. They return when their lease is released.
type Concurrency struct {
	Limit int64
	// LeaseTimeout frees the permits of a lease that was neither released nor renewed; 0 means never.
	LeaseTimeout time.Duration
	// RetryAfter is what a refusal advises, since the true time cannot be known; 0 means no advice.
	RetryAfter time.Duration
	Queue      Queue
}

func (c Concurrency) rule() (Rule, error) {
	r := Rule{kind: KindConcurrency, limit: c.Limit, span: int64(c.LeaseTimeout), retryAfter: c.RetryAfter, queue: c.Queue}
	return r, errors.Join(
		inRange("LeaseTimeout", c.LeaseTimeout, 0, maxDuration),
		inRange("RetryAfter", c.RetryAfter, 0, maxDuration))
}

// Queue says who may wait for permits. The zero value lets nobody wait.
type Queue struct {
	// Limit is the number of permits, not of callers, that may be waited for.
	Limit int64
	Order Order
	// MaxWait ends a wait with a refusal; 0 leaves it to the caller's context.
	MaxWait time.Duration
	// Group names the queues that share [GateOptions.MaxGroupWaiters].
	Group string
}

func (q Queue) validate() error {
	return errors.Join(
		inRange("Queue.Limit", q.Limit, 0, MaxCount),
		inRange("Queue.Order", q.Order, OldestFirst, NewestFirst),
		inRange("Queue.MaxWait", q.MaxWait, 0, maxDuration))
}

// Order is the order in which a queue is served.
type Order int

const (
	// OldestFirst serves in order of arrival. A full queue refuses the newcomer.
	OldestFirst Order = iota
	// NewestFirst serves the latest arrival. A full queue refuses its oldest waiters to make room.
	NewestFirst
)

func inRange[T ~int | ~int64](name string, value, low, high T) error {
	if value < low || value > high {
		return fmt.Errorf("limiters: %s is %v, and must be from %v to %v", name, value, low, high)
	}
	return nil
}
