package limiters_test

import (
	"context"
	"fmt"
	"sync"
	"time"

	"headgate.dev/headgate/limiters"
)

// underRepair is a Limiter of your own. It refuses everything.
type underRepair struct{}

func (underRepair) Acquire(int64) (limiters.Lease, error) {
	return limiters.Refuse("under repair", time.Hour), nil
}
func (u underRepair) Wait(_ context.Context, n int64) (limiters.Lease, error) { return u.Acquire(n) }
func (underRepair) Available() int64                                          { return 0 }
func (underRepair) IdleFor() (time.Duration, bool)                            { return limiters.Never, true }
func (underRepair) Close() error                                              { return nil }

func ExampleNewPartitioned() {
	exports := limiters.MustRule("exports", limiters.Concurrency{Limit: 2})
	others := limiters.MustRule("others", limiters.TokenBucket{Limit: 5, TokensPerPeriod: 1, Period: time.Hour})
	limiter := limiters.NewPartitioned(func(job string) limiters.Partition[string] {
		switch job {
		case "admin":
			return limiters.NoLimit(job)
		case "export":
			return limiters.Limit(job, exports)
		case "import":
			return limiters.Custom(job, func(string) limiters.Limiter { return underRepair{} })
		default:
			return limiters.Limit("shared", others)
		}
	}, limiters.MemoryOptions{})
	defer limiter.Close()

	for _, job := range []string{"admin", "export", "export", "import", "search", "browse", "search"} {
		fmt.Println(job, must(limiter.Acquire(job, 2)).Granted())
	}
	// Output:
	// admin true
	// export true
	// export false
	// import false
	// search true
	// browse true
	// search false
}

// lanes is a PartitionedLimiter of your own: a concurrency limit for each number, with no queue.
type lanes struct {
	width int64

	mu    sync.Mutex
	inUse map[int]int64
}

func (l *lanes) Acquire(lane int, n int64) (limiters.Lease, error) {
	if !l.add(lane, n) {
		return limiters.Refuse("the lane is full", 0), nil
	}
	return limiters.Grant(func() { l.add(lane, -n) }), nil
}

func (l *lanes) add(lane int, n int64) (fits bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n > l.width-l.inUse[lane] {
		return false
	}
	if l.inUse[lane] += n; l.inUse[lane] == 0 {
		delete(l.inUse, lane)
	}
	return true
}

func (l *lanes) Wait(_ context.Context, lane int, n int64) (limiters.Lease, error) {
	return l.Acquire(lane, n)
}

func (l *lanes) Available(lane int) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.width - l.inUse[lane]
}

func (l *lanes) Close() error { return nil }

func ExamplePartitionedLimiter() {
	var limiter limiters.PartitionedLimiter[int] = &lanes{width: 10, inUse: map[int]int64{}}

	first := must(limiter.Acquire(1, 10))
	fmt.Println(first.Granted(), must(limiter.Acquire(2, 7)).Granted())
	fmt.Println(must(limiter.Acquire(1, 1)).Reason())
	first.Release()
	first.Release()
	fmt.Println(limiter.Available(1), limiter.Available(2))
	// Output:
	// true true
	// the lane is full
	// 10 3
}
