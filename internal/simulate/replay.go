package simulate

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"headgate.dev/headgate/internal/accesslog"
	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/limiters"
)

// replay plays Envoy's part: it asks the engine about each request, and tells it when one has ended.
// Only one thing runs at a time, so the same log always gives the same verdicts.
type replay struct {
	options Options
	route   string // the policies' names
	// decided is told of each verdict, and of how long the request waited for it.
	decided func(r *request, waited time.Duration)

	clock  clock
	store  *limiters.Memory
	engine *policy.Engine

	running       *request
	idle, waiting []*request

	seen    seen
	trouble firstTrouble
	proxies policy.ProxyCensus
	late    int64 // requests that began before one that was replayed earlier
}

func newReplay(options Options, decided func(*request, time.Duration)) *replay {
	var names []string
	for _, p := range options.Policies {
		p.BelieveLoggedClaims()
		names = append(names, p.Name())
	}
	return &replay{options: options, route: strings.Join(names, ","), decided: decided, proxies: policy.ProxyCensus{}}
}

// start is put off until the first request, since a store counts from the time at which it was made.
func (r *replay) start(now time.Time) {
	r.clock.nanos.Store(now.UnixNano())
	r.store = limiters.NewMemory(limiters.MemoryOptions{MaxPartitions: r.options.MaxPartitions, Now: r.clock.now})
	r.engine = policy.NewEngine(policy.Options{
		Store: r.store, Clock: queueClock{r}, Log: r.trouble.logger(),
		RootNamespace: r.options.RootNamespace, TrustedProxies: r.options.TrustedProxies, MaxWaiters: r.options.MaxWaiters,
	})
	r.engine.Swap(r.options.Policies)
}

func (r *replay) arrive(e *accesslog.Entry) {
	if r.engine == nil {
		r.start(e.Start)
	}
	r.advance(e.Start.UnixNano())
	req := r.idleRequest()
	req.entry, req.arrived = *e, r.clock.now()
	req.ctx.deadline = r.clock.now().Add(r.options.Timeout)
	req.load(r.route)
	r.run(req)
	if r.engine.Waiters() < len(r.waiting) { // it has displaced somebody, or set their turn going
		r.wake()
	}
}

// advance runs all that happens up to a time, and at it.
func (r *replay) advance(to int64) {
	if to < r.clock.nanos.Load() {
		r.late++
		return
	}
	for r.clock.fireNext(to) {
		r.wake()
	}
	r.clock.nanos.Store(to)
}

// finish lets the last waiters have their turn.
func (r *replay) finish() {
	for len(r.waiting) > 0 && r.clock.fireNext(math.MaxInt64) {
		r.wake()
	}
	for _, req := range r.idle {
		req.stop()
	}
}

func (r *replay) idleRequest() *request {
	last := len(r.idle) - 1
	if last < 0 {
		return newRequest(r.engine)
	}
	req := r.idle[last]
	r.idle = r.idle[:last]
	return req
}

func (r *replay) run(req *request) {
	r.running = req
	if decided, _ := req.resume(); !decided {
		r.waiting = append(r.waiting, req)
		return
	}
	r.decided(req, r.clock.now().Sub(req.arrived))
	r.proxies.Add(&req.check)
	if req.check.Verdict == policy.Allowed {
		r.scheduleEnd(req)
	}
	r.idle = append(r.idle, req)
}

// wake resumes the requests whose wait is over. Each may end another's.
func (r *replay) wake() {
	for {
		i := slices.IndexFunc(r.waiting, func(req *request) bool { return req.ready() })
		if i < 0 {
			return
		}
		req := r.waiting[i]
		r.waiting = slices.Delete(r.waiting, i, i+1)
		r.run(req)
	}
}

// scheduleEnd does what Envoy's access log would. The engine's errors are for tickets and bills that it did not write.
func (r *replay) scheduleEnd(req *request) {
	if len(req.check.Ticket) > 0 {
		r.hold(string(req.check.Ticket), req.entry.Duration)
	}
	if len(req.check.Bill) > 0 {
		bill, response := string(req.check.Bill), req.response()
		r.clock.after(req.entry.Duration, func() {
			_ = r.engine.Settle(context.Background(), bill, response)
			r.engine.Flush()
		})
	}
}

// hold keeps a request's leases for as long as it has left to run.
func (r *replay) hold(ticket string, left time.Duration) {
	if left <= r.options.RenewEvery {
		r.clock.after(left, func() { _ = r.engine.Release(context.Background(), ticket, 0) })
		return
	}
	r.clock.after(r.options.RenewEvery, func() {
		_ = r.engine.Renew(context.Background(), ticket)
		r.hold(ticket, left-r.options.RenewEvery)
	})
}
