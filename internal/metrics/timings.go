package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"headgate.dev/headgate/internal/policy"
)

// Timings has the histograms, which unlike the counts must be told of each event.
// None has a policy as a label, as each would cost a dozen series.
type Timings struct {
	check, store prometheus.Histogram
	wait         *prometheus.HistogramVec
}

// NewTimings returns empty histograms.
func NewTimings() *Timings {
	t := &Timings{
		check: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "headgate_check_duration_seconds",
			Help:    "Time from a check's arrival to its answer, less its time in queues, for a sample of the checks.",
			Buckets: []float64{5e-6, 10e-6, 25e-6, 100e-6, 250e-6, 500e-6, .001, .0025, .005, .01, .025, .05, .1, .25, 1},
		}),
		store: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "headgate_store_duration_seconds",
			Help:    "Round trips to the shared store, each for a batch of requests.",
			Buckets: []float64{100e-6, 250e-6, 500e-6, .001, .0025, .005, .01, .025, .05, .1, .25, 1},
		}),
		wait: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "headgate_queue_wait_seconds",
			Help:    "Time in queues, of the requests that waited.",
			Buckets: []float64{.005, .025, .1, .25, .5, 1, 2.5, 5, 10, 20, 60},
		}, []string{"verdict"}),
	}
	// A series that starts at 0 shows its first events as an increase.
	for _, verdict := range []policy.Verdict{policy.Allowed, policy.Denied, policy.Cancelled} {
		t.wait.WithLabelValues(policy.Verdicts[verdict])
	}
	return t
}

// Check records a check's latency.
func (t *Timings) Check(d time.Duration) { t.check.Observe(d.Seconds()) }

// Store records a round trip to the shared store.
func (t *Timings) Store(d time.Duration) { t.store.Observe(d.Seconds()) }

// Wait records a request's time in queues, and how it ended.
func (t *Timings) Wait(verdict policy.Verdict, d time.Duration) {
	t.wait.WithLabelValues(policy.Verdicts[verdict]).Observe(d.Seconds())
}
