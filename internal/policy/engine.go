package policy

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go4.org/netipx"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/internal/identity"
	"headgate.dev/headgate/limiters"
)

// Options configures an [Engine].
type Options struct {
	Store limiters.Store
	// Identities verifies tokens. It may be nil if no policy has keys to verify them by.
	Identities *identity.Registry
	// RootNamespace is where a bare policy name is looked up.
	RootNamespace string
	// TrustedProxies is for the policies that list none of their own. It may be nil.
	TrustedProxies *netipx.IPSet
	// AllowUnknown ignores a policy name that is not known, and does not refuse the request.
	AllowUnknown bool
	// MaxWaiters caps the requests that wait. A partition may take half of the
	// places and a namespace three quarters. It must be at least 1.
	MaxWaiters int
	Log        *slog.Logger
}

// deadlineMargin is the part of the proxy's timeout that a wait leaves for the answer to arrive.
const deadlineMargin = 0.1

// logInterval is how soon the same trouble is logged again.
const logInterval = 10 * time.Second

// unknownNameLogs keeps a busy route with a wrong name from flooding the log.
var unknownNameLogs = limiters.MustRule("", limiters.FixedWindow{Limit: 1, Window: logInterval})

// Engine decides requests by the policies in force. It is safe for concurrent use.
type Engine struct {
	options     Options
	gate        *limiters.Gate
	set         atomic.Pointer[set]
	unknownLogs *limiters.Partitioned[string]
	errorLog    rate.Sometimes
	settling    errgroup.Group
	verdicts    [verdictCount]atomic.Uint64
}

// NewEngine returns an engine with no policies.
func NewEngine(options Options) *Engine {
	e := &Engine{
		options:  options,
		errorLog: rate.Sometimes{Interval: logInterval},
		gate: limiters.NewGate(options.Store, limiters.GateOptions{
			MaxWaiters:          options.MaxWaiters,
			MaxGroupWaiters:     max(options.MaxWaiters*3/4, 1),
			MaxPartitionWaiters: max(options.MaxWaiters/2, 1),
			DeadlineMargin:      deadlineMargin,
		}),
		unknownLogs: limiters.NewPartitioned(func(name string) limiters.Partition[string] {
			return limiters.Limit(name, unknownNameLogs)
		}, limiters.MemoryOptions{MaxPartitions: 1000}),
	}
	e.settling.SetLimit(maxSettling)
	e.set.Store(&set{})
	return e
}

// Swap puts these policies in force, in place of all others. Calls must not overlap.
func (e *Engine) Swap(policies []*Policy) {
	earlier, next := e.set.Load(), newSet(policies, e.options.RootNamespace)
	for _, p := range next.all {
		if last := earlier.byName[p.name]; last != nil && last != p {
			p.inherit(last)
		}
	}
	e.useIssuers(next.all)
	e.set.Store(next)
	e.gate.SetRules(next.enforced)
}

// Decide fills in c's Decision. It returns once the request has had its turn or has
// been refused. If ctx ends first, nothing is charged and the error is the context's.
func (e *Engine) Decide(ctx context.Context, c *Check) error {
	err := e.decide(ctx, c)
	if err != nil {
		c.Verdict = Cancelled
	}
	e.verdicts[c.Verdict].Add(1)
	return err
}

func (e *Engine) decide(ctx context.Context, c *Check) error {
	verdict, err := e.ask(ctx, c)
	for verdict.Reason == limiters.ReasonRetired { // an edit came while it waited
		c.startOver()
		verdict, err = e.ask(ctx, c)
	}
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		// Passing the error on would let the request through unchecked where Envoy fails open.
		if !errors.Is(err, limiters.ErrStoreFailed) {
			e.errorLog.Do(func() { e.options.Log.Error("cannot decide a request", "error", err) })
		}
		c.refuseUnchecked()
	}
	return nil
}

// ask decides by the policies now in force, unless the limiters fail or the policies change under it.
func (e *Engine) ask(ctx context.Context, c *Check) (limiters.Verdict, error) {
	if !e.selectPolicies(c) {
		c.Verdict, c.Answer = UnknownPolicy, unknownPolicyAnswer
		return limiters.Verdict{}, nil
	}
	for _, p := range c.policies {
		earlier := len(c.claims)
		if keyless := e.claimPolicy(c, p); keyless != nil {
			c.claims, c.limits = c.claims[:earlier], c.limits[:earlier]
			return e.refuseKeyless(ctx, c, keyless)
		}
	}
	verdict, err := e.gate.Wait(ctx, c.claims)
	if err == nil && verdict.Reason != limiters.ReasonRetired {
		c.conclude(verdict.Granted)
	}
	return verdict, err
}

// refuseKeyless refuses a request that lacks a limit's key, unless an earlier policy refuses it first.
func (e *Engine) refuseKeyless(ctx context.Context, c *Check, l *limit) (limiters.Verdict, error) {
	verdict, err := e.gate.Peek(ctx, c.claims)
	switch {
	case err != nil:
	case verdict.Granted:
		c.noteRefusal(l, sharedPartition)
		c.Verdict, c.Answer = MissingKey, l.keyless
	default:
		c.conclude(false)
	}
	return verdict, err
}

// selectPolicies finds the policies that apply. It reports false if an unknown name refuses the request.
func (e *Engine) selectPolicies(c *Check) (ok bool) {
	set := e.set.Load()
	c.policies = append(c.policies, set.global...)
	if len(set.byTarget) > 0 {
		c.selectTargeting(set, c.gateway())
		c.selectTargeting(set, c.Route)
	}
	ok = true
	for name := range strings.SplitSeq(lookUp(c.Context, "policy"), ",") {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		switch p := set.byName[name]; {
		case p == nil:
			e.logUnknown(name, "no valid policy has this name")
			ok = false
		case c.Route.Namespace != "" && p.namespace != c.Route.Namespace && p.namespace != e.options.RootNamespace:
			e.logUnknown(name, "the route is in another namespace")
			ok = false
		default:
			c.selectAll([]*Policy{p})
		}
	}
	return ok || e.options.AllowUnknown
}

// selectAll adds the policies that do not apply already.
func (c *Check) selectAll(policies []*Policy) {
	for _, p := range policies {
		if !slices.Contains(c.policies, p) {
			c.policies = append(c.policies, p)
		}
	}
}

func (e *Engine) logUnknown(name, cause string) {
	if lease, _ := e.unknownLogs.Acquire(name, 1); lease.Granted() {
		e.options.Log.Error("a route names an unknown policy", "policy", strings.Clone(name), "cause", cause,
			"rootNamespace", e.options.RootNamespace, "refused", !e.options.AllowUnknown)
	}
}

// claimPolicy adds the policy's claims to c. It stops at a limit that refuses for a missing key, and returns it.
func (e *Engine) claimPolicy(c *Check, p *Policy) (keyless *limit) {
	if p.trustedProxies != nil {
		c.trust(p.trustedProxies)
	} else {
		c.trust(e.options.TrustedProxies)
	}
	c.believe(p.issuer)
	for _, exemption := range p.exempt {
		if exemption.holds(c, p.counts) {
			return nil
		}
	}
	for _, l := range p.limits {
		if !l.claim(c) {
			return l
		}
	}
	return nil
}

// claim adds the limit's claim to c, if it has one. It reports false if the request is refused for a missing key.
func (l *limit) claim(c *Check) bool {
	if l.when != nil && !l.when.holds(c, l.counts) {
		return true
	}
	tier := l.tierFor(c)
	if tier.rule == nil {
		return true
	}
	partition, missing, unclear := c.partition(tier.by, l.counts)
	switch {
	case missing && l.ifMissing == v1alpha1.IfMissingDeny:
		if l.shadow {
			c.noteRefusal(l, partition)
		}
		return l.shadow
	case missing && !unclear && l.ifMissing == v1alpha1.IfMissingSkip:
		return true
	}
	c.claims = append(c.claims, limiters.Claim{Rule: tier.rule, Partition: partition, Cost: l.costOf(c), Shadow: l.shadow})
	c.limits = append(c.limits, l)
	return true
}

// Undo gives back what Decide charged, for a request whose answer could not be delivered.
func (e *Engine) Undo(ctx context.Context, c *Check) error {
	if c.Verdict != Allowed {
		return nil
	}
	return e.gate.Refund(ctx, c.claims)
}

// Release ends the leases that a [Decision.Ticket] names.
func (e *Engine) Release(ctx context.Context, ticket string) error {
	return withTicket(ctx, ticket, e.gate.Refund)
}

// Renew restarts the timeouts of the leases that a [Decision.Ticket] names.
func (e *Engine) Renew(ctx context.Context, ticket string) error {
	return withTicket(ctx, ticket, e.gate.Renew)
}

func withTicket(ctx context.Context, ticket string, apply func(context.Context, []limiters.Claim) error) error {
	claims, err := limiters.ParseTicket(ticket)
	if err != nil {
		return err
	}
	return apply(ctx, claims)
}

// Drain answers the requests that are waiting, and lets no more wait.
func (e *Engine) Drain() { e.gate.Drain() }

// Flush returns once the final costs of earlier log entries have been passed to the store.
func (e *Engine) Flush() { _ = e.settling.Wait() } // they report their own failures

// Policies returns the policies in force, by name. The caller must not change the slice.
func (e *Engine) Policies() []*Policy { return e.set.Load().all }

// Checks returns how many requests have had this verdict.
func (e *Engine) Checks(v Verdict) uint64 { return e.verdicts[v].Load() }

// Waiters returns the number of requests that are waiting.
func (e *Engine) Waiters() int { return e.gate.Waiters() }
