package policy

import (
	"context"
	"errors"
	"hash/maphash"
	"log/slog"
	"sync/atomic"
	"time"

	"go4.org/netipx"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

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
	// Live says that the requests are real traffic, so that denials are logged and untrusted proxies noticed.
	Live bool
	// MaxWaiters caps the requests that wait. A partition may take half of the
	// places and a namespace three quarters. It must be at least 1.
	MaxWaiters int
	// Clock is the time of the queues; nil means the real one.
	Clock limiters.Clock
	Log   *slog.Logger
}

// deadlineMargin is the part of the proxy's timeout that a wait leaves for the answer to arrive.
const deadlineMargin = 0.1

// logInterval is how soon the same trouble is logged again.
const logInterval = 10 * time.Second

// troubleLogRate keeps a busy route with a wrong name, or too few headers, from flooding the log.
var troubleLogRate = limiters.MustRule("", limiters.FixedWindow{Limit: 1, Window: logInterval})

// Engine decides requests by the policies in force. It is safe for concurrent use.
type Engine struct {
	options      Options
	gate         *limiters.Gate
	set          atomic.Pointer[set]
	troubleLogs  *limiters.Partitioned[string]
	errorLog     rate.Sometimes
	began        time.Time
	settling     errgroup.Group
	top          top
	denialLogs   *rate.Limiter
	proxyLog     rate.Sometimes
	verdicts     [verdictCount]atomic.Uint64
	unknownNames atomic.Uint64
	unsent       atomic.Uint64
	leases       LeaseFlow
}

// NewEngine returns an engine with no policies.
func NewEngine(options Options) *Engine {
	e := &Engine{
		options:    options,
		began:      time.Now(),
		errorLog:   rate.Sometimes{Interval: logInterval},
		proxyLog:   rate.Sometimes{Interval: proxyLogInterval},
		denialLogs: rate.NewLimiter(maxDenialLogs, maxDenialLogs),
		gate: limiters.NewGate(options.Store, limiters.GateOptions{
			MaxWaiters:          options.MaxWaiters,
			MaxGroupWaiters:     max(options.MaxWaiters*3/4, 1),
			MaxPartitionWaiters: max(options.MaxWaiters/2, 1),
			Clock:               options.Clock,
			DeadlineMargin:      deadlineMargin,
		}),
		troubleLogs: limiters.NewPartitioned(func(name string) limiters.Partition[string] {
			return limiters.Limit(name, troubleLogRate)
		}, limiters.MemoryOptions{MaxPartitions: 1000}),
	}
	e.top.seed = maphash.MakeSeed()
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

// Shed is Decide for a request that the server has no room for. It refuses it unread.
func (e *Engine) Shed(c *Check) {
	c.Verdict, c.Answer, c.RetryAfter = Overloaded, uncheckedAnswer, limiters.OutageRetryAfter
	e.verdicts[Overloaded].Add(1)
}

func (e *Engine) decide(ctx context.Context, c *Check) error {
	c.engine = e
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
	if !e.requireHeaders(c) {
		c.Verdict, c.Answer = UnknownPolicy, unsentHeaderAnswer
		return limiters.Verdict{}, nil
	}
	for _, p := range c.policies {
		earlier := len(c.claims)
		if keyless := p.claim(c); keyless != nil {
			c.claims, c.tiers = c.claims[:earlier], c.tiers[:earlier]
			return e.refuseKeyless(ctx, c, keyless)
		}
	}
	verdict, err := e.askGate(ctx, c)
	if err == nil && verdict.Reason != limiters.ReasonRetired {
		c.conclude(verdict.Granted)
	}
	return verdict, err
}

func (e *Engine) askGate(ctx context.Context, c *Check) (limiters.Verdict, error) {
	if c.trace == nil {
		verdict, err := e.gate.Wait(ctx, c.claims)
		c.Waited += verdict.Waited
		return verdict, err
	}
	verdict, err := e.gate.Peek(ctx, c.claims)
	c.trace.Waits = err == nil && limiters.MayWait(c.claims)
	return verdict, err
}

// refuseKeyless refuses a request that lacks a limit's key, unless an earlier policy refuses it first.
func (e *Engine) refuseKeyless(ctx context.Context, c *Check, t *tier) (limiters.Verdict, error) {
	verdict, err := e.gate.Peek(ctx, c.claims)
	switch {
	case err != nil:
	case verdict.Granted:
		c.noteRefusal(t, sharedPartition)
		c.Verdict, c.Answer = MissingKey, t.limit.keyless
	default:
		c.conclude(false)
	}
	return verdict, err
}

// Undo gives back what Decide charged, for a request whose answer could not be delivered.
func (e *Engine) Undo(ctx context.Context, c *Check) error {
	if c.Verdict != Allowed {
		return nil
	}
	return e.refund(ctx, c.claims, 0)
}

// Drain answers the requests that are waiting, and lets no more wait.
func (e *Engine) Drain() { e.gate.Drain() }

// Flush returns once the final costs of earlier log entries have been passed to the store.
func (e *Engine) Flush() { _ = e.settling.Wait() } // they report their own failures

// Policies returns the policies in force, by name. The caller must not change the slice.
func (e *Engine) Policies() []*Policy { return e.set.Load().all }

// Checks returns how many requests have had this verdict.
func (e *Engine) Checks(v Verdict) uint64 { return e.verdicts[v].Load() }

// UnknownNames returns how often a request's route has named a policy that is not known, refused or not,
// or a policy has refused a request for want of a header that the proxy does not send.
func (e *Engine) UnknownNames() uint64 { return e.unknownNames.Load() }

// Waiters returns the number of requests that are waiting.
func (e *Engine) Waiters() int { return e.gate.Waiters() }
