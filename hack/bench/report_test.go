package main

import (
	"io"
	"slices"
	"testing"
)

func measured(work row, name string, r role, rounds ...float64) *entry {
	e := &entry{contender: contender{name: name, role: r}, row: work}
	for _, value := range rounds {
		e.samples = append(e.samples, sample{cpu: value, resident: value})
	}
	return e
}

func TestJudgingAgainstTheBestRival(t *testing.T) {
	others := []*entry{measured(one, "slow", rival, 30), measured(one, "best", rival, 12, 99, 1), measured(one, "stock", yardstick, 2)}
	for _, test := range []struct {
		target      target
		ours        float64
		ratio, meet string
	}{
		{target{cpu, speedUp, 1.5, 2}, 6, "2.00x speed", "goal"},
		{target{cpu, speedUp, 1.5, 2}, 7.5, "1.60x speed", "must"},
		{target{cpu, speedUp, 1.5, 2}, 10, "1.20x speed", "MISSED"},
		{target{cpu, multiple, 2, 0.5}, 6, "0.50x cost", "goal"},
		{target{cpu, multiple, 2, 0}, 6, "0.50x cost", "must"},
		{target{cpu, multiple, 2, 0.5}, 30, "2.50x cost", "MISSED"},
		{target{cpu, multiple, 0, 0}, 30, "2.50x cost", ""},
		{target{resident, absolute, 200, 100}, 120, "10.00x cost", "must"},
		{target{resident, absolute, 200, 100}, 240, "20.00x cost", "MISSED"},
	} {
		e := measured(one, "Headgate", ours, test.ours)
		got := newReport(io.Discard).judge(e, test.target, opponent(e, test.target.figure, append(others, e)))
		if got[0] != test.ratio || got[3] != test.meet {
			t.Errorf("%v with %v: got %q, want %q and %q", test.target, test.ours, got, test.ratio, test.meet)
		}
	}
}

func TestARowWithoutItsPeerIsNotJudged(t *testing.T) {
	r := newReport(io.Discard)
	r.add(peerRows[:1], []*entry{measured(peerRows[0], "Headgate", ours, 1)})
	if got, want := r.summary(), "No must was missed. Not judged, for want of a peer: one."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachBinaryIsHeldToItsOwnPlainCase(t *testing.T) {
	entries := []*entry{measured(plain, "a", ours, 1), measured(plain, "b", ours, 2), measured(featureRows[0], "b", ours, 3)}
	if got := opponent(entries[2], cpu, entries); got != entries[1] {
		t.Errorf("got %+v", got)
	}
}

func TestEachRowIsMeasuredOnceBesideItsBase(t *testing.T) {
	seen := map[string]int{}
	for _, heat := range heats(allRows) {
		for _, r := range heat {
			seen[r.name]++
			if r.base != nil && (heat[0].name != r.base.name || heat[0].shared != r.shared || heat[0].brief != r.brief && r.connections == 0) {
				t.Errorf("%s is measured beside %+v", r.name, heat[0])
			}
		}
	}
	if at := slices.IndexFunc(allRows, func(r row) bool { return seen[r.name] != 1 }); at >= 0 {
		t.Errorf("%s is measured %d times", allRows[at].name, seen[allRows[at].name])
	}
}
