package simulate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"headgate.dev/headgate/internal/policy"
)

// maxRanked bounds the partitions whose refusals are counted. At the bound, the half with the fewest is forgotten.
const maxRanked = 100_000

// tally adds verdicts up.
type tally struct {
	Report
	limits     map[policy.Denial]*Refusals // with no partition
	partitions map[policy.Denial]*Partition
	forgot     bool
}

func newTally() *tally {
	return &tally{limits: map[policy.Denial]*Refusals{}, partitions: map[policy.Denial]*Partition{}}
}

func (t *tally) add(r *request, waited time.Duration) {
	one := Counts{Allowed: 1}
	if r.check.Verdict != policy.Allowed {
		one = Counts{Refused: 1}
	}
	for denial, claim := range r.check.Refusals() {
		one.ShadowRefused = one.Allowed
		t.limit(denial, one.Allowed > 0).add(r.arrived)
		t.partition(denial, one.Allowed > 0, &r.check, claim).add(r.arrived)
	}
	t.Counts.add(one)
	t.Timeline.add(r.arrived, one)
	t.From, t.To = widen(t.From, t.To, r.arrived)
	if waited > 0 {
		t.Queued, t.LongestWaitSeconds = t.Queued+1, max(t.LongestWaitSeconds, waited.Seconds())
	}
}

func (r *Refusals) add(at time.Time) {
	r.Refused++
	r.First, r.Last = widen(r.First, r.Last, at)
}

func widen(first, last, at time.Time) (time.Time, time.Time) {
	if first.IsZero() || at.Before(first) {
		first = at
	}
	if at.After(last) {
		last = at
	}
	return first, last
}

func (t *tally) limit(d policy.Denial, shadow bool) *Refusals {
	key := policy.Denial{Policy: d.Policy, Limit: d.Limit}
	found := t.limits[key]
	if found == nil {
		found = &Refusals{Policy: d.Policy, Limit: d.Limit, Shadow: shadow}
		t.limits[key] = found
	}
	return found
}

func (t *tally) partition(d policy.Denial, shadow bool, c *policy.Check, claim int) *Partition {
	if found := t.partitions[d]; found != nil {
		return found
	}
	if len(t.partitions) == maxRanked {
		t.forgetHalf()
	}
	p := &Partition{Refusals: Refusals{Policy: d.Policy, Limit: d.Limit, Shadow: shadow}, ID: d.Partition.String(), Key: []KeyPart{}}
	for _, part := range c.KeyOf(claim) {
		p.Key = append(p.Key, KeyPart(part))
	}
	t.partitions[d] = p
	return p
}

func (t *tally) forgetHalf() {
	median := t.ranking()[maxRanked/2]
	maps.DeleteFunc(t.partitions, func(_ policy.Denial, p *Partition) bool { return mostFirst(p, median) >= 0 })
	t.forgot = true
}

func (t *tally) ranking() []*Partition {
	return slices.SortedFunc(maps.Values(t.partitions), mostFirst)
}

func mostFirst(a, b *Partition) int {
	if a.Refused != b.Refused {
		return cmp.Compare(b.Refused, a.Refused)
	}
	if a.ID != b.ID {
		return cmp.Compare(a.ID, b.ID)
	}
	return compareRefusals(a.Refusals, b.Refusals)
}

func compareRefusals(a, b Refusals) int {
	switch {
	case a.Shadow == b.Shadow:
		return cmp.Or(cmp.Compare(b.Refused, a.Refused), cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Limit, b.Limit))
	case a.Shadow:
		return 1
	}
	return -1
}

// report has this many partitions of the enforced limits, and as many of the shadow ones.
func (t *tally) report(top int) *Report {
	r := t.Report
	r.Limits, r.Partitions, r.Warnings = []Refusals{}, []Partition{}, []string{}
	for _, l := range t.limits {
		r.Limits = append(r.Limits, *l)
	}
	slices.SortFunc(r.Limits, compareRefusals)
	byShadow := map[bool][]Partition{}
	for _, p := range t.ranking() {
		if len(byShadow[p.Shadow]) < top {
			byShadow[p.Shadow] = append(byShadow[p.Shadow], *p)
		}
	}
	r.Partitions = append(append(r.Partitions, byShadow[false]...), byShadow[true]...)
	if t.forgot {
		r.Warnings = append(r.Warnings, "over 100,000 partitions were refused, so a partition's count may be too low; the limits' counts are exact")
	}
	return &r
}
