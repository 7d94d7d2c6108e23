package limiters_test

import (
	"fmt"
	"testing"

	"headgate.dev/headgate/limiters"
)

func TestDistinctFindsARepeatAmongFewOrMany(t *testing.T) {
	rule := limiters.MustRule("", window(1, hour, noQueue))
	for _, n := range []int{2, 32, 33, 4000} {
		claims := make([]limiters.Claim, n)
		for i := range claims {
			claims[i] = limiters.Claim{Rule: rule, Partition: limiters.HashID(fmt.Append(nil, i))}
		}
		equal(t, fmt.Sprint(n, " different claims are refused"), limiters.Distinct(claims) != nil, false)
		claims[n-1] = claims[0]
		equal(t, fmt.Sprint("a repeat among ", n, " is refused"), limiters.Distinct(claims) != nil, true)
	}
}
