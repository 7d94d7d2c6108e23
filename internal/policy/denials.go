package policy

import (
	"sync/atomic"
	"time"

	"headgate.dev/headgate/limiters"
)

const (
	// denialLogInterval is for each limit, so that a flood on one does not hide the others.
	denialLogInterval = time.Second
	// maxDenialLogs is the most lines a second, over all limits.
	maxDenialLogs = 20
)

// denialSample is where one limit stands in the log.
type denialSample struct {
	due     atomic.Int64 // since the engine began
	covered atomic.Int64 // the refusals up to its last line
}

// takeTurn costs a flood one load for each refusal.
func (s *denialSample) takeTurn(now time.Duration) bool {
	due := s.due.Load()
	return int64(now) >= due && s.due.CompareAndSwap(due, int64(now+denialLogInterval))
}

// logRefusal may log a refusal that has been counted.
func (e *Engine) logRefusal(t *tier, partition limiters.ID, now time.Duration) {
	l := t.limit
	if !e.options.Live || !l.counts.logged.takeTurn(now) || !e.denialLogs.Allow() {
		return
	}
	total := int64(l.counts.Denied.Load() + l.counts.ShadowDenied.Load())
	leftOut := max(total-l.counts.logged.covered.Swap(total)-1, 0)
	e.options.Log.Info("denied", "policy", l.policy.name, "limit", l.name, "override", t.override,
		"partition", partition.String(), "shadow", l.shadow, "leftOut", leftOut)
}
