package policy

import (
	"slices"
	"strings"

	"headgate.dev/headgate/api/v1alpha1"
)

// Reading a request costs the size of its policies times its own, and a client picks the latter. A check that
// took until the proxy's timeout would pass unlimited, so all such work is paid for in steps of about 10 ns.
// They are counted and not timed, so that a request fares the same on a busy machine, and in a simulation.
const (
	// maxSteps is for all the enforced limits of one request. Its shadow limits have as many again.
	maxSteps = 5_000_000
	// claimSteps is for the store's work. It keeps a request's claims within what the shared store and a ticket can hold.
	claimSteps = 2500
	// tokenSteps is for hashing a token, or for copying the claims that Envoy has verified.
	tokenSteps = 2500
	// fieldSteps is for parsing and sorting a parameter or a cookie.
	fieldSteps   = 30
	lookUpSteps  = 3
	bytesPerStep = 8 // of text that is hashed, compared or copied
)

// unpayable is a cost above every limit.
const unpayable = v1alpha1.MaxCount * 2

// budget is what reading a request has cost. Shadow limits have their own account, as they must not get it refused.
type budget struct {
	accounts [2]account
	inUse    int
}

type account struct {
	steps   int
	refused bool
}

const enforcedAccount, shadowAccount = 0, 1

// payFrom says whose steps follow.
func (c *Check) payFrom(shadow bool) {
	if c.budget.inUse = enforcedAccount; shadow {
		c.budget.inUse = shadowAccount
	}
}

func (c *Check) account() *account { return &c.budget.accounts[c.budget.inUse] }

// spend reports whether the request can afford the steps. Once it cannot, no result of reading it counts.
func (c *Check) spend(steps int) bool {
	c.account().steps += steps
	return !c.overspent()
}

func (c *Check) overspent() bool { return c.account().steps > maxSteps }

// spendOnHeader pays for finding a header and splitting it.
func (c *Check) spendOnHeader(headers []Field, name string) bool {
	steps := lookUpSteps + len(headers)*2
	for i := range headers {
		if header := &headers[i]; header.Name == name {
			steps += len(header.Value)/bytesPerStep + (1+strings.Count(header.Value, ","))*lookUpSteps
		}
	}
	return c.spend(steps)
}

// readHeader is headerValues, paid for.
func (c *Check) readHeader(name string, whole stringSet) []string {
	if c.overspent() || !c.spendOnHeader(c.Headers, name) {
		return nil
	}
	return c.headerValues(name, whole)
}

// refuseUnread has the limit refuse a request whose budget has run out, by a cost that never fits. No guess
// would be safe, as the override that was not reached may be the strict one. claimed says that it has its claim.
func (l *limit) refuseUnread(c *Check, claimed bool) {
	if claimed {
		c.claims[len(c.claims)-1].Cost = unpayable
	} else {
		i := slices.IndexFunc(l.tiers, func(t tier) bool { return t.rule != nil })
		if i < 0 {
			return // it admits everything
		}
		c.addClaim(&l.tiers[i], sharedPartition, unpayable)
	}
	if c.account().refused = true; c.trace != nil {
		c.trace.unread()
	} else if c.engine.mayLog(l.policy.name + "/" + l.name) {
		c.engine.options.Log.Warn("a request takes too many steps to read, so it counts as over the limit",
			"policy", l.policy.name, "limit", l.name, "maxSteps", maxSteps, "shadow", l.shadow)
	}
}
