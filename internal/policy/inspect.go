package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"headgate.dev/headgate/limiters"
)

// Selector picks counters of one policy.
type Selector struct {
	// Policy is namespace/name, or a bare name in the root namespace.
	Policy string
	// Limit is one limit's name, or "" for all.
	Limit string
	// Key has a value for each entry of `by`, in its order, and picks the limits with that many.
	// An address stands for its network. Partition, if it is not nil, is used in its place.
	Key       []string
	Partition *limiters.ID
}

func (s *Selector) hasKey() bool { return len(s.Key) > 0 || s.Partition != nil }

// Counter is the balance of one limit or override in one partition.
type Counter struct {
	Limit, Override string
	Shadow          bool
	// By has the sources of the key. With none, all requests share the counter.
	By        []string
	Partition limiters.ID
	// Used is above Size after a debt or an edit.
	Size, Used, Remaining int64
	Reset                 time.Duration
	// Unchecked says that the store has failed, so the figures are this replica's share or nothing.
	Unchecked bool
}

// ErrNotFound is wrapped by the error for a selector that picks nothing.
var ErrNotFound = errors.New("not found")

// Inspect returns the balances that s picks, and charges nothing. With no key, those are the
// shared partitions. A limit with no key is always among them, as it holds every client back.
func (e *Engine) Inspect(ctx context.Context, s Selector) (counters []Counter, err error) {
	tiers, err := e.pick(s)
	for _, t := range tiers {
		partition, ok := t.partitionOf(&s)
		if !ok && len(t.by) > 0 {
			continue
		}
		claims := []limiters.Claim{{Rule: t.rule, Partition: partition, Shadow: true}}
		if _, err := e.gate.Peek(ctx, claims); err != nil {
			return nil, err
		}
		c := &claims[0]
		counters = append(counters, Counter{
			Limit: t.limit.name, Override: t.override, Shadow: t.limit.shadow, By: t.sources(), Partition: partition,
			Size: t.rule.Limit(), Used: c.State.Used, Remaining: c.Remaining, Reset: c.Reset, Unchecked: c.FellBack(),
		})
	}
	return counters, err
}

// Reset clears the counters that s picks, and returns how many were in use. With a key, it leaves
// alone the limits that all clients share. With none, it clears every partition of the limit that s names.
func (e *Engine) Reset(ctx context.Context, s Selector) (cleared int, err error) {
	if !s.hasKey() && s.Limit == "" {
		return 0, errors.New("give a key, a partition or a limit to reset")
	}
	tiers, err := e.pick(s)
	if err != nil {
		return 0, err
	}
	picked := false
	for _, t := range tiers {
		var only *limiters.ID
		if partition, ok := t.partitionOf(&s); s.hasKey() && !ok {
			continue
		} else if s.hasKey() {
			only = &partition
		}
		n, err := e.gate.Reset(ctx, t.rule, only)
		if cleared, picked = cleared+n, true; err != nil {
			return cleared, err
		}
	}
	if !picked {
		return 0, fmt.Errorf("a limit of %s with such a key: %w", s.Policy, ErrNotFound)
	}
	return cleared, nil
}

func (e *Engine) pick(s Selector) (tiers []*tier, err error) {
	p := e.set.Load().byName[s.Policy]
	if p == nil {
		return nil, fmt.Errorf("the policy %q: %w", s.Policy, ErrNotFound)
	}
	if s.Limit != "" && !slices.ContainsFunc(p.limits, func(l *limit) bool { return l.name == s.Limit }) {
		return nil, fmt.Errorf("the limit %q in %s: %w", s.Limit, p.name, ErrNotFound)
	}
	for _, l := range p.limits {
		for i := range l.tiers {
			// The limit's own tier, which is the last, comes first.
			if t := &l.tiers[(i+len(l.tiers)-1)%len(l.tiers)]; t.rule != nil && (s.Limit == "" || s.Limit == l.name) {
				tiers = append(tiers, t)
			}
		}
	}
	return tiers, nil
}

// partitionOf returns the partition that s names, or the shared one and false if the tier can have no such key.
func (t *tier) partitionOf(s *Selector) (limiters.ID, bool) {
	switch {
	case s.Partition != nil && (len(t.by) > 0 || *s.Partition == sharedPartition):
		return *s.Partition, true
	case !s.hasKey():
		return sharedPartition, true
	case len(s.Key) != len(t.by) || len(t.by) == 0:
		return sharedPartition, false
	}
	var parts tuple
	for _, k := range t.by {
		value := s.Key[k.position]
		if k.network != nil {
			address, _, _ := strings.Cut(value, "/")
			ip := parseAddress(address)
			if !ip.IsValid() {
				return sharedPartition, false
			}
			value = k.network(ip).String()
		}
		if value == "" {
			return sharedPartition, true
		}
		parts.add(value)
	}
	return parts.finish(), true
}

// sources returns the entries of `by` as they were written.
func (t *tier) sources() []string {
	sources := make([]string, len(t.by))
	for _, k := range t.by {
		sources[k.position] = k.identity
	}
	return sources
}
