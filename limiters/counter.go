package limiters

import "errors"

// counterID names a counter within this process. Unlike an [ID], it travels in registers.
type counterID struct{ low, high uint64 }

func (c *Claim) counter() counterID { return c.Rule.counter(c.Partition.words()) }

// counter names the rule's counter for a partition. Both parts are hashes, so they need no more mixing. It keeps 93 bits of
// them, and the rule's mark, by which a rule's counters are found and no ticket can name one without leases.
func (r *Rule) counter(low, high uint64) counterID {
	ruleLow, _ := r.id.words()
	return counterID{ruleLow ^ low, high&^markMask | r.mark()}
}

const markMask = 1<<35 - 1

func (r *Rule) mark() uint64 {
	_, high := r.id.words()
	return (high<<3 | uint64(r.kind)) & markMask
}

// owns reports whether a counter is the rule's. For another rule's, it is wrong once in four billion.
func (r *Rule) owns(counter counterID) bool { return counter.high&markMask == r.mark() }

var errSameCounter = errors.New("limiters: two claims of a request are on the same counter")

// Distinct fails if two claims are on one counter, which no [Store] could decide.
func Distinct(claims []Claim) error {
	const few = 32 // up to which comparing all pairs is the quicker way
	if len(claims) > few {
		seen := make(map[counterID]bool, len(claims))
		for i := range claims {
			if seen[claims[i].counter()] = true; len(seen) <= i {
				return errSameCounter
			}
		}
		return nil
	}
	for i := range claims {
		for j := range i {
			if claims[i].counter() == claims[j].counter() {
				return errSameCounter
			}
		}
	}
	return nil
}
