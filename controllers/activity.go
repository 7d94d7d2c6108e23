package controllers

import (
	"fmt"
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// activity is what requests have lately done to one policy on this replica.
type activity struct {
	uid       types.UID
	version   *version
	reachedAt time.Time
	// failures is by limit, with "" for the exemptions. failing describes the first that is recent.
	failures map[string]*tally
	failing  string
}

func (a *activity) observe(e *entry, now time.Time) {
	if a.uid != e.object.UID {
		a.uid, a.reachedAt = e.object.UID, time.Time{}
	}
	if a.version != e.inForce {
		// Counts outlive an edit, and the edit may be the cure.
		a.version, a.failures = e.inForce, nil
		for limit, count := range a.expressionErrors() {
			a.tally(limit).count = count
		}
	}
	if a.version.compiled.TakeReached() {
		a.reachedAt = now
	}
	a.failing = ""
	for limit, count := range a.expressionErrors() {
		if a.tally(limit).grewLately(count, now) && a.failing == "" {
			a.failing = describeFailing(limit)
		}
	}
}

// expressionErrors yields the counts that are above zero.
func (a *activity) expressionErrors() iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		if count := a.version.compiled.ExemptionErrors(); count > 0 && !yield("", count) {
			return
		}
		for limit, counts := range a.version.compiled.Counts() {
			if count := counts.ExpressionErrors.Load(); count > 0 && !yield(limit, count) {
				return
			}
		}
	}
}

func (a *activity) tally(limit string) *tally {
	if a.failures == nil {
		a.failures = map[string]*tally{}
	}
	if a.failures[limit] == nil {
		a.failures[limit] = &tally{}
	}
	return a.failures[limit]
}

func describeFailing(limit string) string {
	if limit == "" {
		return "An expression in an exemption fails on some requests."
	}
	return fmt.Sprintf("An expression in the limit %q fails on some requests.", limit)
}
