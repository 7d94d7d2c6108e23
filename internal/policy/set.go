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
	byName map[string]*Policy
}

func newSet(policies []*Policy, rootNamespace string) *set {
	s := &set{all: slices.Clone(policies), byName: make(map[string]*Policy, len(policies))}
	slices.SortFunc(s.all, func(a, b *Policy) int { return cmp.Compare(a.name, b.name) })
	for _, p := range s.all {
		s.byName[p.name] = p
		if p.namespace == rootNamespace {
			s.byName[p.name[len(rootNamespace)+1:]] = p
		}
		if p.global {
			s.global = append(s.global, p)
		}
	}
	return s
}

func (s *set) enforcedRules() (rules []*limiters.Rule) {
	for _, p := range s.all {
		for _, l := range p.limits {
			for _, t := range l.tiers {
				if t.rule != nil && !l.shadow {
					rules = append(rules, t.rule)
				}
			}
		}
	}
	return rules
}
