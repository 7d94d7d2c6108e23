package simulate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"headgate.dev/headgate/internal/policy"
)

// english groups a number's digits.
var english = message.NewPrinter(language.English)

// WriteText writes the totals and the tables. It leaves the warnings to the caller.
func (r *Report) WriteText(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	total := r.Allowed + r.Refused
	share := func(name string, n int64, remark string) {
		english.Fprintf(w, "%s\t%d\t%.1f%%%s\n", name, n, 100*float64(n)/float64(max(total, 1)), remark)
	}
	english.Fprintf(w, "%d requests, from %s to %s UTC\n\n", total, r.From.Format(time.DateTime), r.when(r.To))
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
		return "(no key)"
	}
	var words []string
	suffix := ""
	for _, part := range p.Key {
		words = append(words, plain(part.Value))
		if part.Value == policy.Masked {
			suffix = " (partition " + p.ID + ")"
		}
	}
	return strings.Join(words, ", ") + suffix
}

// plain escapes whatever a terminal would act on, or a table be broken by.
func plain(text string) string {
	quoted := strconv.QuoteToGraphic(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// unescaped are the characters that a terminal acts on, and encoding/json leaves as they are.
var unescaped = regexp.MustCompile(`[\x{7f}-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// WriteJSON writes the whole report.
func (r *Report) WriteJSON(out io.Writer) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	_, err = out.Write(unescaped.ReplaceAllFunc(append(text, '\n'), func(char []byte) []byte {
		return fmt.Appendf(nil, `\u%04x`, bytes.Runes(char)[0])
	}))
	return err
}
