package limiters_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"headgate.dev/headgate/limiters"
)

func TestEveryLeaseIsHeldReleasedOrExpired(t *testing.T) {
	const timeout = 10 * time.Second
	type lease struct {
		claims []limiters.Claim
		ends   time.Time
	}
	seeded(t, 10, func(t *testing.T, random *rand.Rand) {
		store := limiters.NewMemory(limiters.MemoryOptions{MaxPartitions: 200})
		busy := limiters.MustRule("busy", limiters.Concurrency{Limit: 20, LeaseTimeout: timeout})
		timed := limiters.MustRule("timed", limiters.SlidingWindow{Limit: 1000, Window: timeout})
		var granted, released int64
		var leases []lease
		for range 3000 {
			time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond)
			claims := []limiters.Claim{claim(busy, random.IntN(300), 1+random.Int64N(3)), claim(timed, random.IntN(5000), 1)}
			if ok, _ := store.Do(t.Context(), limiters.Take, claims); ok {
				granted += claims[0].Cost
				leases = append(leases, lease{claims, time.Now().Add(timeout)})
			}
			// Some are released twice, some late, and some never.
			if l := leases[max(len(leases)-1-random.IntN(700), 0)]; random.IntN(2) == 0 {
				if l.claims[0].Charged && time.Now().Before(l.ends) {
					released += l.claims[0].Cost
				}
				_, _ = store.Do(t.Context(), limiters.Refund, l.claims)
			}
			counts := store.Leases()
			equal(t, "held and expired", counts.Held+counts.Expired, granted-released)
		}
		time.Sleep(3 * timeout)
		equal(t, "at rest", store.Leases(), limiters.LeaseCounts{Expired: granted - released})
	})
}

func TestALeaseThatIsResetHasNotExpired(t *testing.T) {
	store := limiters.NewMemory(limiters.MemoryOptions{})
	busy := limiters.MustRule("busy", limiters.Concurrency{Limit: 5, LeaseTimeout: time.Hour})
	_, _ = store.Do(t.Context(), limiters.Take, []limiters.Claim{claim(busy, 1, 2)})
	equal(t, "before", store.Leases(), limiters.LeaseCounts{Held: 2})
	_, _ = store.Reset(t.Context(), busy, nil)
	equal(t, "after", store.Leases(), limiters.LeaseCounts{})
}
