package policy

import (
	"cmp"
	"context"
	"errors"

	"headgate.dev/headgate/limiters"
)

// Reach is how far a reset goes.
type Reach uint8

const (
	// Everywhere includes the store.
	Everywhere Reach = iota
	// BesideStore is for a shared store that another replica has just reset. To do
	// that twice would also forgive the requests that passed in between.
	BesideStore
)

// Reset clears the counters that s picks, logs it, and returns how many were in use. With a key, it leaves
// alone the limits that all clients share. With none, it clears every partition of the limit that s names.
func (e *Engine) Reset(ctx context.Context, s Selector, reach Reach) (cleared int, err error) {
	if !s.hasKey() && s.Limit == "" {
		return 0, errors.New("give a key, a partition or a limit to reset")
	}
	tiers, err := e.pick(&s)
	if err != nil {
		return 0, err
	}
	if err := s.checkKey(tiers); err != nil {
		return 0, err
	}
	// A store that has failed does not stop the rest, as each tier has a count in memory to clear.
	for _, t := range tiers {
		if s.fits(t) {
			n, failure := e.resetTier(ctx, t, &s, reach)
			cleared, err = cleared+n, cmp.Or(err, failure)
		}
	}
	return cleared, err
}

func (e *Engine) resetTier(ctx context.Context, t *tier, s *Selector, reach Reach) (int, error) {
	var only *limiters.ID
	logged := "all"
	if s.hasKey() {
		partition, _ := t.partitionOf(s)
		only, logged = &partition, partition.String()
	}
	reset := e.gate.Reset
	if reach == BesideStore {
		reset = e.gate.ResetLocal
	}
	cleared, err := reset(ctx, t.rule, only)
	log := e.options.Log.With("policy", t.limit.policy.name, "limit", t.limit.name, "override", t.override, "partition", logged, "cleared", cleared)
	if err != nil {
		log.Error("a reset failed", "error", err)
	} else {
		log.Warn("an operator reset a limit")
	}
	return cleared, err
}

// Recheck lets the requests that wait benefit from a reset that another replica made in the shared store.
func (e *Engine) Recheck() { e.gate.Recheck() }
