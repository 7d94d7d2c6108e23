package policy

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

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
