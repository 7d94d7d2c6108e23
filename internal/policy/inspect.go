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

	"go4.org/netipx"

	"headgate.dev/headgate/limiters"
)

// Selector picks counters of one policy.
type Selector struct {
	// Policy is namespace/name, or a bare name in the root namespace.
	Policy string
	// Limit is one limit's name, LIMIT/OVERRIDE for one override alone, or "" for all.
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

func (e *Engine) pick(s *Selector) (tiers []*tier, err error) {
	p, err := e.Find(s.Policy)
	if err != nil {
		return nil, err
	}
	for _, l := range p.limits {
		for i := range l.tiers {
			// The limit's own tier, which is the last, comes first.
			if t := &l.tiers[(i+len(l.tiers)-1)%len(l.tiers)]; s.Limit == "" || s.Limit == l.name || s.Limit == t.label() {
				tiers = append(tiers, t)
			}
		}
	}
	if s.Limit != "" && len(tiers) == 0 {
		return nil, fmt.Errorf("the limit %q was %w in %s", s.Limit, ErrNotFound, p.name)
	}
	return slices.DeleteFunc(tiers, func(t *tier) bool { return t.rule == nil }), nil
}

// LeftOut is a limit or override that a selector's key does not fit.
type LeftOut struct{ Limit, Override, Reason string }

// LeftOut returns the limits with a key that [Engine.Inspect] and [Engine.Reset] pass over for s.
func (e *Engine) LeftOut(s Selector) (left []LeftOut) {
	tiers, _ := e.pick(&s) // those two report it
	for _, t := range tiers {
		if _, misfit := t.partitionOf(&s); misfit != nil && t.keyed() {
			left = append(left, LeftOut{t.limit.name, t.override, misfit.Error()})
		}
	}
	return left
}

// Why a key does not fit. None repeats the key, which may be a secret.
var (
	errKeyUnwanted = errors.New("it has no key, as all clients share it")
	errKeyNotIP    = errors.New("it counts by clientIP, and the key is not an address")
	errKeyTooWide  = errors.New("the key's prefix is wider than the network that it counts as one client")
)

// checkKey fails if the key fits no tier. A prefix that is too wide must fit one that counts by address, as any text fits a header.
func (s *Selector) checkKey(tiers []*tier) error {
	var reasons []string
	var fits, fitsAnAddress, tooWide bool
	for _, t := range tiers {
		if _, misfit := t.partitionOf(s); misfit != nil {
			reasons = append(reasons, fmt.Sprintf("%s: %v", t.label(), misfit))
			tooWide = tooWide || errors.Is(misfit, errKeyTooWide)
		} else {
			fits, fitsAnAddress = true, fitsAnAddress || t.countsByAddress()
		}
	}
	if len(tiers) == 0 || fitsAnAddress || fits && !tooWide {
		return nil
	}
	return fmt.Errorf("a limit with such a key was %w; %s", ErrNotFound, strings.Join(reasons, "; "))
}

func (t *tier) label() string { return path.Join(t.limit.name, t.override) }

func (t *tier) keyed() bool { return len(t.by) > 0 }

func (t *tier) countsByAddress() bool {
	return slices.ContainsFunc(t.by, func(k key) bool { return k.network != nil })
}

func (s *Selector) fits(t *tier) bool {
	_, misfit := t.partitionOf(s)
	return misfit == nil
}

// partitionOf returns the partition that s names, or the shared one and why the tier can have no such key.
func (t *tier) partitionOf(s *Selector) (_ limiters.ID, misfit error) {
	switch {
	case s.Partition != nil && (t.keyed() || *s.Partition == sharedPartition):
		return *s.Partition, nil
	case !s.hasKey():
		return sharedPartition, nil
	case !t.keyed():
		return sharedPartition, errKeyUnwanted
	case len(s.Key) != len(t.by):
		return sharedPartition, fmt.Errorf("it takes one key for each of %s", strings.Join(t.sources(), ", "))
	}
	var parts tuple
	for _, k := range t.by {
		value := s.Key[k.position]
		if k.network != nil {
			if value, misfit = k.networkNamed(value); misfit != nil {
				return sharedPartition, misfit
			}
		}
		parts.add(value)
	}
	return parts.finish(), nil
}

// networkNamed returns a clientIP's value for an address, or for a prefix within one network.
func (k *key) networkNamed(text string) (string, error) {
	first := parseAddress(text)
	last := first
	if strings.Contains(text, "/") {
		prefix, _ := parseRange(text) // one that cannot be read has no address
		first, last = prefix.Addr(), netipx.PrefixLastIP(prefix)
	}
	switch {
	case !first.IsValid():
		return "", errKeyNotIP
	case k.network(first) != k.network(last):
		return "", errKeyTooWide
	}
	return k.network(first).String(), nil
}

// sources returns the entries of `by` in their order, without a clientIP's prefix lengths.
func (t *tier) sources() []string {
	sources := make([]string, len(t.by))
	for _, k := range t.by {
		sources[k.position] = k.identity
		if k.network != nil {
			sources[k.position] = "clientIP"
		}
	}
	return sources
}
