package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// A figure is one thing that a round measures. In each, less is better.
type figure int

const (
	cpu         figure = iota // µs a decision, of all the processes
	besides                   // the store's or Envoy's part of that
	elapsed                   // µs a decision, by the clock on the wall
	p50                       // µs
	p99                       // µs
	busy                      // CPU time over elapsed time, in percent; far below 100, the load set the pace
	resident                  // MB
	allocations               // a decision
	figures
)

// noAllocation leaves room for the caller's own few allocations in a round.
const noAllocation = 0.001

// A sample is one round.
type sample [figures]float64

var units = [figures]string{cpu: "CPU", elapsed: "elapsed", p99: "µs p99", resident: "MB", allocations: "allocations"}

// format returns a value's digits and its unit.
func (f figure) format(value, like float64) (digits, unit string) {
	switch {
	case f == allocations:
		return fmt.Sprintf("%.3f", value), units[f]
	case f != cpu && f != elapsed:
		return fmt.Sprintf("%.0f", value), units[f]
	case like < 2:
		return fmt.Sprintf("%.0f", value*1000), "ns " + units[f]
	}
	return fmt.Sprintf("%.1f", value), "µs " + units[f]
}

// A report is the table of medians. Nothing is written before Flush.
type report struct {
	*tabwriter.Writer
	// missed names the rows that fell short of a must, and unjudged those that lacked a rival.
	missed, unjudged []string
}

func newReport(out io.Writer) *report {
	r := &report{Writer: tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	r.line("Row", "Who", "Median", "Range", "Ratio", "Must", "Goal", "Meets", "Store or Envoy", "p50 µs", "p99 µs", "Core used")
	return r
}

func (r *report) line(cells ...string) { fmt.Fprintln(r, strings.Join(cells, "\t")) }

// add writes the lines of rows that were measured together.
func (r *report) add(heat []row, entries []*entry) {
	for _, work := range heat {
		for i, t := range work.targets {
			for _, e := range sameRow(entries, work.name) {
				var judgement [4]string
				if against := opponent(e, t.figure, entries); e.role == ours {
					judgement = r.judge(e, t, against)
				} else if i > 0 && e != against { // the others have their lines above
					continue
				}
				r.line(slices.Concat([]string{work.name, e.name}, e.spread(t.figure), judgement[:], e.details())...)
			}
		}
	}
}

func sameRow(entries []*entry, name string) []*entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.row.name != name })
}

// opponent returns the same contender in the row's base, or else the rival that is best in this figure, or nil.
func opponent(e *entry, f figure, entries []*entry) (best *entry) {
	for _, other := range entries {
		if e.row.base != nil && other.row.name == e.row.base.name && other.name == e.name {
			return other
		}
		if other.role == rival && (best == nil || other.median(f) < best.median(f)) {
			best = other
		}
	}
	return best
}

// judge returns the ratio, the must, the goal and which of them is met.
func (r *report) judge(e *entry, t target, against *entry) (cells [4]string) {
	cells[1], cells[2] = t.describe(t.must), t.describe(t.goal)
	value := e.median(t.figure)
	if against != nil && t.figure != allocations {
		ratio, kind := value/against.median(t.figure), "cost"
		if t.form == speedUp {
			ratio, kind = 1/ratio, "speed"
		}
		if cells[0] = fmt.Sprintf("%.2fx %s", ratio, kind); t.form != absolute {
			value = ratio
		}
	}
	switch {
	case t.must == 0:
	case against == nil && t.form != absolute:
		r.unjudged = append(r.unjudged, e.row.name)
	case t.goal != 0 && t.meets(value, t.goal):
		cells[3] = "goal"
	case t.meets(value, t.must):
		cells[3] = "must"
	default:
		cells[3], r.missed = "MISSED", append(r.missed, e.row.name)
	}
	return cells
}

func (t target) meets(value, bound float64) bool {
	if t.form == speedUp {
		return value >= bound
	}
	return value <= bound
}

func (t target) describe(bound float64) string {
	if bound == 0 {
		return ""
	}
	return fmt.Sprintf([...]string{speedUp: "≥ %gx", multiple: "≤ %gx", absolute: "≤ %g"}[t.form], bound)
}

// summary says whether every must holds.
func (r *report) summary() string {
	summary := "No must was missed."
	if len(r.missed) > 0 {
		summary = "Missed a must: " + strings.Join(slices.Compact(r.missed), ", ") + "."
	}
	if len(r.unjudged) > 0 {
		summary += " Not judged, for want of a peer: " + strings.Join(slices.Compact(r.unjudged), ", ") + "."
	}
	return summary
}

// spread returns the median, and the best and the worst round.
func (e *entry) spread(f figure) []string {
	rounds, median := e.sorted(f), e.median(f)
	digits, unit := f.format(median, median)
	best, _ := f.format(rounds[0], median)
	worst, _ := f.format(rounds[len(rounds)-1], median)
	return []string{digits + " " + unit, best + "-" + worst}
}

func (e *entry) details() []string {
	unlessZero := func(format string, f figure) string {
		if e.median(f) == 0 {
			return ""
		}
		return fmt.Sprintf(format, e.median(f))
	}
	return []string{unlessZero("%.1f µs", besides), unlessZero("%.0f", p50), unlessZero("%.0f", p99), unlessZero("%.0f%%", busy)}
}

func (e *entry) sorted(f figure) []float64 {
	values := make([]float64, len(e.samples))
	for i, s := range e.samples {
		values[i] = s[f]
	}
	slices.Sort(values)
	return values
}

func (e *entry) median(f figure) float64 {
	sorted := e.sorted(f)
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
