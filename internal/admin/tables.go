package admin

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// page is text whose tables are aligned with spaces, as kubectl's are.
type page struct {
	text    strings.Builder
	columns *tabwriter.Writer
}

func newPage() *page {
	p := &page{}
	p.columns = tabwriter.NewWriter(&p.text, 0, 0, 3, ' ', 0)
	return p
}

func (p *page) row(cells ...any) {
	texts := convert(cells, func(cell any) string { return Printable(fmt.Sprint(cell)) })
	fmt.Fprintln(p.columns, strings.Join(texts, "\t"))
}

func (p *page) linef(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

func (p *page) String() string {
	_ = p.columns.Flush() // a Builder takes everything
	return p.text.String()
}

// Text is a table of the balances.
func (r *InspectReport) Text() string {
	if len(r.Counters) == 0 {
		return ""
	}
	p := newPage()
	add := func(replicas string, cells ...any) {
		if r.countsApart() {
			cells = append([]any{replicas}, cells...)
		}
		p.row(cells...)
	}
	add("REPLICA", "LIMIT", "MODE", "USED", "SIZE", "REMAINING", "RESET", "PARTITION", "BY")
	for _, c := range r.Counters {
		var used, size, remaining, reset any = "-", "-", "-", "-"
		if c.Figures != nil {
			used, size, remaining, reset = c.Used, c.Size, c.Remaining, seconds(c.ResetSeconds)
		}
		add(strings.Join(c.Replicas, ","), path.Join(c.Limit, c.Override), mode(c.Shadow), used, size, remaining,
			reset, c.Partition, cmp.Or(strings.Join(convert(c.By, Word), ","), "-"))
	}
	return p.String()
}

func (r *InspectReport) countsApart() bool {
	return slices.ContainsFunc(r.Counters, func(c Counter) bool { return len(c.Replicas) < len(r.Answered) })
}

// Note is what a reader of the table should know.
func (r *InspectReport) Note() string { return withLeftOut(r.LeftOut, r.caveat()) }

func (r *InspectReport) caveat() string {
	switch {
	case len(r.Counters) == 0:
		return "Nothing is counted: these limits are unlimited."
	case slices.ContainsFunc(r.Counters, func(c Counter) bool { return c.Figures == nil }):
		return "The shared store has failed for a replica. It counts nothing, as onStoreFailure is Allow or Deny."
	case slices.ContainsFunc(r.Counters, func(c Counter) bool { return c.StoreFailed }):
		return "The shared store has failed for a replica. Its figures are of its own share of each limit, counted without the store."
	case r.countsApart():
		return "These replicas do not share their counts, so each refuses by its own."
	}
	return ""
}

// Text says what was cleared.
func (r *ResetReport) Text() string {
	return fmt.Sprintf("Cleared %s on %s.\n", count(r.Cleared, "counter"), count(len(r.Answered), "replica"))
}

// Note has what was left out, and a hint for a reset that found nothing.
func (r *ResetReport) Note() string {
	if r.Cleared > 0 {
		return withLeftOut(r.LeftOut, "")
	}
	return withLeftOut(r.LeftOut, "Nothing was in use there. If the client is still refused, headgate top shows its limit and partition.")
}

func withLeftOut(left []LeftOut, note string) string {
	p := newPage()
	for _, l := range left {
		p.linef("Left out %s: %s.", path.Join(l.Limit, l.Override), l.Reason)
	}
	return strings.TrimSpace(p.String() + note)
}

// Text is a table of the partitions. The key, which may be long, comes last.
func (r *TopReport) Text() string {
	if len(r.Refused) == 0 {
		return ""
	}
	p := newPage()
	p.row("REFUSALS", "POLICY", "LIMIT", "MODE", "PARTITION", "KEY")
	for _, c := range r.Refused {
		p.row(c.Refusals, c.Policy, path.Join(c.Limit, c.Override), mode(c.Shadow), c.Partition, cmp.Or(keyText(c.Key), SharedKey))
	}
	return p.String()
}

// Note is what a reader of the table should know.
func (r *TopReport) Note() string {
	switch {
	case len(r.Refused) == 0:
		return fmt.Sprintf("Nothing was refused in the last %d seconds.", r.WindowSeconds)
	case r.Omitted > 0:
		return fmt.Sprintf("And %d more; see --rows.", r.Omitted)
	}
	return ""
}

// Title says what the live view shows.
func (r *TopReport) Title() string {
	return fmt.Sprintf("Refused in the last %d seconds, on %s", r.WindowSeconds, count(len(r.Answered), "replica"))
}

func keyText(key []KeyPart) string {
	return strings.Join(convert(key, func(part KeyPart) string { return Word(part.Source) + "=" + Word(part.Value) }), ",")
}

func mode(shadow bool) string {
	if shadow {
		return "Shadow"
	}
	return "Enforce"
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
