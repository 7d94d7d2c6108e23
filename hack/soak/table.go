package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
)

// The columns have fixed widths, as each phase is printed when it ends.
const rowFormat = "%-16s %-55s %9v  %-16s %s"

// A table prints findings, and remembers those that fail.
type table struct {
	out    io.Writer
	failed []string
}

func newTable(out io.Writer) *table {
	fmt.Fprintf(out, rowFormat+"\n", "Phase", "Check", "Got", "Want", "Result")
	return &table{out: out}
}

func (t *table) add(phase string, findings []finding) {
	for _, f := range findings {
		result := "ok"
		if f.fails() {
			result = strings.TrimSpace("FAILED " + f.note)
		}
		row := fmt.Sprintf(rowFormat, phase, f.what, f.got, f.want(), result)
		if fmt.Fprintln(t.out, row); f.fails() {
			t.failed = append(t.failed, row)
		}
	}
	fmt.Fprintln(t.out)
}

func (t *table) conclude() error {
	if len(t.failed) > 0 {
		return fmt.Errorf("these checks failed:\n%s", strings.Join(t.failed, "\n"))
	}
	fmt.Fprintln(t.out, "Every check passed.")
	return nil
}

func (f finding) want() string {
	switch f.most {
	case f.least:
		return strconv.Itoa(f.least)
	case unbounded:
		return fmt.Sprintf("%d or more", f.least)
	}
	return fmt.Sprintf("%d to %d", f.least, f.most)
}
