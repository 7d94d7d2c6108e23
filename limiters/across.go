package limiters

import "context"

// localStore is a store in this process, whose atomic action can span several stores.
type localStore interface {
	// open locks the claims' counters and loads them.
	open(claims []Claim)
	// commit saves and unlocks them. It may take the store's locks again.
	commit(claims []Claim)
}

// do applies op atomically to claims, which are in the order of their gates' ranks.
func do(ctx context.Context, op Op, claims []Claim) (bool, error) {
	if len(claims) == 0 {
		return true, nil
	}
	if g := claims[0].gate; g == claims[len(claims)-1].gate {
		return g.store.Do(ctx, op, claims)
	}
	return doAcross(op, claims, claims), nil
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
