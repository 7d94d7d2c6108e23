package policy

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headgate.dev/headgate/api/v1alpha1"
)

// compiler collects a spec's faults. Its methods go on after a fault, with
// results that are then thrown away, so that one pass finds them all.
type compiler struct {
	scope  Scope
	hasJWT bool
	faults field.ErrorList
	reads  map[expressionText][]input

	regexSize, expressions, listItems int // so far
}

var namePattern = regexp.MustCompile(v1alpha1.NamePattern)

func (c *compiler) add(fault *field.Error) { c.faults = append(c.faults, fault) }

func (c *compiler) invalid(at *field.Path, value any, format string, args ...any) {
	c.add(field.Invalid(at, value, fmt.Sprintf(format, args...)))
}

func (c *compiler) forbid(at *field.Path, format string, args ...any) {
	c.add(field.Forbidden(at, fmt.Sprintf(format, args...)))
}

func (c *compiler) fits(at *field.Path, items, most int) bool {
	if items > most {
		c.add(field.TooMany(at, items, most))
	}
	return items <= most
}

// short counts characters, as the CRD's schema does.
func (c *compiler) short(at *field.Path, text string, most int) bool {
	tooLong := utf8.RuneCountInString(text) > most
	if tooLong {
		c.add(field.TooLong(at, "", most))
	}
	return !tooLong
}

func (c *compiler) objectName(at *field.Path, name string, validate apivalidation.ValidateNameFunc) {
	if name == "" {
		c.add(field.Required(at, ""))
		return
	}
	for _, cause := range validate(name, false) {
		c.invalid(at, name, "%s", cause)
	}
}

// uniqueName checks the name of a limit or an override, and adds it to taken.
func (c *compiler) uniqueName(at *field.Path, name string, taken map[string]bool) {
	switch {
	case name == "":
		c.add(field.Required(at, "it names the counters, and shows in denials and metrics"))
	case !c.short(at, name, v1alpha1.MaxNameLength):
	case !namePattern.MatchString(name):
		c.invalid(at, name, "must be letters, digits, '-', '_' and '.', and begin and end with a letter or digit")
	case taken[name]:
		c.add(field.Duplicate(at, name))
	}
	taken[name] = true
}

func (c *compiler) isShadow(at *field.Path, mode v1alpha1.Mode) bool {
	return oneOf(c, at, mode, v1alpha1.ModeEnforce, v1alpha1.ModeShadow) == v1alpha1.ModeShadow
}

// oneOf checks an enumeration, whose first value is its default.
func oneOf[T ~string](c *compiler, at *field.Path, value T, values ...T) T {
	value = cmp.Or(value, values[0])
	if !slices.Contains(values, value) {
		c.add(field.NotSupported(at, value, values))
	}
	return value
}

// optional checks a number that has a default.
func optional[T int32 | int64](c *compiler, at *field.Path, value *T, byDefault, low, high T) T {
	if value == nil {
		return byDefault
	}
	if *value < low || *value > high {
		c.invalid(at, *value, "must be from %d to %d", low, high)
		return byDefault
	}
	return *value
}

// count checks a number of permits that must be given.
func (c *compiler) count(at *field.Path, value *int64, low int64) int64 {
	if value == nil {
		c.add(field.Required(at, ""))
	}
	return optional(c, at, value, low, low, v1alpha1.MaxCount)
}

// duration checks a duration, which must be given if byDefault is empty.
func (c *compiler) duration(at *field.Path, value, byDefault v1alpha1.Duration) time.Duration {
	if value = cmp.Or(value, byDefault); value == "" {
		c.add(field.Required(at, "give a duration such as 30s, 5m or 1d"))
		return time.Second
	}
	d, err := value.Parse()
	if err != nil {
		c.invalid(at, string(value), "%v", err)
		return time.Second
	}
	return d.Truncate(time.Microsecond) // the shared store's clock has no finer step
}

// choice is one of several fields that exclude each other.
type choice struct {
	name  string
	given bool
}

func (c *compiler) exactlyOne(at *field.Path, choices ...choice) {
	var all, given []string
	for _, choice := range choices {
		all = append(all, choice.name)
		if choice.given {
			given = append(given, choice.name)
		}
	}
	if len(given) == 0 {
		c.add(field.Required(at, "give one of "+joinWords(all, "or")))
	} else if len(given) > 1 {
		c.forbid(at, "give only one of %s", joinWords(given, "and"))
	}
}

func joinWords(words []string, conjunction string) string {
	text := words[0]
	for _, word := range words[1 : len(words)-1] {
		text += ", " + word
	}
	return text + " " + conjunction + " " + words[len(words)-1]
}
