package limiters

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

// request is one call to a limiter, a partition or a chain: first all that it
// draws on and then, if it is granted, all that its lease must give back.
type request struct {
	claims []Claim            // on built-in limiters, in the order of their gates' ranks
	custom []asker            // users' own limiters
	pins   []*customPartition // kept from eviction until the call returns

	leases    []Lease // from users' own limiters
	onRelease func()
	// generation moves on at each release, so an old lease cannot release the request's next use.
	generation atomic.Int64
}

// asker is the part of a limiter that a request calls.
type asker interface {
	Acquire(n int64) (Lease, error)
	Wait(ctx context.Context, n int64) (Lease, error)
	Available() int64
}

var requests = sync.Pool{New: func() any { return new(request) }}

func newRequest() *request { return requests.Get().(*request) }

func (r *request) recycle() {
	for i := range r.claims {
		r.claims[i].Rule, r.claims[i].gate = nil, nil
	}
	r.claims = r.claims[:0]
	r.unpin()
	if len(r.custom) > 0 || r.onRelease != nil {
		clear(r.custom)
		clear(r.leases)
		r.custom, r.leases, r.onRelease = r.custom[:0], r.leases[:0], nil
	}
	requests.Put(r)
}

// addClaim draws on a counter. One that is named twice is charged once.
func (r *request) addClaim(g *Gate, rule *Rule, partition ID) {
	at := len(r.claims)
	for ; at > 0 && r.claims[at-1].gate.rank >= g.rank; at-- {
		if c := &r.claims[at-1]; c.gate == g && c.Rule.id == rule.id && c.Partition == partition {
			return
		}
	}
	r.claims = append(r.claims, Claim{})
	if at < len(r.claims)-1 {
		copy(r.claims[at+1:], r.claims[at:])
	}
	c := &r.claims[at]
	c.gate, c.Rule, c.Partition = g, rule, partition
}

// addLimiter draws on l. It goes by the exact type, as one that embeds ours may change what it does.
func (r *request) addLimiter(l Limiter) {
	switch l := l.(type) {
	case *Standalone:
		r.addClaim(l.gate, l.rule, ID{})
	case chain:
		for _, link := range l {
			r.addLimiter(link)
		}
	default:
		r.custom = append(r.custom, l)
	}
}

func (r *request) unpin() {
	for i, p := range r.pins {
		p.unpin()
		r.pins[i] = nil
	}
	r.pins = r.pins[:0]
}

// acquire takes n permits from all that the request draws on, or from none. It ends the caller's use of r.
func (r *request) acquire(n int64) (Lease, error) {
	return r.take(context.Background(), n, false)
}

// wait is acquire, for a request that may queue.
func (r *request) wait(ctx context.Context, n int64) (Lease, error) {
	return r.take(ctx, n, true)
}

func (r *request) take(ctx context.Context, n int64, mayWait bool) (Lease, error) {
	handedOver := false
	// Deferred, since a user's limiter may panic.
	defer func() {
		if !handedOver {
			r.releaseCustom()
			r.recycle()
		}
	}()
	lease, err := r.decide(ctx, n, mayWait)
	if err != nil || !lease.Granted() || len(r.leases) == 0 && !r.holdsLease() {
		return lease, err
	}
	handedOver = true
	r.unpin()
	// Only leases are given back; timed permits return by themselves.
	r.claims = slices.DeleteFunc(r.claims, func(c Claim) bool { return !c.Leased() })
	return r.lease(lease.metadata), nil
}

func (r *request) holdsLease() bool {
	for i := range r.claims {
		if r.claims[i].Leased() {
			return true
		}
	}
	return false
}

func (r *request) decide(ctx context.Context, n int64, mayWait bool) (Lease, error) {
	if err := r.setCost(n); err != nil {
		return Lease{}, err
	}
	// A user's limiter cannot join the atomic step, so it goes first, and is released if the rest refuse.
	var carried *metadata
	for _, l := range r.custom {
		lease, err := ask(ctx, l, n, mayWait)
		if err != nil || !lease.Granted() {
			return lease, err
		}
		r.leases = append(r.leases, lease)
		carried = carried.merge(lease.metadata)
	}
	var verdict Verdict
	var err error
	if mayWait {
		verdict, err = wait(ctx, r.claims)
	} else {
		verdict, err = attempt(ctx, Take, r.claims, newcomer)
	}
	switch {
	case err != nil:
		return Lease{}, err
	case verdict.Granted:
		return grant(carried), nil
	case verdict.Reason == ReasonClosed:
		return Refuse(ReasonClosed, 0), nil
	default:
		return Refuse(verdict.Reason, RetryAfter(r.claims)), nil
	}
}

func ask(ctx context.Context, l asker, n int64, mayWait bool) (Lease, error) {
	if mayWait {
		return l.Wait(ctx, n)
	}
	return l.Acquire(n)
}

func (r *request) setCost(n int64) error {
	if n < 0 {
		return negativeCount(n)
	}
	for i := range r.claims {
		c := &r.claims[i]
		if c.Cost = n; n > c.Rule.limit {
			return ErrExceedsLimit // bare, as under a limit of 0 it is every answer and must not allocate
		}
	}
	return nil
}

// available returns the fewest free permits of all that the request draws on. It ends the caller's use of r.
func (r *request) available() int64 {
	defer r.recycle()
	if _, err := attempt(context.Background(), Peek, r.claims, newcomer); err != nil {
		return 0
	}
	fewest := int64(math.MaxInt64)
	for i := range r.claims {
		fewest = min(fewest, r.claims[i].Remaining)
	}
	for _, l := range r.custom {
		fewest = min(fewest, l.Available())
	}
	return fewest
}

// lease hands r over to a granted lease.
func (r *request) lease(carried *metadata) Lease {
	return Lease{held: r, number: r.generation.Load(), metadata: carried}
}

func (r *request) release() {
	// Release has nobody to tell of a store's failure; the lease's timeout covers it.
	_ = refund(context.Background(), r.claims)
	r.releaseCustom()
	if r.onRelease != nil {
		r.onRelease()
	}
	r.recycle()
}

func (r *request) releaseCustom() {
	for _, lease := range slices.Backward(r.leases) {
		lease.Release()
	}
}
