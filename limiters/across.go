package limiters

import (
	"context"
	"errors"
)

// localStore is a store in this process, whose atomic action can span several stores.
type localStore interface {
	// open locks the claims' counters and loads them.
	open(claims []Claim)
	// commit saves and unlocks them. It may take the store's locks again.
	commit(claims []Claim)
}

// do applies op to claims, which are in the order of their gates' ranks.
func do(ctx context.Context, op Op, claims []Claim) (bool, error) {
	if len(claims) == 0 {
		return true, nil
	}
	if g := claims[0].gate; g == claims[len(claims)-1].gate {
		return g.store.Do(ctx, op, claims)
	}
	for i := range claims {
		if claims[i].gate.remote {
			return doGateByGate(ctx, op, claims)
		}
	}
	return doAcross(op, claims, claims), nil
}

func doGateByGate(ctx context.Context, op Op, claims []Claim) (bool, error) {
	return InTurn(op, claims, func(c *Claim) *Gate { return c.gate }, func(step Op, part []Claim) (bool, error) {
		g := part[0].gate
		if step != Refund || op != Take {
			return g.store.Do(ctx, step, part)
		}
		// Others may have queued for these permits meanwhile. They are served
		// apart, as this request may itself be holding a queue's turn.
		defer func() {
			for i := range part {
				if q := g.existingQueue(part[i].counter()); q != nil {
					q.serveSoon()
				}
			}
		}()
		return g.store.Do(context.WithoutCancel(ctx), Refund, part)
	})
}

// doAcross opens the stores of the claims that are still closed, and then steps.
// It commits in reverse, so no store's lock is taken while a later one's is held.
func doAcross(op Op, claims, closed []Claim) (granted bool) {
	if len(closed) == 0 {
		return Step(op, claims)
	}
	g, n := closed[0].gate, 1
	for n < len(closed) && closed[n].gate == g {
		n++
	}
	store := g.store.(localStore)
	store.open(closed[:n])
	granted = doAcross(op, claims, closed[n:])
	store.commit(closed[:n])
	return granted
}

// InTurn is [Store.Do] for claims that no one atomic action can span. It passes each
// group of them to do, one after the other, and refunds the earlier ones if a later
// one refuses or fails. So no limit is ever exceeded, but for that moment another
// request may find the permits taken.
func InTurn[G comparable](op Op, claims []Claim, group func(*Claim) G, do func(Op, []Claim) (bool, error)) (granted bool, err error) {
	parts, places := split(claims, group)
	granted, taken := true, 0
	for _, part := range parts {
		step := op
		if op == Take && !granted {
			step = Peek // the answer needs every claim's figures
		}
		fits, failure := do(step, part)
		granted, err = granted && fits && failure == nil, errors.Join(err, failure)
		if op == Take && granted {
			taken++
		} else if err != nil && op <= Peek {
			break
		}
	}
	if !granted {
		for _, part := range parts[:taken] {
			// A refusal must stand even if this fails: as an error, a [Fallback] could turn it into a grant.
			_, _ = do(Refund, part)
		}
	}
	for i, part := range parts {
		for j := range part {
			claims[places[i][j]] = part[j]
		}
	}
	return granted, err
}

// split copies claims into their groups, and says where each came from.
func split[G comparable](claims []Claim, group func(*Claim) G) (parts [][]Claim, places [][]int) {
	index := map[G]int{}
	for i := range claims {
		g := group(&claims[i])
		n, found := index[g]
		if !found {
			n, index[g] = len(parts), len(parts)
			parts, places = append(parts, nil), append(places, nil)
		}
		parts[n], places[n] = append(parts[n], claims[i]), append(places[n], i)
	}
	return parts, places
}
