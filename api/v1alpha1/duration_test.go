package v1alpha1

import (
	"strconv"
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
		"1w":                "write a week as 7d",
		"Monthly":           "use a quota",
		"P1M":               "such as 500ms",
		"1 30s":             "such as 500ms",
		"PT1M":              `did you mean "1m"?`,
		"P1DT12H":           `did you mean "1d12h"?`,
		"00:01:30":          `did you mean "1m30s"?`,
		"hourly":            `did you mean "1h"?`,
		"1500\u03bcs":       `did you mean "1500us"?`,
		"0":                 "from 1ms to 3650d",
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

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"1h30m", "1.5d", ".5s", "1500µs", "3650d1ns", "60", "2 Hours 5 min", "PT1M", "00:01:30", "1w"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Duration(text).Parse()
		if err != nil {
			if _, advice, found := strings.Cut(err.Error(), "did you mean "); found {
				meant, _ := strconv.Unquote(strings.TrimSuffix(advice, "?"))
				if _, again := Duration(meant).Parse(); again != nil {
					t.Errorf("%q %v, which %v", text, err, again)
				}
			}
			return
		}
		if got < MinDuration || got > MaxDuration {
			t.Errorf("%q is %v", text, got)
		}
		if want, err := time.ParseDuration(text); !strings.Contains(text, "d") && (err != nil || got != want) {
			t.Errorf("%q is %v, but in Go %v, %v", text, got, want, err)
		}
	})
}
