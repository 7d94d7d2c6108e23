package v1alpha1

import (
	"strings"
	"testing"
	"time"
)

func TestDurationParses(t *testing.T) {
	for text, want := range map[Duration]time.Duration{
		"1ms":      time.Millisecond,
		"1500us":   1500 * time.Microsecond,
		"1500µs":   1500 * time.Microsecond,
		".5s":      500 * time.Millisecond,
		"1m30s":    90 * time.Second,
		"1h0m0s":   time.Hour,
		"1d12h":    36 * time.Hour,
		"1.5d":     36 * time.Hour,
		"3650d":    MaxDuration,
		"3649d24h": MaxDuration,
	} {
		if got, err := text.Parse(); got != want || err != nil {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestDurationErrorsTeachTheSpelling(t *testing.T) {
	for text, want := range map[Duration]string{
		"60":                `did you mean "60s"?`,
		"1 min":             `did you mean "1m"?`,
		"2 Hours 5 minutes": `did you mean "2h5m"?`,
		"10 ms":             `did you mean "10ms"?`,
		"30S":               `did you mean "30s"?`,
		"day":               `did you mean "1d"?`,
		"":                  "such as 500ms",
		"-1s":               "such as 500ms",
		"1w":                "such as 500ms",
		"1.2.3s":            "such as 500ms",
		"0s":                "from 1ms to 3650d",
		"999us":             "from 1ms to 3650d",
		"3650d1ns":          "from 1ms to 3650d",
		"2000000d":          "from 1ms to 3650d",
		"99999999999999h":   "from 1ms to 3650d",
	} {
		if _, err := text.Parse(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) fails with %v; want %q in it", text, err, want)
		}
	}
}
