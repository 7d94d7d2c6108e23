package limiters

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

// WithFinalCost returns a copy of a timed rule whose charges are corrected later, by
// [Gate.Settle]. Its counters may then go into debt, which a bucket pays off tick by
// tick, and a window or a quota drops with the period.
func (r *Rule) WithFinalCost() *Rule {
	changed := *r
	changed.owes = r.kind != KindConcurrency
	return &changed
}

// Unsettled reports whether a claim of a granted request awaits its final cost.
func (c *Claim) Unsettled() bool { return c.Rule.owes && c.Fits && !c.Skipped }

// Bill is the claims of a granted request that await their final costs.
type Bill struct {
	Claims []Claim
	id     ID
}

// AppendBill appends text that names the unsettled claims of a granted request,
// or nothing if there are none. It is a ticket whose secrets are the bill's own.
func AppendBill(dst []byte, claims []Claim) []byte {
	var scratch [ticketScratch]byte
	raw := scratch[:0]
	for i := range claims {
		if c := &claims[i]; c.Unsettled() {
			raw = ticketEntry{c.Rule.key, c.Partition, Receipt{c.Receipt.Serial, rand.Uint64()}, 0, c.Cost, c.local}.append(raw)
		}
	}
	return appendTicketText(dst, raw)
}

// ParseBill reads what [AppendBill] wrote. It asks rule for the rule now in force with each
// claim's [Rule.Key], and leaves out a claim that has none: its first charge stands.
func ParseBill(text string, rule func(key ID) *Rule) (Bill, error) {
	entries, err := parseTicketText(text)
	if err != nil {
		return Bill{}, err
	}
	bill := Bill{id: HashID([]byte(text))}
	for _, e := range entries {
		if r := rule(e.rule); r != nil && r.owes {
			c := e.claim(r)
			c.Receipt.Secret = 0
			bill.Claims = append(bill.Claims, c)
		}
	}
	return bill, Distinct(bill.Claims)
}

// settledBills lets each bill through once. A copy comes from a second access log, so it
// follows closely, and a longer memory would only fill the store.
var settledBills = func() *Rule {
	r := MustRule("settled bills", FixedWindow{Limit: 1, Window: 30 * time.Second})
	r.disposable = true
	return r
}()

// Settle corrects each claim of a bill to its final cost. A surplus is charged to the current
// period, whether or not it fits. A refund is made only within the period that was charged.
func (g *Gate) Settle(ctx context.Context, bill Bill, finalCosts []int64) error {
	var surpluses, refunds []Claim
	for i, c := range bill.Claims {
		switch final := finalCosts[i]; {
		case final < 0:
			return negativeCount(final)
		case final > c.Cost:
			c.Cost = min(final-c.Cost, MaxCount)
			surpluses = append(surpluses, c)
		case final < c.Cost:
			c.Cost -= final
			refunds = append(refunds, c)
		}
	}
	if first, err := g.Acquire(ctx, []Claim{{Rule: settledBills, Partition: bill.id, Cost: 1}}); !first.Granted {
		return err
	}
	err := g.Refund(ctx, refunds)
	if len(surpluses) > 0 {
		_, failure := g.store.Do(ctx, Force, surpluses)
		err = errors.Join(err, failure)
	}
	return err
}
