package policy

import (
	"iter"
	"sync/atomic"

	"headgate.dev/headgate/limiters"
)

// Counts is what a limit has done. It lasts as long as the limit keeps its name.
type Counts struct {
	Allowed, Denied, ShadowDenied atomic.Uint64
	ExpressionErrors              atomic.Uint64
	// NearLimit is those of Allowed that left their partition little room.
	NearLimit atomic.Uint64

	logged  denialSample
	reached atomic.Bool // only in a policy's own counts
}

// noteReached writes once between two calls of TakeReached, so that busy cores share the flag and do not fight over it.
func (p *Policy) noteReached() {
	if !p.counts.reached.Load() {
		p.counts.reached.Store(true)
	}
}

// TakeReached reports whether a request has reached the policy since the last call. An exempt one counts.
func (p *Policy) TakeReached() bool { return p.counts.reached.Swap(false) }

// ExemptionErrors returns how often an expression in the policy's exemptions has failed.
func (p *Policy) ExemptionErrors() uint64 { return p.counts.ExpressionErrors.Load() }

// Counts yields the name and counts of each of the policy's limits.
func (p *Policy) Counts() iter.Seq2[string, *Counts] {
	return func(yield func(string, *Counts) bool) {
		for _, l := range p.limits {
			if !yield(l.name, l.counts) {
				return
			}
		}
	}
}

// QueueDepth is the number of requests that wait for a limit, over all its partitions.
type QueueDepth struct {
	Policy, Limit string
	Waiters       int
}

// QueueDepths returns the depth of each limit that has a queue.
func (e *Engine) QueueDepths() (depths []QueueDepth) {
	waiters := e.gate.WaitersByRule()
	for _, p := range e.Policies() {
		for _, l := range p.limits {
			if l.queues {
				depths = append(depths, QueueDepth{p.name, l.name, l.waiters(waiters)})
			}
		}
	}
	return depths
}

func (l *limit) waiters(byRule map[limiters.ID]int) (n int) {
	for _, t := range l.tiers {
		if t.rule != nil {
			n += byRule[t.rule.Key()]
		}
	}
	return n
}

// inherit carries counts over from the policy's last spec. No request may have seen p yet.
func (p *Policy) inherit(from *Policy) {
	p.counts = from.counts
	for _, l := range p.limits {
		for _, earlier := range from.limits {
			if earlier.name == l.name {
				l.counts = earlier.counts
			}
		}
	}
}
