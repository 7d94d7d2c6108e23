package simulate

import (
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"headgate.dev/headgate/internal/admin"
	"headgate.dev/headgate/internal/policy"
)

// english groups a number's digits.
var english = message.NewPrinter(language.English)

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return english.Sprintf("%d %ss", n, noun)
}

// WriteText writes the totals and the tables. It leaves the warnings to the caller.
func (r *Report) WriteText(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	total := r.Allowed + r.Refused
	share := func(name string, n int64, remark string) {
		english.Fprintf(w, "%s\t%d\t%.1f%%%s\n", name, n, 100*float64(n)/float64(max(total, 1)), remark)
	}
	english.Fprintf(w, "%s, from %s to %s UTC\n\n", count(total, "request"), r.From.Format(time.DateTime), r.when(r.To))
	share("Allowed", r.Allowed, "")
	share("Refused", r.Refused, "")
	if r.ShadowRefused > 0 {
		share("Refused in shadow", r.ShadowRefused, ", counted as allowed")
	}
	if r.Queued > 0 {
		share("Queued", r.Queued, english.Sprintf(", for up to %.3f s", r.LongestWaitSeconds))
	}
	r.writeRefusals(w, false, "REFUSED")
	r.writeRefusals(w, true, "IN SHADOW")
	return w.Flush()
}

// writeRefusals puts each limit's partitions under it.
func (r *Report) writeRefusals(w io.Writer, shadow bool, heading string) {
	limits := slices.DeleteFunc(slices.Clone(r.Limits), func(l Refusals) bool { return l.Shadow != shadow })
	if len(limits) > 0 {
		english.Fprintf(w, "\nPOLICY\tLIMIT\t%s\tFIRST\tLAST\tKEY\n", heading)
	}
	row := func(l Refusals, key string) {
		english.Fprintf(w, "%s\t%s\t%d\t%s\t%s\t%s\n", l.Policy, l.Limit, l.Refused, r.when(l.First), r.when(l.Last), key)
	}
	for _, l := range limits {
		row(l, "(all)")
		for _, p := range r.Partitions {
			if p.Policy == l.Policy && p.Limit == l.Limit {
				row(p.Refusals, p.describeKey())
			}
		}
	}
}

// when leaves the date out of a log of one day.
func (r *Report) when(t time.Time) string {
	if r.From.Format(time.DateOnly) == r.To.Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format(time.DateTime)
}

func (p *Partition) describeKey() string {
	if len(p.Key) == 0 {
		return admin.SharedKey
	}
	var words []string
	suffix := ""
	for _, part := range p.Key {
		words = append(words, admin.Word(part.Value))
		if part.Value == policy.Masked {
			suffix = " (partition " + p.ID + ")"
		}
	}
	return strings.Join(words, ", ") + suffix
}
