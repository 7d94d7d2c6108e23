package limiters_test

import (
	"context"
	"fmt"
	"log"
	"runtime"
	"time"

	"headgate.dev/headgate/limiters"
)

func Example() {
	limiter, err := limiters.New(limiters.TokenBucket{Limit: 2, TokensPerPeriod: 1, Period: time.Hour})
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		lease, err := limiter.Acquire(1)
		if err != nil {
			log.Fatal(err)
		}
		if lease.Granted() {
			fmt.Println("working")
			lease.Release()
		} else if wait, known := lease.RetryAfter(); known {
			fmt.Println("come back in", wait.Round(time.Hour))
		}
	}
	// Output:
	// working
	// working
	// come back in 1h0m0s
}

// A second caller waits until the first has released its permits.
func ExampleConcurrency() {
	limiter := must(limiters.New(limiters.Concurrency{Limit: 2, Queue: limiters.Queue{Limit: 2}}))
	first := must(limiter.Acquire(2))

	next := make(chan limiters.Lease)
	go func() { next <- must(limiter.Wait(context.Background(), 2)) }()
	fmt.Println("without waiting:", must(limiter.Acquire(1)).Granted())

	first.Release()
	fmt.Println("after waiting:", (<-next).Granted())
	// Output:
	// without waiting: false
	// after waiting: true
}

// The bucket is emptied at once, so the next request waits for a period to end.
func ExampleTokenBucket() {
	const period = 5 * time.Millisecond
	began := time.Now()
	limiter := must(limiters.New(limiters.TokenBucket{
		Limit: 5, TokensPerPeriod: 1, Period: period,
		Queue: limiters.Queue{Limit: 1, Order: limiters.OldestFirst},
	}))

	fmt.Println("five tokens:", must(limiter.Wait(context.Background(), 5)).Granted())
	fmt.Println("one more:", must(limiter.Wait(context.Background(), 1)).Granted())
	fmt.Println("a period has passed:", time.Since(began) >= period)
	// Output:
	// five tokens: true
	// one more: true
	// a period has passed: true
}

func ExampleFixedWindow() {
	seats := must(limiters.New(limiters.FixedWindow{Limit: 100, Window: 2 * time.Hour}))
	fmt.Println(must(seats.Acquire(70)).Granted(), seats.Available())

	refusal := must(seats.Acquire(40))
	wait, _ := refusal.RetryAfter()
	fmt.Println(refusal.Granted(), seats.Available(), wait.Round(time.Hour))
	// Output:
	// true 30
	// false 30 2h0m0s
}

// Permits return a whole window after the segment in which they were taken began.
func ExampleSlidingWindow() {
	limiter := must(limiters.New(limiters.SlidingWindow{Limit: 100, Window: 30 * time.Minute, Segments: 3}))
	must(limiter.Acquire(50))
	must(limiter.Acquire(20))

	wait, _ := must(limiter.Acquire(80)).RetryAfter()
	fmt.Println(limiter.Available(), "are free; 80 will be in", wait.Round(10*time.Minute))
	// Output: 30 are free; 80 will be in 30m0s
}

// One ticker replenishes several limiters.
func ExampleNewManual() {
	var buckets []*limiters.Standalone
	for _, refill := range []int64{5, 8} {
		bucket := must(limiters.NewManual(limiters.TokenBucket{Limit: refill, TokensPerPeriod: refill, Period: time.Millisecond}))
		must(bucket.Acquire(refill))
		buckets = append(buckets, bucket)
	}
	ticker := time.NewTicker(2 * time.Millisecond)
	defer ticker.Stop()

	<-ticker.C
	for _, bucket := range buckets {
		before := bucket.Available()
		bucket.TryReplenish()
		fmt.Println(before, "then", bucket.Available())
	}
	// Output:
	// 0 then 5
	// 0 then 8
}

// The queue has one place, and the newer request takes it.
func ExampleOrder() {
	gate := limiters.NewGate(limiters.NewMemory(limiters.MemoryOptions{}), limiters.GateOptions{})
	rule := limiters.MustRule("printer", limiters.Concurrency{Limit: 1, Queue: limiters.Queue{Limit: 1, Order: limiters.NewestFirst}})
	ctx, answers := context.Background(), make(chan string)
	wait := func(name string) {
		verdict := must(gate.Wait(ctx, []limiters.Claim{{Rule: rule, Cost: 1}}))
		answers <- fmt.Sprint(name, " is granted: ", verdict.Granted)
	}

	held := []limiters.Claim{{Rule: rule, Cost: 1}}
	must(gate.Acquire(ctx, held))
	go wait("the older")
	for gate.Waiters() == 0 {
		runtime.Gosched()
	}
	go wait("the newer")
	fmt.Println(<-answers)
	if err := gate.Refund(ctx, held); err == nil {
		fmt.Println(<-answers)
	}
	// Output:
	// the older is granted: false
	// the newer is granted: true
}

func ExampleMetadataKey() {
	region := limiters.NewMetadataKey[string]("region")
	lease := region.With(limiters.Refuse("under repair", time.Minute), "west")

	fmt.Println(region.Get(lease))
	fmt.Println(limiters.MetadataRetryAfter.Get(lease))
	for name, value := range lease.Metadata() {
		fmt.Println(name, "=", value)
	}
	// Output:
	// west true
	// 1m0s true
	// retry-after = 1m0s
	// reason = under repair
	// region = west
}

// The refusal by the narrow limit costs nothing of the wide one.
func ExampleChain() {
	daily := must(limiters.New(limiters.FixedWindow{Limit: 100, Window: 24 * time.Hour}))
	hourly := must(limiters.New(limiters.FixedWindow{Limit: 10, Window: time.Hour}))
	both := limiters.Chain(daily, hourly)

	fmt.Println(must(both.Acquire(8)).Granted(), daily.Available())
	fmt.Println(must(both.Acquire(8)).Granted(), daily.Available())
	// Output:
	// true 92
	// false 92
}

// A request draws on its user's counter and on one for everybody.
func ExampleGate() {
	gate := limiters.NewGate(limiters.NewMemory(limiters.MemoryOptions{}), limiters.GateOptions{})
	perUser := limiters.MustRule("per-user", limiters.FixedWindow{Limit: 1, Window: time.Hour})
	total := limiters.MustRule("total", limiters.FixedWindow{Limit: 10, Window: time.Hour})

	for _, user := range []string{"ann", "ann", "bob"} {
		claims := []limiters.Claim{
			{Rule: perUser, Partition: limiters.HashID([]byte(user)), Cost: 1},
			{Rule: total, Cost: 1},
		}
		verdict := must(gate.Acquire(context.Background(), claims))
		fmt.Println(user, verdict.Granted, claims[1].Remaining)
	}
	// Output:
	// ann true 9
	// ann false 9
	// bob true 8
}
