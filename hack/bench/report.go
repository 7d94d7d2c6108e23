package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// A report is the table of medians. Nothing is written before Flush.
type report struct{ *tabwriter.Writer }

func newReport(out io.Writer) report {
	r := report{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	fmt.Fprintln(r, "Row\tServer\tCPU µs a decision\tRange\tDecisions a CPU second\tHeadgate's ratio\tp50 µs\tp99 µs\tCore used")
	return r
}

// add writes a row's lines. Headgate's entry comes first.
func (r report) add(work row, entries []*entry) {
	cpuOf := func(s sample) float64 { return s.cpuPerDecision }
	headgate := median(entries[0].sorted(cpuOf))
	for _, e := range entries {
		rounds := e.sorted(cpuOf)
		cpu := median(rounds)
		fmt.Fprintf(r, "%s\t%s\t%.1f\t%.1f-%.1f\t%.0f\t%.2fx\t%.0f\t%.0f\t%.0f%%\n",
			work.name, e.server, cpu, rounds[0], rounds[len(rounds)-1], 1e6/cpu, cpu/headgate,
			median(e.sorted(func(s sample) float64 { return s.p50 })),
			median(e.sorted(func(s sample) float64 { return s.p99 })),
			median(e.sorted(func(s sample) float64 { return s.busy * 100 })))
	}
}

func (e *entry) sorted(figure func(sample) float64) []float64 {
	values := make([]float64, len(e.samples))
	for i, s := range e.samples {
		values[i] = figure(s)
	}
	slices.Sort(values)
	return values
}

func median(sorted []float64) float64 {
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
