package limiters_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"headgate.dev/headgate/limiters"
)

// testdata/traces/README.md describes these.
type (
	scenario struct {
		Name    string
		Limiter traceLimiter
		Steps   []traceStep
	}
	traceLimiter struct {
		Kind            string
		Limit           int64
		Segments        int
		QueueLimit      int64  `json:"queue_limit"`
		QueueOrder      string `json:"queue_order"`
		PeriodMS        int64  `json:"period_ms"`
		TokensPerPeriod int64  `json:"tokens_per_period"`
		WindowMS        int64  `json:"window_ms"`
	}
	traceStep struct {
		Op                string
		ID                int
		N, MS             int64
		Result, Error     string
		Done              []traceDone
		Available, Queued *int64
	}
	traceDone struct {
		ID     int
		Result string
		AtMS   float64 `json:"at_ms"`
	}
)

func TestTraces(t *testing.T) {
	files := must(filepath.Glob("testdata/traces/*.jsonl"))
	if len(files) == 0 {
		t.Fatal("there are no traces")
	}
	for _, file := range files {
		for _, s := range readScenarios(t, file) {
			bubble(t, filepath.Base(file)+"/"+s.Name, s.replay)
		}
	}
}

func readScenarios(t *testing.T, file string) (scenarios []scenario) {
	for decoder := json.NewDecoder(bytes.NewReader(must(os.ReadFile(file)))); decoder.More(); {
		var s scenario
		if err := decoder.Decode(&s); err != nil || len(s.Steps) == 0 {
			t.Fatalf("%s: scenario %d has %d steps: %v", file, len(scenarios)+1, len(s.Steps), err)
		}
		scenarios = append(scenarios, s)
	}
	if len(scenarios) == 0 {
		t.Fatalf("%s has no scenarios", file)
	}
	return scenarios
}

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func (l traceLimiter) algorithm(t *testing.T) limiters.Algorithm {
	order, knownOrder := map[string]limiters.Order{
		"oldest_first": limiters.OldestFirst,
		"newest_first": limiters.NewestFirst,
	}[l.QueueOrder]
	queue := limiters.Queue{Limit: l.QueueLimit, Order: order}
	algorithm := map[string]limiters.Algorithm{
		"concurrency":    limiters.Concurrency{Limit: l.Limit, Queue: queue},
		"token_bucket":   limiters.TokenBucket{Limit: l.Limit, TokensPerPeriod: l.TokensPerPeriod, Period: milliseconds(l.PeriodMS), Queue: queue},
		"fixed_window":   limiters.FixedWindow{Limit: l.Limit, Window: milliseconds(l.WindowMS), Queue: queue},
		"sliding_window": limiters.SlidingWindow{Limit: l.Limit, Window: milliseconds(l.WindowMS), Segments: l.Segments, Queue: queue},
	}[l.Kind]
	if algorithm == nil || !knownOrder {
		t.Fatalf("unknown limiter %+v", l)
	}
	return algorithm
}

type player struct {
	limiter *limiters.Standalone
	created time.Time
	calls   map[int]*call
	queued  map[int]*call
}

func (s scenario) replay(t *testing.T) {
	p := player{must(limiters.New(s.Limiter.algorithm(t))), time.Now(), map[int]*call{}, map[int]*call{}}
	for i, want := range s.Steps {
		where := fmt.Sprintf("step %d (%s): ", i, want.Op)
		result, failure := p.play(t, want)
		equal(t, where+"result", result, want.Result)
		equal(t, where+"error", failure, want.Error)
		if got, want := p.done(want.Op == "advance"), inObservableOrder(want.Done); !slices.Equal(got, want) {
			t.Fatalf("%sdone = %v, want %v", where, got, want)
		}
		if want.Available != nil {
			equal(t, where+"available", p.limiter.Available(), *want.Available)
		}
		if want.Queued != nil {
			equal(t, where+"queued", p.limiter.Queued(), *want.Queued)
		}
	}
}

func (p *player) play(t *testing.T, step traceStep) (result, failure string) {
	switch step.Op {
	case "acquire":
		return p.track(step.ID, start(t.Context(), func(context.Context) (limiters.Lease, error) {
			return p.limiter.Acquire(step.N)
		}))
	case "wait":
		return p.track(step.ID, startWait(t, p.limiter, step.N))
	case "cancel":
		p.calls[step.ID].cancel()
	case "release":
		if c := p.calls[step.ID]; c.state() != waiting {
			c.lease.Release()
		}
	case "advance":
		pass(milliseconds(step.MS))
	case "close":
		equal(t, "Close", p.limiter.Close(), nil)
	default:
		t.Fatalf("unknown op %q", step.Op)
	}
	return "", ""
}

func (p *player) track(id int, c *call) (result, failure string) {
	p.calls[id] = c
	if c.state() == waiting {
		p.queued[id] = c
	}
	return traceResult(c)
}

func traceResult(c *call) (result, failure string) {
	switch {
	case c.state() == waiting:
		return "queued", ""
	case errors.Is(c.err, context.Canceled):
		return "cancelled", ""
	case errors.Is(c.err, limiters.ErrExceedsLimit):
		return "error", "exceeds_limit"
	case errors.Is(c.err, limiters.ErrClosed):
		return "error", "closed"
	case c.err != nil:
		return "error", c.err.Error()
	case c.lease.Granted():
		return "granted", ""
	default:
		return "rejected", ""
	}
}

// done returns the waiters that have finished since it was last called.
func (p *player) done(timed bool) (done []traceDone) {
	for id, c := range p.queued {
		if result, _ := traceResult(c); result != "queued" {
			d := traceDone{ID: id, Result: result}
			if timed {
				d.AtMS = float64(c.at.Sub(p.created)) / float64(time.Millisecond)
			}
			done = append(done, d)
			delete(p.queued, id)
		}
	}
	slices.SortFunc(done, func(a, b traceDone) int { return cmp.Compare(a.AtMS, b.AtMS) })
	return inObservableOrder(done)
}

// inObservableOrder sorts each run of one instant by ID, and keeps the order of the runs.
func inObservableOrder(done []traceDone) []traceDone {
	for from, to := 0, 0; from < len(done); from = to {
		for to < len(done) && done[to].AtMS == done[from].AtMS {
			to++
		}
		slices.SortFunc(done[from:to], func(a, b traceDone) int { return cmp.Compare(a.ID, b.ID) })
	}
	return done
}
