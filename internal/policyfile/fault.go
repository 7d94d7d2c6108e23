package policyfile

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"headgate.dev/headgate/api/v1alpha1"
)

// Fault is one thing wrong with a file. Line, Policy and Field are set as far as they are known.
type Fault struct {
	File   string
	Line   int
	Policy string // namespace/name
	Field  string
	Cause  string
}

// String gives "file:line: policy: field: cause" as one line that is safe to print to a terminal.
func (f Fault) String() string {
	parts := []string{f.place()}
	for _, part := range []string{f.Policy, f.Field, f.Cause} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return printable(strings.Join(parts, ": "))
}

func (f Fault) place() string {
	if f.Line == 0 {
		return f.File
	}
	return fmt.Sprintf("%s:%d", f.File, f.Line)
}

// shorten cuts the middle out of a text that quotes a huge value. The longest expression still fits.
func shorten(text string) string {
	const longest, kept = 3 * v1alpha1.MaxExpressionLength, 200
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:kept]+"..."+text[len(text)-kept:], "")
}

func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Faults is an error that lists faults, one a line.
type Faults []Fault

func (faults Faults) Error() string {
	var out strings.Builder
	if len(faults) == 1 {
		out.WriteString("found 1 fault:")
	} else {
		fmt.Fprintf(&out, "found %d faults:", len(faults))
	}
	for _, fault := range faults {
		out.WriteString("\n" + fault.String())
	}
	return out.String()
}
