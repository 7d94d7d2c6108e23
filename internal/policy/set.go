package policy

import (
	"cmp"
	"slices"

	"headgate.dev/headgate/limiters"
)

// set is the policies in force. It is immutable.
type set struct {
	all    []*Policy // by name
	global []*Policy
	// byName has each policy as namespace/name, and those of the root namespace by their bare name too.
	byName   map[string]*Policy
	byTarget map[Target][]*Policy
	// billed has the rules with a final cost, by their keys.
	billed   map[limiters.ID]billed
	enforced []*limiters.Rule
}

type billed struct {
	limit *limit
	rule  *limiters.Rule
}

func newSet(policies []*Policy, rootNamespace string) *set {
	s := &set{
		all: slices.Clone(policies), byName: make(map[string]*Policy, len(policies)),
		byTarget: map[Target][]*Policy{}, billed: map[limiters.ID]billed{},
	}
	slices.SortFunc(s.all, func(a, b *Policy) int { return cmp.Compare(a.name, b.name) })
	for _, p := range s.all {
		s.byName[p.name] = p
		if p.namespace == rootNamespace {
			s.byName[p.name[len(rootNamespace)+1:]] = p
		}
		if p.global {
			s.global = append(s.global, p)
		}
		for _, t := range p.targets {
			s.byTarget[t] = append(s.byTarget[t], p)
		}
		for _, l := range p.limits {
			s.indexRules(l)
		}
	}
	return s
}

func (s *set) indexRules(l *limit) {
	for _, t := range l.tiers {
		if t.rule != nil && !l.shadow {
			s.enforced = append(s.enforced, t.rule)
		}
		if t.rule != nil && l.finalCost != nil {
			s.billed[t.rule.Key()] = billed{l, t.rule}
		}
	}
}
