package simulate

import (
	"context"
	"sync/atomic"
	"time"
)

// clock is virtual time. It moves only when it is told to.
type clock struct {
	nanos  atomic.Int64 // the store's sweeper reads it from a goroutine of its own
	timers agenda[func()]
}

func (c *clock) now() time.Time { return time.Unix(0, c.nanos.Load()).UTC() }

func (c *clock) after(d time.Duration, f func()) { c.timers.push(c.nanos.Load()+int64(max(d, 0)), f) }

// fireNext runs the first timer, if it is due by then.
func (c *clock) fireNext(until int64) (fired bool) {
	if c.timers.len() == 0 || c.timers.first() > until {
		return false
	}
	c.nanos.Store(c.timers.first())
	c.timers.pop()()
	return true
}

// queueClock is a replay as a [limiters.Clock].
type queueClock struct{ *replay }

func (q queueClock) Now() time.Time { return q.clock.now() }

func (q queueClock) AfterFunc(d time.Duration, f func()) (stop func() bool) {
	pending := true
	stop = func() (stopped bool) {
		stopped, pending = pending, false
		return stopped
	}
	q.clock.after(d, func() {
		if stop() {
			f()
		}
	})
	return stop
}

func (q queueClock) Await(ready func() bool) { q.running.await(ready) }

// checkContext has Envoy's timeout as a virtual deadline. It never ends, as a wait always ends before that.
type checkContext struct {
	context.Context
	deadline time.Time
}

func (c *checkContext) Deadline() (time.Time, bool) { return c.deadline, true }
