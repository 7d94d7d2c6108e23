package policy

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"time"

	"headgate.dev/headgate/limiters"
)

// The table has a fixed size. A partition may live in any way of one set, and a newcomer takes
// the way with the fewest refusals, so a flood of keys churns one way and leaves the rest.
const (
	topSets = 256
	topWays = 8
	// Refusals are counted in steps, which together make TopWindow.
	topSteps = 6
	topStep  = 10 * time.Second
	// TopWindow is how far back [Engine.Top] looks.
	TopWindow = topSteps * topStep

	maxShownKey = 120
	// Masked stands in for a key's value that may be a secret.
	Masked = "***"
	// partSeparator cannot be in a shown value.
	partSeparator = 0
)

// Refused is a partition that has been refused lately.
type Refused struct {
	Policy, Limit, Override string
	Shadow                  bool
	Partition               limiters.ID
	// Key is empty for the shared partition. Clients choose its values, which may be cut short.
	Key      []KeyPart
	Refusals uint64
}

type top struct {
	seed maphash.Seed
	sets [topSets]topSet
}

type topSet struct {
	mu   sync.Mutex
	step int64 // the latest that has been counted in
	// marks has a part of each way's hash, so that finding one reads no other.
	marks [topWays]uint32
	ways  [topWays]topEntry
}

// tierLabel is what a report says of a tier. An entry outlasts edits, and with the tier itself would keep its whole policy in memory.
type tierLabel struct {
	refused Refused
	by      []key // without their functions
}

func newTierLabel(t *tier) *tierLabel {
	label := &tierLabel{refused: Refused{Policy: t.limit.policy.name, Limit: t.limit.name, Override: t.override, Shadow: t.limit.shadow}}
	for _, k := range t.by {
		label.by = append(label.by, key{identity: k.identity, position: k.position})
	}
	return label
}

type topEntry struct {
	label     *tierLabel
	rule      limiters.ID
	partition limiters.ID
	steps     [topSteps]uint32
	total     uint64
	// shown has the key's values, in place so that a flood allocates nothing.
	shown     [maxShownKey]byte
	shownSize uint8
}

func (s *topSet) advanceLocked(step int64) {
	for n := min(step-s.step, topSteps); n > 0; n-- {
		for i := range s.ways {
			e := &s.ways[i]
			old := &e.steps[(step-n+1)%topSteps]
			e.total, *old = e.total-uint64(*old), 0
		}
	}
	s.step = max(s.step, step)
}

// note counts a refusal. Only a request that is refused gets here.
func (t *top) note(c *Check, by *tier, partition limiters.ID, now time.Duration) {
	rule := by.rule.Key()
	hash := maphash.Comparable(t.seed, partition) ^ binary.LittleEndian.Uint64(rule[:])
	set, mark := &t.sets[hash%topSets], uint32(hash>>32)
	set.mu.Lock()
	defer set.mu.Unlock()
	set.advanceLocked(int64(now / topStep))
	way := slices.Index(set.marks[:], mark)
	if way < 0 {
		way = set.leastRefusedLocked()
		set.marks[way] = mark
	}
	e := &set.ways[way]
	if e.partition != partition || e.rule != rule {
		*e = topEntry{rule: rule, partition: partition}
		e.show(c, by)
	}
	e.label = by.inTop
	e.steps[set.step%topSteps]++
	e.total++
}

func (s *topSet) leastRefusedLocked() (least int) {
	for i := range s.ways {
		if s.ways[i].total < s.ways[least].total {
			least = i
		}
	}
	return least
}

// show reads the key again, as keeping it the first time would cost the requests that pass.
func (e *topEntry) show(c *Check, by *tier) {
	if e.partition == sharedPartition {
		return
	}
	c.enter(by.limit.policy)
	shown := e.shown[:0]
	for i := range by.by {
		value := Masked
		if k := &by.by[i]; k.public {
			value, _ = k.read(c, nil)
		}
		shown = append(appendCut(shown, value, maxShownKey/len(by.by)-1), partSeparator)
	}
	e.shownSize = uint8(len(shown))
}

// appendCut appends at most room bytes. It marks a cut, so that nobody takes what is left for the key.
func appendCut(shown []byte, value string, room int) []byte {
	mark := ""
	if len(value) > room {
		mark = "..."
		value = value[:room-len(mark)]
	}
	for i := range len(value) {
		shown = append(shown, max(value[i], partSeparator+1))
	}
	return append(shown, mark...)
}

func (e *topEntry) report() Refused {
	r := e.label.refused
	r.Partition, r.Refusals = e.partition, e.total
	if e.shownSize > 0 {
		values := strings.Split(string(e.shown[:e.shownSize]), string(rune(partSeparator)))
		r.Key = make([]KeyPart, len(e.label.by))
		for i, k := range e.label.by {
			r.Key[k.position] = KeyPart{k.identity, values[i]}
		}
	}
	return r
}

// Top returns the partitions that were refused most in the last [TopWindow], the most first. Shadow
// refusals count too. Among thousands that are refused alike, it knows only some, and counts too few.
func (e *Engine) Top() (refused []Refused) {
	step := int64(time.Since(e.began) / topStep)
	for i := range e.top.sets {
		set := &e.top.sets[i]
		set.mu.Lock()
		set.advanceLocked(step)
		for j := range set.ways {
			if way := &set.ways[j]; way.total > 0 {
				refused = append(refused, way.report())
			}
		}
		set.mu.Unlock()
	}
	slices.SortFunc(refused, func(a, b Refused) int {
		return cmp.Or(cmp.Compare(b.Refusals, a.Refusals), cmp.Compare(a.Policy+"/"+a.Limit, b.Policy+"/"+b.Limit), slices.Compare(a.Partition[:], b.Partition[:]))
	})
	return refused
}
