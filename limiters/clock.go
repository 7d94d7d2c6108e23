package limiters

import "time"

// Clock is a [Gate]'s time. A simulation gives its own, to run queues on virtual time.
type Clock interface {
	Now() time.Time
	// AfterFunc calls f when d has passed, unless stop is called first.
	AfterFunc(d time.Duration, f func()) (stop func() bool)
	// Await is called before a request blocks in a queue. If it returns only once ready
	// reports true, the request does not block at all, so one thread can run them all.
	Await(ready func() bool)
}

type realClock struct{}

func (realClock) Now() time.Time { return time.Now() }

func (realClock) AfterFunc(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }

func (realClock) Await(func() bool) {}
