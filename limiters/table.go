package limiters

import "math/bits"

// slot is a counter in a table. It has no pointers, so the collector never scans a table.
type slot struct {
	id         counterID
	used, next int64
	// expires is a second, on the store's clock, by which every permit has returned. It is 0 in an empty slot.
	expires uint32
	// weight is what would be lost if the counter were dropped: see [Rule.weigh].
	weight float32
}

// table is a hash table with linear probing. Unlike a map it shrinks, and it
// grows in small steps, so that a 40-byte slot never costs more than 75 bytes.
type table struct {
	seed  *hashSeed
	slots []slot
	count int
}

const (
	minSlots = 8
	// These are shares of the slots, in percent.
	growAbove   = 80
	shrinkBelow = 20
	loadAfter   = 54
)

// hashSeed is random in each store, so that nobody can aim keys at one slot.
type hashSeed [2]uint64

func (s *hashSeed) hash(id counterID) uint64 {
	high, low := bits.Mul64(id.low^s[0], id.high^s[1])
	return high ^ low
}

func (t *table) home(hash uint64) int {
	i, _ := bits.Mul64(hash, uint64(len(t.slots)))
	return int(i)
}

func (t *table) following(i int) int {
	if i++; i == len(t.slots) {
		return 0
	}
	return i
}

// find returns the index of id's slot or, if it has none, of the one where it would go.
func (t *table) find(id counterID) (i int, found bool) { return t.findHashed(id, t.seed.hash(id)) }

func (t *table) findHashed(id counterID, hash uint64) (i int, found bool) {
	if len(t.slots) == 0 {
		return 0, false
	}
	for i = t.home(hash); t.slots[i].expires != 0; i = t.following(i) {
		if t.slots[i].id == id {
			return i, true
		}
	}
	return i, false
}

// findAgain is find for a counter that was last seen in slot i.
func (t *table) findAgain(id counterID, i int) (_ int, found bool) {
	if i < len(t.slots) && t.slots[i].id == id {
		return i, true
	}
	return t.find(id)
}

// insert adds a counter that is not in the table, which must not be crowded.
func (t *table) insert(s *slot) {
	i, _ := t.find(s.id)
	t.slots[i] = *s
	t.count++
}

// remove empties slot i, and moves back the counters that had to probe past it.
func (t *table) remove(i int) {
	for j := t.following(i); t.slots[j].expires != 0; j = t.following(j) {
		if t.distance(t.home(t.seed.hash(t.slots[j].id)), j) >= t.distance(i, j) {
			t.slots[i] = t.slots[j]
			i = j
		}
	}
	t.slots[i] = slot{}
	t.count--
}

func (t *table) distance(from, to int) int {
	if to < from {
		return to - from + len(t.slots)
	}
	return to - from
}

func (t *table) crowded() bool { return (t.count+1)*100 > len(t.slots)*growAbove }

func (t *table) sparse() bool {
	return len(t.slots) > minSlots && t.count*100 < len(t.slots)*shrinkBelow
}

// resize fits the table to the counters that keep accepts, and drops the others.
func (t *table) resize(keep func(*slot) bool) {
	old, kept := t.slots, 0
	for i := range old {
		if s := &old[i]; s.expires != 0 && keep(s) {
			kept++
		} else {
			s.expires = 0
		}
	}
	t.slots, t.count = make([]slot, max(minSlots, kept*100/loadAfter+1)), 0
	for i := range old {
		if old[i].expires != 0 {
			t.insert(&old[i])
		}
	}
}
