package v1alpha1

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Duration is a length of time in Go's syntax, with "d" for 24 hours: 500ms, 1m30s, 1.5d.
// It is a string so that one bad object can never break the decoding of a list.
//
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9.]+([nuµm]?s|[mhd]))+$')",message="must be a duration such as 500ms, 30s, 5m, 1h30m or 1d"
type Duration string

const (
	day               = 24 * time.Hour
	maxDurationLength = 32
)

var (
	durationSyntax = regexp.MustCompile(`^((\d+\.?\d*|\.\d+)([nuµm]?s|[mhd]))+$`)
	durationTerm   = regexp.MustCompile(`([\d.]+)([^\d.]+)`)

	spelledTerm  = regexp.MustCompile(`([\d.]+) *(\pL+) *`)
	isoDuration  = regexp.MustCompile(`^p(\d+d)?(?:t(.+))?$`)
	calendarWord = regexp.MustCompile(`^[\d. ]*(w|wk|week|mo|month|y|yr|year)(s|ly)?$`)

	errDurationRange = errors.New("must be from 1ms to 3650d")
)

// Parse returns the length of time, which is from MinDuration to MaxDuration.
// An error does not repeat the value, and gives the right spelling of a near miss.
func (d Duration) Parse() (time.Duration, error) {
	if !d.wellFormed() {
		return 0, d.syntaxError()
	}
	var total time.Duration
	for _, term := range durationTerm.FindAllStringSubmatch(string(d), -1) {
		number, unit, scale := term[1], term[2], int64(1)
		if unit == "d" {
			unit, scale = "h", 24
		}
		part, err := time.ParseDuration(number + unit)
		if err != nil || int64(part) > int64(MaxDuration-total)/scale {
			return 0, errDurationRange
		}
		total += time.Duration(int64(part) * scale)
	}
	if total < MinDuration {
		return 0, errDurationRange
	}
	return total, nil
}

func (d Duration) wellFormed() bool {
	return len(d) <= maxDurationLength && durationSyntax.MatchString(string(d))
}

func (d Duration) syntaxError() error {
	const longestNearMiss = 2 * maxDurationLength
	text := strings.ToLower(strings.TrimSpace(string(d)))
	switch {
	case len(text) > longestNearMiss:
	case calendarWord.MatchString(text):
		return errors.New("has no unit longer than d; write a week as 7d, or use a quota for a calendar week, month or year")
	case strings.Trim(text, "0123456789.") == "" && Duration(text+"s").wellFormed():
		return suggest("needs a unit (ms, s, m, h or d)", Duration(text+"s"))
	case respell(text).wellFormed():
		return suggest("is not a duration", respell(text))
	}
	return errors.New("must be a duration such as 500ms, 30s, 5m, 1h30m or 1d")
}

// suggest never offers a spelling that would be refused in its turn.
func suggest(cause string, meant Duration) error {
	if _, err := meant.Parse(); err != nil {
		return err
	}
	return fmt.Errorf("%s; did you mean %q?", cause, meant)
}

// respell turns "1 min", "minute" and ISO 8601's "pt1m" into "1m", and .NET's "00:01:30" into "1m30s".
func respell(text string) Duration {
	if unit, ok := unitOfWord(text); ok {
		return Duration("1" + unit)
	}
	if clock, err := time.Parse(time.TimeOnly, text); err == nil {
		return Duration(clock.Sub(clock.Truncate(day)).String())
	}
	text = isoDuration.ReplaceAllString(text, "$1$2")
	return Duration(spelledTerm.ReplaceAllStringFunc(text, func(term string) string {
		parts := spelledTerm.FindStringSubmatch(term)
		unit, _ := unitOfWord(parts[2])
		return parts[1] + unit
	}))
}

// unitOfWord returns a word that it does not know as it is.
func unitOfWord(word string) (unit string, ok bool) {
	switch strings.TrimSuffix(word, "s") {
	case "μ": // The Greek letter, where the schema has the micro sign.
		return "us", true
	case "msec", "milli", "millisecond":
		return "ms", true
	case "sec", "second":
		return "s", true
	case "min", "minute":
		return "m", true
	case "hr", "hour", "hourly":
		return "h", true
	case "day", "daily":
		return "d", true
	}
	return word, false
}
