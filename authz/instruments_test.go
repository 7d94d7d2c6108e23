package authz

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"headgate.dev/headgate/internal/policy"
)

func TestLatencyIsSampledAndLeavesOutTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const checks = 100 * latencySampling
		var latencies, waits []time.Duration
		s := newTestServer(t, `limits: [{name: l, fixedWindow: {limit: 1, window: 1s}, queue: {limit: 1}}]`)
		s.instruments = Instruments{
			Latency: func(d time.Duration) { latencies = append(latencies, d) },
			Wait:    func(_ policy.Verdict, d time.Duration) { waits = append(waits, d) },
		}
		stream := newStream(t, browserRequest)
		for range checks {
			if err := s.check(nil, stream); err != nil {
				t.Fatal(err)
			}
		}
		if len(waits) != checks-1 || slices.Min(waits) != time.Second || slices.Max(waits) != time.Second {
			t.Errorf("%d waits, want one of a second for each check but the first", len(waits))
		}
		// On the fake clock, only waiting takes time.
		if len(latencies) < 30 || len(latencies) > 200 || slices.Max(latencies) != 0 || slices.Min(latencies) != 0 {
			t.Errorf("want about 100 latencies of 0, got %v", latencies)
		}
	})
}
