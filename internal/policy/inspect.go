package policy

import (
	"context"
	"slices"
	"time"

	"headgate.dev/headgate/limiters"
)

// Counter is the balance of one limit or override in one partition.
type Counter struct {
	Limit, Override string
	Shadow          bool
	// By has the sources of the key. With none, all requests share the counter.
	By        []string
	Partition limiters.ID
	Usage
}

// Usage is the state of a counter.
type Usage struct {
	// Used is above Size after a debt or an edit.
	Size, Used, Remaining int64
	Reset                 time.Duration
	// StoreFailed says that the figures are of this replica's share, or with Uncounted that there are none.
	StoreFailed, Uncounted bool
}

var uncounted = Usage{StoreFailed: true, Uncounted: true}

func (e *Engine) usageOf(c *limiters.Claim) Usage {
	if c.Skipped {
		return uncounted
	}
	size := c.Rule.Limit()
	if fallback, ok := e.options.Store.(*limiters.Fallback); ok {
		size = fallback.Size(c)
	}
	return Usage{Size: size, Used: c.State.Used, Remaining: c.Remaining, Reset: c.Reset, StoreFailed: c.FellBack()}
}

// Inspect returns the balances that s picks, and charges nothing. With no key, those are the
// shared partitions. A limit with no key is always among them, as it holds every client back.
func (e *Engine) Inspect(ctx context.Context, s Selector) (counters []Counter, err error) {
	tiers, err := e.pick(&s)
	if err != nil {
		return nil, err
	}
	if err := s.checkKey(tiers); err != nil && slices.ContainsFunc(tiers, (*tier).keyed) {
		return nil, err
	}
	for _, t := range tiers {
		partition, misfit := t.partitionOf(&s)
		if misfit != nil && t.keyed() {
			continue
		}
		claims := []limiters.Claim{{Rule: t.rule, Partition: partition, Shadow: true}}
		if _, err := e.gate.Peek(ctx, claims); err != nil {
			return nil, err
		}
		counters = append(counters, Counter{
			Limit: t.limit.name, Override: t.override, Shadow: t.limit.shadow, By: t.sources(), Partition: partition,
			Usage: e.usageOf(&claims[0]),
		})
	}
	return counters, nil
}
