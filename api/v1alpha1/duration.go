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
	durationWord   = regexp.MustCompile(`\pL+`)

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
	if respelt := d.respell(); respelt.wellFormed() {
		return fmt.Errorf("is not a duration; did you mean %q?", respelt)
	}
	if seconds := d + "s"; strings.Trim(string(d), "0123456789.") == "" && seconds.wellFormed() {
		return fmt.Errorf("needs a unit (ms, s, m, h or d); did you mean %q?", seconds)
	}
	return errors.New("must be a duration such as 500ms, 30s, 5m, 1h30m or 1d")
}

// respell turns "1 Min" into "1m", and "hour" into "1h".
func (d Duration) respell() Duration {
	text := strings.ToLower(string(d))
	if unit, ok := unitOfWord(text); ok {
		return Duration("1" + unit)
	}
	text = durationWord.ReplaceAllStringFunc(text, func(word string) string {
		if unit, ok := unitOfWord(word); ok {
			return unit
		}
		return word
	})
	return Duration(strings.Join(strings.Fields(text), ""))
}

func unitOfWord(word string) (unit string, ok bool) {
	switch strings.TrimSuffix(word, "s") {
	case "msec", "milli", "millisecond":
		return "ms", true
	case "sec", "second":
		return "s", true
	case "min", "minute":
		return "m", true
	case "hr", "hour":
		return "h", true
	case "day":
		return "d", true
	}
	return "", false
}
