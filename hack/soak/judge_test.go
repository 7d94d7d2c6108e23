package main

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"
)

const testLength = 10 * time.Second

var testStreams = newStreams(testLength)

// exact returns what a service that keeps to every limit would leave.
func exact(h history) []counts {
	counted := make([]counts, len(testStreams))
	for i, st := range testStreams {
		c := &counted[i]
		c.sent, c.peak = st.perSecond*int(testLength/time.Second), st.allowance.burst
		switch {
		case st.newKeys:
			c.admitted = c.sent
		case h.losesLogs && st.unreported != allowance{}:
			c.admitted = st.unreported.over(testLength)
		default:
			c.admitted = st.allowance.over(testLength)
		}
	}
	return counted
}

func failures(findings []finding) string {
	var failed []string
	for _, f := range findings {
		if f.fails() {
			failed = append(failed, f.what)
		}
	}
	return strings.Join(failed, ", ")
}

func TestAdmissionsAreJudgedFromBothSides(t *testing.T) {
	outage := history{faults: faults{outages: 1}}
	for name, c := range map[string]struct {
		history history
		stream  string
		change  func(*counts)
		want    string
	}{
		"exact":                      {history{}, "window", func(*counts) {}, ""},
		"one too many":               {history{}, "window", func(c *counts) { c.admitted++ }, "window admitted"},
		"one too few of a budget":    {history{}, "budget", func(c *counts) { c.admitted-- }, "budget admitted"},
		"a new key refused":          {history{}, "new-keys", func(c *counts) { c.admitted-- }, "new-keys admitted"},
		"one lease too many":         {history{}, "leases", func(c *counts) { c.peak++ }, "leases at once"},
		"leases that only expire":    {history{}, "leases", func(c *counts) { c.admitted = 24 }, "leases admitted"},
		"refunds that never come":    {history{}, "final-cost", func(c *counts) { c.admitted = 44 }, "final-cost admitted"},
		"a 503":                      {history{}, "strict", func(c *counts) { c.unavailable++ }, "503s"},
		"a wrong answer":             {history{}, "bucket", func(c *counts) { c.wrong++ }, "wrong answers"},
		"a budget in an outage":      {outage, "budget", func(c *counts) { c.admitted = 20 }, ""},
		"Deny's 503 in an outage":    {outage, "strict", func(c *counts) { c.unavailable++ }, ""},
		"Local's 503 in an outage":   {outage, "window", func(c *counts) { c.unavailable++ }, "503s"},
		"Deny admits in an outage":   {outage, "strict", func(c *counts) { c.admitted++ }, "strict admitted"},
		"a new share in each outage": {history{faults: faults{outages: 5}}, "budget", func(c *counts) { c.admitted = 21 }, "budget admitted"},
		"a budget after a wipe":      {history{faults: faults{outages: 1, wipes: 1}}, "budget", func(c *counts) { c.admitted = 30 }, ""},
		"a restart forgets":          {history{faults: faults{stops: 1}}, "budget", func(c *counts) { c.admitted++ }, "budget admitted"},
		"logs that were not lost":    {history{phase: phase{losesLogs: true}}, "leases", func(c *counts) { c.admitted++ }, "leases admitted"},
	} {
		h := c.history
		h.length, h.elapsed = testLength, testLength
		counted := exact(h)
		c.change(&counted[slices.IndexFunc(testStreams, func(st stream) bool { return st.name == c.stream })])
		if got := failures(h.judge(testStreams, counted)); got != c.want {
			t.Errorf("%s: got the failures %q, want %q", name, got, c.want)
		}
	}
}

func TestRefusingEverythingFailsEveryStream(t *testing.T) {
	for _, p := range slices.DeleteFunc(slices.Clone(phases), func(p phase) bool { return p.overloads }) {
		h := history{phase: p, length: testLength, elapsed: testLength}
		if p.fault != nil {
			h.faults = faults{1, 1, 1, 1}
		}
		failed := failures(h.judge(testStreams, make([]counts, len(testStreams))))
		if strings.Count(failed, "admitted") != len(testStreams) {
			t.Errorf("in the phase %q, only these failed: %s", p.name, failed)
		}
	}
}

func TestOverloadIsJudged(t *testing.T) {
	h := history{length: testLength, elapsed: testLength}
	if got := failures(h.judgeOverload(testStreams, &overloadCounts{answered: 1000, admitted: 110}, maxResidentMiB)); got != "" {
		t.Errorf("at the bounds, these failed: %s", got)
	}
	const want = "direct checks failed, direct window admitted, peak resident MiB"
	if got := failures(h.judgeOverload(testStreams, &overloadCounts{answered: 1000, admitted: 111, failed: 1}, maxResidentMiB+1)); got != want {
		t.Errorf("past the bounds, got the failures %q, want %q", got, want)
	}
}

func TestWhatIsLeftAtRestIsJudged(t *testing.T) {
	held := holdings{heapKiB: 5000, goroutines: 150, files: 15, series: 200}
	for _, c := range []struct {
		change     func(*holdings)
		overloaded bool
		want       string
	}{
		{func(*holdings) {}, false, ""},
		{func(h *holdings) { h.heapKiB += 1000 }, false, "survivor's heap KiB"},
		{func(h *holdings) { h.heapKiB += 1000 }, true, ""},
		{func(h *holdings) { h.heapKiB += 30_000 }, true, "survivor's heap KiB"},
		{func(h *holdings) { h.goroutines += 10 }, true, "survivor's goroutines"},
		{func(h *holdings) { h.goroutines = 0 }, false, "survivor's goroutines"}, // the metric is gone
		{func(h *holdings) { h.files += 3 }, false, "survivor's open files"},
		{func(h *holdings) { h.series++ }, false, "survivor's series"},
		{func(h *holdings) { h.inUse++ }, false, "survivor's counters, leases and waiters"},
	} {
		now := vitals{held, held}
		c.change(&now[0])
		findings := judgeRest(vitals{held, held}, now, c.overloaded)
		if got := failures(findings); got != c.want {
			t.Errorf("with %+v, got the failures %q, want %q", now[0], got, c.want)
		}
		results := newTable(io.Discard)
		results.add("at rest", findings)
		if err := results.conclude(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %+v, the run ended with %v", now[0], err)
		}
	}
}
