package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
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

// ErrNotFound is wrapped by the error for a selector that picks nothing.
var ErrNotFound = errors.New("not found")

// Find returns the policy in force with this name, which may be a bare one in the root namespace.
func (e *Engine) Find(name string) (*Policy, error) {
	if p := e.set.Load().byName[name]; p != nil {
		return p, nil
	}
	if !strings.Contains(name, "/") {
		name = e.options.RootNamespace + "/" + name
	}
	return nil, fmt.Errorf("the policy %q was %w", name, ErrNotFound)
}

// Inspect returns the balances that s picks, and charges nothing. With no key, those are the
// shared partitions. A limit with no key is always among them, as it holds every client back.
func (e *Engine) Inspect(ctx context.Context, s Selector) (counters []Counter, err error) {
	tiers, err := e.pick(&s)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(tiers, (*tier).keyed) && !slices.ContainsFunc(tiers, s.fits) {
		return nil, noSuchKey(tiers)
	}
	for _, t := range tiers {
		partition, ok := t.partitionOf(&s)
		if !ok && t.keyed() {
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
	if s.hasKey() && !slices.ContainsFunc(tiers, s.fits) {
		return 0, noSuchKey(tiers)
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

func (e *Engine) pick(s *Selector) (tiers []*tier, err error) {
	p, err := e.Find(s.Policy)
	if err != nil {
		return nil, err
	}
	if s.Limit != "" && !slices.ContainsFunc(p.limits, func(l *limit) bool { return l.name == s.Limit }) {
		return nil, fmt.Errorf("the limit %q was %w in %s", s.Limit, ErrNotFound, p.name)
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

// noSuchKey says what the keys are. It does not repeat the one that was given, which may be a secret.
func noSuchKey(tiers []*tier) error {
	var keys []string
	for _, t := range tiers {
		keys = append(keys, fmt.Sprintf("%s counts by %v", path.Join(t.limit.name, t.override), t.sources()))
	}
	return fmt.Errorf("a limit with such a key was %w; give one value for each entry of `by`: %s", ErrNotFound, strings.Join(keys, ", "))
}

func (t *tier) keyed() bool { return len(t.by) > 0 }

func (s *Selector) fits(t *tier) bool {
	_, ok := t.partitionOf(s)
	return ok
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
