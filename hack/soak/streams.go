package main

import (
	"fmt"
	"strings"
	"time"
)

const (
	keyHeader     = "x-key"
	routePolicies = "default/api,default/strict"

	// These streams are also sent straight to the gRPC port.
	windowStream, newKeysStream = "window", "new-keys"
)

// A stream is steady traffic against one limit, at about twice what that admits. Each phase is a new client.
type stream struct {
	name string
	// limit is the YAML of the limit's algorithm, and of its cost and queue.
	limit     string
	perSecond int
	allowance allowance
	// unreported replaces allowance, if it is set, where no log entry comes back.
	unreported allowance

	hold    time.Duration // at the backend, under a concurrency limit
	hangsUp bool          // in the phase for that
	strict  bool          // onStoreFailure is Deny
	newKeys bool          // each request is a new client, and must pass
}

// An allowance is what a limit admits: burst at once, and then refill in each period.
type allowance struct {
	burst, refill int
	period        time.Duration
}

func (a allowance) over(d time.Duration) int { return a.burst + a.refill*int(d/a.period) }

func every(period time.Duration, n int) allowance { return allowance{n, n, period} }

func newStreams(phaseLength time.Duration) []stream {
	const hold = 300 * time.Millisecond
	wholePhase := (phaseLength + 3*time.Second).Round(time.Second)
	return []stream{
		{name: windowStream, limit: "fixedWindow: {limit: 10, window: 1s}", perSecond: 20, allowance: every(time.Second, 10)},
		{name: "strict", limit: "fixedWindow: {limit: 10, window: 1s}", perSecond: 20, allowance: every(time.Second, 10), strict: true},
		{name: "budget", limit: fmt.Sprintf("fixedWindow: {limit: 10, window: %s}", wholePhase), perSecond: 10, allowance: every(wholePhase, 10)},
		// A permit that is taken late in its segment returns a segment early.
		{name: "sliding", limit: "slidingWindow: {limit: 10, window: 1s}", perSecond: 20, allowance: every(900*time.Millisecond, 10)},
		{
			name: "bucket", limit: "tokenBucket: {limit: 10, tokensPerPeriod: 2, period: 200ms}, queue: {limit: 4, maxWait: 1s}",
			perSecond: 20, allowance: allowance{10, 2, 200 * time.Millisecond}, hangsUp: true,
		},
		{
			name: "leases", limit: "concurrency: {limit: 4, leaseTimeout: 2s}, queue: {limit: 4, maxWait: 500ms}",
			perSecond: 25, allowance: every(hold, 4), unreported: every(2*time.Second, 4), hold: hold, hangsUp: true,
		},
		// The tenth request is the last to find three permits free.
		{
			name: "final-cost", limit: "fixedWindow: {limit: 12, window: 1s}, cost: 3, finalCostExpression: '1'",
			perSecond: 20, allowance: every(time.Second, 10), unreported: every(time.Second, 4),
		},
		{name: newKeysStream, limit: "slidingWindow: {limit: 1, window: 2s}", perSecond: 20, newKeys: true},
	}
}

// policiesOf returns the route's two policies, with more limits in the first.
func policiesOf(streams []stream, more ...string) string {
	api, strict := more, []string(nil)
	for _, s := range streams {
		limit := limitYAML(s.name, fmt.Sprintf("when: {paths: [/%s]}, %s", s.name, s.limit))
		if s.strict {
			strict = append(strict, limit)
		} else {
			api = append(api, limit)
		}
	}
	return policyYAML("api", "onStoreFailure: Local", api...) + policyYAML("strict", "onStoreFailure: Deny", strict...)
}

func limitYAML(name, fields string) string {
	return fmt.Sprintf("{name: %s, by: [{header: %s}], %s}", name, keyHeader, fields)
}

func policyYAML(name, fields string, limits ...string) string {
	return fmt.Sprintf("---\napiVersion: headgate.dev/v1alpha1\nkind: RateLimitPolicy\nmetadata: {name: %s}\nspec: {%s, limits: [%s]}\n",
		name, fields, strings.Join(limits, ", "))
}
