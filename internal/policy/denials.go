package policy

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"headgate.dev/headgate/limiters"
)

const (
	// denialLogInterval is for each limit, so that a flood on one does not hide the others.
	denialLogInterval = time.Second
	// maxDenialLogs is the most lines a second, over all limits.
	maxDenialLogs = 20
)

// denialLog logs a sample of the refusals.
type denialLog struct {
	began  time.Time
	budget *rate.Limiter
}

func newDenialLog() denialLog {
	return denialLog{began: time.Now(), budget: rate.NewLimiter(maxDenialLogs, maxDenialLogs)}
}

// denialSample is where one limit stands in the log.
type denialSample struct {
	due     atomic.Int64 // since the log began
	covered atomic.Int64 // the refusals up to its last line
}

// takeTurn costs a flood one clock read and one load for each refusal.
func (d *denialLog) takeTurn(sample *denialSample) bool {
	now, due := time.Since(d.began), sample.due.Load()
	return int64(now) >= due && sample.due.CompareAndSwap(due, int64(now+denialLogInterval)) && d.budget.Allow()
}

// logRefusal may log a refusal that has been counted.
func (e *Engine) logRefusal(t *tier, partition limiters.ID) {
	l := t.limit
	if !e.options.Live || !e.denials.takeTurn(&l.counts.logged) {
		return
	}
	total := int64(l.counts.Denied.Load() + l.counts.ShadowDenied.Load())
	leftOut := max(total-l.counts.logged.covered.Swap(total)-1, 0)
	e.options.Log.Info("denied", "policy", l.policy.name, "limit", l.name, "override", t.override,
		"partition", partition.String(), "shadow", l.shadow, "leftOut", leftOut)
}
