package main

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// What a replica may hold at rest beyond what it began with.
const (
	heapSlackKiB = 512
	// Go keeps the descriptors of as many goroutines as have ever run at once. This is 1 KiB for each check in flight.
	overloadHeapSlackKiB = 24 << 10
	// Envoy's access-log connection may have moved here from the other replica.
	goroutineSlack, fileSlack = 8, 2
)

const (
	// maxResidentMiB is the chart's memory limit.
	maxResidentMiB = 1024
	// maxLostInCrash is the checks that a replica may have had open.
	maxLostInCrash = 50
	unbounded      = math.MaxInt
)

// A finding is a figure and the range that it must be in.
type finding struct {
	what             string
	got, least, most int
	note             string
}

func (f finding) fails() bool { return f.got < f.least || f.got > f.most }

// history is what happened in a phase.
type history struct {
	phase
	faults
	// length is for how long requests were sent, and elapsed also has the wait for the last answers.
	length, elapsed time.Duration
}

func (h history) judge(streams []stream, counted []counts) (findings []finding) {
	wrong := finding{what: "wrong answers"}
	unavailable := finding{what: "503s", most: h.crashes * maxLostInCrash}
	for i, st := range streams {
		c := counted[i]
		findings = append(findings, finding{what: st.name + " admitted", got: c.admitted, least: h.least(st, c), most: h.most(st, c)})
		if st.hold > 0 {
			// Leases from the store, from the shares and from before a wipe may all be held at once.
			sources := 1 + min(h.outages, 1) + min(h.wipes, 1)
			findings = append(findings, finding{what: st.name + " at once", got: c.peak, most: sources * st.allowance.burst})
		}
		wrong.got, wrong.note = wrong.got+c.wrong, cmp.Or(wrong.note, c.lastWrong)
		if !st.strict || h.outages == 0 {
			unavailable.got += c.unavailable
		}
	}
	if h.overloads {
		unavailable.most = unbounded
	}
	return append(findings, wrong, unavailable)
}

// most is the documented bound on a stream's admissions.
func (h history) most(st stream, c counts) int {
	a := st.allowance
	switch {
	case st.newKeys, st.hold > 0 && h.hangsUp: // a hang-up ends its lease early
		return c.sent
	case h.losesLogs:
		a = cmp.Or(st.unreported, a)
	}
	healthy := a.over(h.elapsed)
	forgotten := h.wipes * a.burst
	if st.strict {
		return healthy + forgotten
	}
	// An outage admits the unused shares, and then what has returned in the store. The shares' usage is kept for the next.
	return healthy + forgotten + min(2*h.outages*a.burst, healthy)
}

// least is what a stream must get. It leaves room for a busy machine, but none for a limit that refuses all.
func (h history) least(st stream, c counts) int {
	unreported := cmp.Or(st.unreported, st.allowance)
	switch {
	case h.overloads:
		return 0
	case st.newKeys:
		return max(c.sent-c.unavailable, 1)
	case h.faults != faults{}:
		return unreported.over(h.length) / 3
	case h.losesLogs && st.unreported != allowance{}:
		return unreported.over(h.length) / 2
	case st.allowance.period > h.length:
		return st.allowance.burst
	}
	return st.allowance.over(h.length) / 2
}

func (h history) judgeOverload(streams []stream, direct *overloadCounts, residentMiB int) []finding {
	window := streams[slices.IndexFunc(streams, func(st stream) bool { return st.name == windowStream })]
	return []finding{
		{what: "direct checks answered", got: direct.answered, least: 1, most: unbounded},
		{what: "direct checks failed", got: direct.failed, note: direct.lastFailure},
		{what: "direct window admitted", got: direct.admitted, least: 1, most: h.most(window, counts{})},
		{what: "peak resident MiB", got: residentMiB, most: maxResidentMiB},
	}
}

// judgeRest compares what is held now with the baseline. With none, it asks only that nothing is in use.
func judgeRest(began, now vitals, overloaded bool) (findings []finding) {
	if began == nil {
		began = now
	}
	for i, name := range []string{"survivor's ", "other's "} {
		was, is, heapSlack := began[i], now[i], heapSlackKiB
		if overloaded && i == 0 {
			heapSlack = overloadHeapSlackKiB
		}
		findings = append(findings,
			finding{what: name + "heap KiB", got: is.heapKiB, least: 1, most: was.heapKiB + heapSlack},
			finding{what: name + "goroutines", got: is.goroutines, least: 1, most: was.goroutines + goroutineSlack},
			finding{what: name + "open files", got: is.files, least: 1, most: was.files + fileSlack},
			finding{what: name + "series", got: is.series, least: was.series, most: was.series},
			finding{what: name + "counters, leases and waiters", got: is.inUse},
		)
	}
	return findings
}
