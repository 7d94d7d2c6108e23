package policy

import (
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"headgate.dev/headgate/api/v1alpha1"
)

// regex is a regular expression that takes, at worst, price steps for each byte of text.
type regex struct {
	compiled *regexp.Regexp
	price    int
}

// regex returns nil after a fault. anywhere says that a match need not begin with the text.
func (c *compiler) regex(at *field.Path, source string, parsed *syntax.Regexp, anywhere bool) *regex {
	compiled, err := regexp.Compile(source)
	if err != nil {
		c.invalid(at, source, "%v", err)
		return nil
	}
	width, _ := regexWidth(parsed, anywhere)
	return &regex{compiled, min(width, regexSize(parsed))}
}

// regexWidth bounds the states of r that can be live at one place in a text, which is what reading a byte costs.
// anywhere says that r may begin at more than one place, and endsAnywhere the same of what follows it.
func regexWidth(r *syntax.Regexp, anywhere bool) (width int, endsAnywhere bool) {
	switch r.Op {
	case syntax.OpBeginText:
		return 1, false
	case syntax.OpLiteral:
		if !anywhere {
			return 1, false
		}
		// A match can begin within another only where the first character comes again.
		return 1 + strings.Count(string(r.Rune), string(r.Rune[0])), true
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range r.Sub {
			var part int
			part, anywhere = regexWidth(sub, anywhere)
			width += part
		}
		return width + 1, anywhere
	case syntax.OpAlternate, syntax.OpQuest:
		for _, sub := range r.Sub {
			part, _ := regexWidth(sub, anywhere)
			width += part + 1
		}
		return width, true
	case syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		part, _ := regexWidth(r.Sub[0], true)
		if isOneCharacter := r.Sub[0].Op == syntax.OpCharClass || r.Sub[0].Op == syntax.OpAnyChar; isOneCharacter && !anywhere {
			return part + 1, r.Op != syntax.OpRepeat || r.Min != r.Max
		}
		return (part + 1) * max(r.Min, r.Max, 1), true
	}
	return regexSize(r), anywhere
}

// matches pays for the worst case while the request has steps to spare. Beyond that it takes a slower
// way that pays only for the text that is read, as most of a long list of regexes give up early.
func (r *regex) matches(c *Check, text string) bool {
	if worst := r.price * (len(text) + 1); c.account().steps+worst <= maxSteps/8 {
		return c.spend(worst) && r.compiled.MatchString(text)
	}
	return r.compiled.MatchReader(&paidText{c, text, r.price})
}

// paidText ends early if the budget does.
type paidText struct {
	check *Check
	rest  string
	price int
}

func (t *paidText) ReadRune() (r rune, size int, err error) {
	if !t.check.spend(t.price) || t.rest == "" {
		return 0, 0, io.EOF
	}
	r, size = utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r, size, nil
}

func (c *compiler) pathRegex(at *field.Path, source string, p purpose) clause {
	if !c.short(at, source, v1alpha1.MaxRegexLength) {
		return clause{}
	}
	// It is parsed alone first, as a source such as "a)|(b" would otherwise undo the anchors.
	parsed := c.parseRegex(at, source)
	if parsed == nil {
		return clause{}
	}
	parts := sequence(parsed)
	if fitToCleanPaths(parts) {
		source = parsed.String()
	}
	// With s, an encoded newline does not slip past ".*".
	whole := c.regex(at, `^(?s:`+source+`)$`, parsed, false)
	matches := p.onPath(func(c *Check) bool { return whole.matches(c, c.cleanPath().text) })
	if prefix := leadingSegments(parts); prefix != "" {
		return clause{matches, listing{facet{kind: byPathPrefix}, stringSet{prefix: {}}}}
	}
	return clause{holds: matches}
}

// sequence returns what a regex matches in turn, without its anchors.
func sequence(r *syntax.Regexp) []*syntax.Regexp {
	parts := []*syntax.Regexp{r}
	if r.Op == syntax.OpConcat {
		parts = slices.Clone(r.Sub)
	}
	return slices.DeleteFunc(parts, func(r *syntax.Regexp) bool { return r.Op == syntax.OpBeginText || r.Op == syntax.OpEndText })
}

// fitToCleanPaths adds the first slash and drops the last, where the regex would otherwise
// match no path but the root. It reports whether it changed anything.
func fitToCleanPaths(parts []*syntax.Regexp) (changed bool) {
	if len(parts) == 0 {
		return false
	}
	first, last := parts[0], parts[len(parts)-1]
	if first.Op != syntax.OpLiteral {
		return false // it may match the root, as ".*/" does
	}
	if first.Rune[0] != '/' {
		first.Rune, changed = append([]rune{'/'}, first.Rune...), true
	}
	if last.Op == syntax.OpLiteral && last.Rune[len(last.Rune)-1] == '/' && (len(parts) > 1 || len(last.Rune) > 1) {
		if last.Rune, changed = last.Rune[:len(last.Rune)-1], true; len(last.Rune) == 0 {
			last.Op = syntax.OpEmptyMatch
		}
	}
	return changed
}

// leadingSegments returns the whole segments with which every matching path begins, or "".
func leadingSegments(parts []*syntax.Regexp) string {
	if len(parts) == 0 || parts[0].Op != syntax.OpLiteral || parts[0].Flags&syntax.FoldCase != 0 {
		return ""
	}
	literal, _, _ := strings.Cut(string(parts[0].Rune), string(utf8.RuneError)) // which matches any stray byte
	return literal[:max(strings.LastIndexByte(literal, '/'), 0)]
}
