package main

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"headgate.dev/headgate/hack/bench/load"
	"headgate.dev/headgate/test/rig"
)

// A row is one kind of work, and what it may cost. rows.go lists them.
type row struct {
	name, about, set string
	targets          []target
	// base is the row that this one is a multiple of. Without one, it is held against the best rival.
	base *row
	// brief rows have rounds of a quarter of the length.
	brief bool

	// spec is the inside of a policy's spec, in YAML's flow style.
	spec string
	// policies is how many policies have that spec, if several do. The keys are dealt among them.
	policies int
	// crowded gives every key a counter in each of the policies, and draws one of them for each request.
	crowded bool
	// signed gives the policy an issuer, and each request one of its tokens.
	signed bool
	// domain names the same limits in the peers' files. perDay is set if they are one daily limit by key.
	domain string
	perDay uint64
	// libraries are the contenders of a row that has no server, ours first.
	libraries []library

	shared, cluster bool
	// capped sets --max-partitions to the number of counters that the first pass makes.
	capped bool
	// envoy, unless it is nil, puts an Envoy with these edits in front.
	envoy rig.Edit

	check load.Check
	// scale, unless it is nil, gives the row's keys for the value of -keys.
	scale func(keys int) int
	// newKeys makes each request of the rounds bring a key of its own.
	newKeys bool
	// logged sends each request's entry of the access log.
	logged bool
	// beat, unless it is 0, is the time between bursts of calls.
	beat time.Duration
	// These have defaults, which method.complete fills in.
	keys, inFlight, connections, cores int

	denied bool
	// first is the balance of each key's first request: by default one permit used, which a key that did not vary would fail.
	first load.Expectation
	// last, unless it is nil, is the balance of one more request for each key after the rounds.
	last load.Expectation
	// counted names a series of Headgate's metrics that must have counted most requests.
	counted string
}

// A target is one line of the table: a figure, and the bounds on it. A bound of 0 is none.
type target struct {
	figure     figure
	form       form
	must, goal float64
}

// A form is how our figure is set against the other side's.
type form int

const (
	speedUp  form = iota // theirs over ours, at least
	multiple             // ours over theirs, at most
	absolute             // ours, at most
)

func atMost(times float64) []target { return []target{{figure: cpu, form: multiple, must: times}} }

func exactly(n int) func(int) int { return func(int) int { return n } }
func upTo(n int) func(int) int    { return func(keys int) int { return min(keys, n) } }
func times(n int) func(int) int   { return func(keys int) int { return keys * n } }

func used(permits int64) load.Expectation {
	return func(_ int, b load.Balance) bool { return b.Used == permits }
}
func someBalance(_ int, b load.Balance) bool { return b.Used > 0 }
func noBalance(_ int, b load.Balance) bool   { return b == load.Balance{} }
func seenBefore(_ int, b load.Balance) bool  { return b.Used > 1 }

// onValkey returns the same row on the shared store.
func (r row) onValkey() row {
	r.name, r.shared = "shared-"+r.name, true
	if r.base != nil {
		base := r.base.onValkey()
		r.base = &base
	}
	return r
}

func onBothStores(rows []row) []row {
	both := slices.Clone(rows)
	for _, r := range rows {
		if !r.capped { // only memory has a cap
			both = append(both, r.onValkey())
		}
	}
	return both
}

// newSet gives rows the set and length of like, and its base and targets if they have none.
func newSet(like row, rows ...row) []row {
	for i := range rows {
		r := &rows[i]
		r.set, r.base = like.set, cmp.Or(r.base, like.base)
		r.brief = like.brief && r.connections == 0 // each round opens its connections, and many take time
		if r.targets == nil {
			r.targets = like.targets
		}
	}
	return rows
}

// pickRows reads a list of the names of rows and sets, which may have wildcards.
func pickRows(list string) ([]row, error) {
	patterns := strings.Split(list, ",")
	for _, pattern := range patterns {
		if !slices.ContainsFunc(allRows, func(r row) bool { return r.matches(pattern) }) {
			return nil, fmt.Errorf("no row is called %q; -help lists them", pattern)
		}
	}
	return slices.DeleteFunc(slices.Clone(allRows), func(r row) bool { return !slices.ContainsFunc(patterns, r.matches) }), nil
}

func (r row) matches(pattern string) bool {
	matched, _ := path.Match(pattern, r.name) // a bad pattern matches nothing
	return matched || pattern == r.set
}

func rowsHelp() string {
	var help strings.Builder
	help.WriteString("the rows and sets to run, separated by commas; * stands for any text")
	for _, r := range allRows {
		fmt.Fprintf(&help, "\n  %-26s %-9s %s", r.name, r.set, r.about)
	}
	return help.String() + "\n"
}

// maxHeat bounds the rows that share rounds with their base, so that each is measured within seconds of it.
const maxHeat = 8

// heats splits rows into the groups that are measured together. A base comes first in its group.
func heats(rows []row) (groups [][]row) {
	for i, r := range rows {
		last := len(groups) - 1
		switch {
		case r.base == nil:
			groups = append(groups, []row{r})
		case i > 0 && rows[i-1].base != nil && rows[i-1].base.name == r.base.name && rows[i-1].set == r.set && len(groups[last]) <= maxHeat:
			groups[last] = append(groups[last], r)
		default:
			base := *r.base
			base.brief = r.brief
			groups = append(groups, []row{base, r})
		}
	}
	return groups
}
