package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"headgate.dev/headgate/internal/policy"
)

// Fleet is the replicas of one installation. Its methods merge what they answer.
type Fleet []*Replica

// Coverage says which replicas a report is from.
type Coverage struct {
	Answered []string  `json:"answered,omitempty"`
	Failures []Failure `json:"failures,omitempty"`
}

// Failure is why a replica is not in a report.
type Failure struct {
	Replica string `json:"replica"`
	Message string `json:"error"`
	err     error
}

func (f Failure) Error() string { return Printable(f.Replica + " " + f.Message) }
func (f Failure) Unwrap() error { return f.err }

func (c *Coverage) note(replica string, err error) {
	if err == nil {
		c.Answered = append(c.Answered, replica)
	} else {
		c.Failures = append(c.Failures, Failure{replica, err.Error(), err})
	}
}

// Empty reports whether there is nothing to show but failures.
func (c Coverage) Empty() bool { return len(c.Answered) == 0 && len(c.Failures) > 0 }

// Err has a line for each replica that failed.
func (c Coverage) Err() error {
	failures := convert(c.Failures, func(f Failure) error { return f })
	if len(c.Failures) > 0 && len(c.Answered) > 0 {
		failures = append(failures, fmt.Errorf("this covers only %d of %d replicas", len(c.Answered), len(c.Answered)+len(c.Failures)))
	}
	return errors.Join(failures...)
}

// askAll returns the answers in the fleet's order.
func askAll[T any](ctx context.Context, f Fleet, path string, in any) (answers []answer[T], coverage Coverage) {
	all, errs := make([]answer[T], len(f)), make([]error, len(f))
	var asking sync.WaitGroup
	for i, replica := range f {
		asking.Go(func() { all[i], errs[i] = call[T](ctx, replica, path, in) })
	}
	asking.Wait()
	for i, a := range all {
		if coverage.note(a.replica, errs[i]); errs[i] == nil {
			answers = append(answers, a)
		}
	}
	return answers, coverage
}

// Policies returns the policies of the first replica that answers.
func (f Fleet) Policies(ctx context.Context) []Policy {
	for _, replica := range f {
		if a, err := call[[]Policy](ctx, replica, pathPolicies, struct{}{}); err == nil {
			return a.Result
		}
	}
	return nil
}

// ExplainReport is the explanation of a replica that does not allow the request, if there is one.
type ExplainReport struct {
	Explanation
	// Replica is whose explanation it is, and Verdicts has every replica's.
	Replica  string            `json:"replica,omitempty"`
	Verdicts map[string]string `json:"verdicts,omitempty"`
	Coverage
	// apart says that the replicas do not all count in one place, or disagree.
	apart bool
}

// Explain asks every replica, as each may have its own counts.
func (f Fleet) Explain(ctx context.Context, request Request) *ExplainReport {
	answers, coverage := askAll[Explanation](ctx, f, pathExplain, request)
	report := &ExplainReport{Coverage: coverage, Verdicts: map[string]string{}}
	allowed := policy.Verdicts[policy.Allowed]
	for i, a := range answers {
		if i > 0 && (a.Store == "" || a.Store != answers[0].Store || a.Result.Verdict != report.Verdict) {
			report.apart = true
		}
		if i == 0 || report.Verdict == allowed && a.Result.Verdict != allowed {
			report.Explanation, report.Replica = a.Result, a.replica
		}
		report.Verdicts[a.replica] = a.Result.Verdict
	}
	return report
}

// InspectReport has each counter of a shared store once, and those in memory once for each replica.
type InspectReport struct {
	Counters []Counter `json:"counters"`
	LeftOut  []LeftOut `json:"leftOut,omitempty"`
	Coverage
}

// Inspect adds nothing up: a replica that counts in memory refuses by its own balance alone.
func (f Fleet) Inspect(ctx context.Context, selector Selector) *InspectReport {
	answers, coverage := askAll[inspectResult](ctx, f, pathInspect, selector)
	report := &InspectReport{Coverage: coverage, Counters: []Counter{}}
	type identity struct{ store, replica, limit, override string }
	rows := map[identity]int{}
	for _, a := range answers {
		report.LeftOut = appendNew(report.LeftOut, a.Result.LeftOut)
		for _, counter := range a.Result.Counters {
			id := identity{store: a.Store, limit: counter.Limit, override: counter.Override}
			if a.Store == "" || counter.StoreFailed {
				id.replica = a.replica
			}
			if _, seen := rows[id]; !seen {
				rows[id], report.Counters = len(report.Counters), append(report.Counters, counter)
			}
			row := &report.Counters[rows[id]]
			row.Replicas = append(row.Replicas, a.replica)
		}
	}
	return report
}

func appendNew(known, more []LeftOut) []LeftOut {
	for _, l := range more {
		if !slices.Contains(known, l) {
			known = append(known, l)
		}
	}
	return known
}

// ResetReport says how many counters were in use, and are now as good as new.
type ResetReport struct {
	Cleared int       `json:"cleared"`
	LeftOut []LeftOut `json:"leftOut,omitempty"`
	Coverage
}

// Reset asks the replicas in turn, so that a shared store is cleared by only one.
func (f Fleet) Reset(ctx context.Context, selector Selector) *ResetReport {
	report, request := &ResetReport{}, resetRequest{Selector: selector}
	for _, replica := range f {
		a, err := call[resetResult](ctx, replica, pathReset, request)
		report.note(replica.name, err)
		report.Cleared += a.Result.Cleared
		report.LeftOut = appendNew(report.LeftOut, a.Result.LeftOut)
		if a.Store != "" && !slices.Contains(request.ClearedStores, a.Store) {
			request.ClearedStores = append(request.ClearedStores, a.Store)
		}
	}
	return report
}

// TopReport has the partitions that were refused most, the most first.
type TopReport struct {
	WindowSeconds int64     `json:"windowSeconds"`
	Refused       []Refused `json:"refused"`
	// Omitted counts the partitions beyond those asked for.
	Omitted int `json:"omitted,omitempty"`
	Coverage
}

// Top adds up the replicas' refusals, of one policy or of all. It keeps at most rows partitions, or all if that is 0.
func (f Fleet) Top(ctx context.Context, onlyPolicy string, rows int) *TopReport {
	answers, coverage := askAll[[]Refused](ctx, f, pathTop, topRequest{onlyPolicy})
	report := &TopReport{WindowSeconds: wholeSeconds(policy.TopWindow), Refused: addUp(answers), Coverage: coverage}
	if rows > 0 && len(report.Refused) > rows {
		report.Refused, report.Omitted = report.Refused[:rows], len(report.Refused)-rows
	}
	return report
}

func addUp(answers []answer[[]Refused]) []Refused {
	totals, rows := []Refused{}, map[string]int{}
	for _, a := range answers {
		for _, r := range a.Result {
			if row, seen := rows[r.identity()]; seen {
				totals[row].Refusals += r.Refusals
			} else {
				rows[r.identity()], totals = len(totals), append(totals, r)
			}
		}
	}
	slices.SortFunc(totals, func(a, b Refused) int {
		return cmp.Or(cmp.Compare(b.Refusals, a.Refusals), cmp.Compare(a.identity(), b.identity()))
	})
	return totals
}

func (r Refused) identity() string {
	return strings.Join([]string{r.Policy, r.Limit, r.Override, r.Partition}, " ")
}
