package valkey_test

import (
	"fmt"
	"log"
	"time"

	"headgate.dev/headgate/limiters"
	"headgate.dev/headgate/limiters/valkey"
)

// Every process that runs this shares 100 requests a minute for each user.
func Example() {
	store, err := valkey.New(valkey.Options{URL: "valkey://127.0.0.1:6379"})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	local := limiters.NewMemory(limiters.MemoryOptions{})
	resilient := limiters.NewFallback(limiters.NewRefusalCache(store), local, store.Replicas)
	perUser := limiters.MustRule("per-user", limiters.SlidingWindow{Limit: 100, Window: time.Minute})
	limiter := limiters.NewShared(func(user string) limiters.Partition[string] {
		return limiters.Limit(user, perUser)
	}, limiters.NewGate(resilient, limiters.GateOptions{}))

	lease, err := limiter.Acquire("ada", 1)
	fmt.Println(lease.Granted(), err)
}
