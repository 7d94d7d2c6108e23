package policyfile

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	notText     = regexp.MustCompile(`[\x00-\x08\v\f\x0e-\x1f\x7f-\x84\x86-\x9f\x{fffd}]`) // A byte that is not UTF-8 reads as U+FFFD.
)

// syntaxHints name causes that the parser's message does not. The first applies whose complaint is in
// the message, and whose sign is in the document.
var syntaxHints = []struct {
	complaint string
	sign      *regexp.Regexp
	hint      string
}{
	{"UTF-8", notText, "save the file as UTF-8"},
	{"control characters", notText, "save the file as UTF-8 text"},
	{"unknown anchor", regexp.MustCompile(`(?m)(^|[:\[,-]) *\*`), "an anchor works only within its document, and text that starts with * needs quotes"},
	{"", regexp.MustCompile("(?m)^```"), "remove the Markdown fence"},
	{"", regexp.MustCompile(`(?m)^<{7} `), "the document has a merge conflict"},
	{"", regexp.MustCompile(`(?m)^\s*//`), "a comment starts with #"},
	{"", regexp.MustCompile(`\{\{-? `), "render the template first"},
	{"", regexp.MustCompile(`(?m)^ *\t+[\w-]`), "indent with spaces, not tabs"},
	{"", regexp.MustCompile(`\x{a0}`), "the document has no-break spaces (U+00A0), so retype them as spaces"},
	{"expected key", regexp.MustCompile(``), "check the indentation from this line on"},
}

// explainSyntaxError takes the line out of the parser's message. Where that has none, it is the sign's, or the first.
func explainSyntaxError(err error, section []byte) (line int, cause string) {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ = strconv.Atoi(parts[1])
	cause = "not valid YAML: " + parts[2]
	for _, h := range syntaxHints {
		if !strings.Contains(cause, h.complaint) {
			continue
		}
		if at := h.sign.FindIndex(section); at != nil {
			if line == 0 {
				line = countLines(section[:at[1]]) + 1
			}
			return line, cause + "; " + h.hint
		}
	}
	return max(line, 1), cause
}
