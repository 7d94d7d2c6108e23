package policy

import (
	"math/bits"
	"slices"

	"headgate.dev/headgate/api/v1alpha1"
)

// index finds the first of a list of overrides or exemptions that holds, without trying them all.
// Each match is filed under the terms of one of its fields. A request's terms give the
// candidates, and those are tried in order and in full, so the index decides nothing itself.
type index struct {
	matches []*match
	shelves []shelf
	unfiled matchSet // always candidates
}

// shelf has, for each term of one facet, the positions of the matches that are filed under it.
type shelf struct {
	facet   facet
	byTerm  map[string][]uint16
	lengths []int
}

type matchSet [(max(v1alpha1.MaxOverrides, v1alpha1.MaxExemptions) + 63) / 64]uint64

func (s *matchSet) add(position uint16) { s[position/64] |= 1 << (position % 64) }

// fewMatches are tried as fast as they are looked up.
const fewMatches = 4

// newIndex returns nil for no matches. It takes their listings from them.
func newIndex(matches []*match) *index {
	if len(matches) == 0 {
		return nil
	}
	x, uses := &index{matches: matches}, termUses{}
	if len(matches) > fewMatches {
		uses.count(matches)
	}
	shelves := map[facet]map[string][]uint16{}
	for i, m := range matches {
		if len(matches) <= fewMatches || len(m.listings) == 0 {
			x.unfiled.add(uint16(i))
		} else {
			rarest := uses.rarest(m.listings)
			if shelves[rarest.facet] == nil {
				shelves[rarest.facet] = map[string][]uint16{}
				x.shelves = append(x.shelves, shelf{facet: rarest.facet, byTerm: shelves[rarest.facet]})
			}
			for term := range rarest.terms {
				shelves[rarest.facet][term] = append(shelves[rarest.facet][term], uint16(i))
			}
		}
		m.listings = nil
	}
	for i := range x.shelves {
		x.shelves[i].lengths = lengthsOf(x.shelves[i].byTerm)
	}
	return x
}

// termUses counts the matches that list each term.
type termUses map[facet]map[string]int

func (u termUses) count(matches []*match) {
	for _, m := range matches {
		for _, l := range m.listings {
			if u[l.facet] == nil {
				u[l.facet] = map[string]int{}
			}
			for term := range l.terms {
				u[l.facet][term]++
			}
		}
	}
}

// rarest picks the listing that a request would share with the fewest other matches: the tenant, and not the method.
func (u termUses) rarest(listings []listing) listing {
	crowd := func(l listing) (most int) {
		for term := range l.terms {
			most = max(most, u[l.facet][term])
		}
		return most
	}
	return slices.MinFunc(listings, func(a, b listing) int { return crowd(a) - crowd(b) })
}

// first returns the position of the first match that holds, or -1.
func (x *index) first(c *Check, counts *Counts) int {
	if x == nil {
		return -1
	}
	candidates := x.unfiled
	for i := range x.shelves {
		s := &x.shelves[i]
		s.facet.anyTerm(c, s.lengths, func(term string) bool {
			positions := s.byTerm[term]
			for _, position := range positions {
				candidates.add(position)
			}
			return !c.spend(len(positions))
		})
	}
	for i, word := range candidates[:(len(x.matches)+63)/64] {
		for ; word != 0; word &= word - 1 {
			if position := i*64 + bits.TrailingZeros64(word); x.matches[position].mismatch(c, counts) == "" {
				return position
			}
		}
	}
	return -1
}
