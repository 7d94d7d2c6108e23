package policy

import (
	"context"
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"

	"headgate.dev/headgate/limiters"
)

// maxSettling bounds the final costs that are on their way to the store.
const maxSettling = 1024

// Response is how a request ended, as far as the proxy's access log tells.
// Like a [Request]'s, its strings may point into a buffer that is used again.
type Response struct {
	// Code is 0 if there was no response, as when the client hung up.
	Code              int
	Headers, Trailers []Field
	Metadata          func() (map[string]any, error)
}

// responseVariables is all that a final cost sees. It reads a response's headers and trailers each as a request's headers.
var responseVariables = map[string]variable{
	"response.code":     {cel.IntType, readCode},
	"response.headers":  {textMap, func(c *Check) any { return repeatable{c, fromHeaders} }},
	"response.trailers": {textMap, func(c *Check) any { return repeatable{c, fromTrailers} }},
	"metadata":          requestVariables["metadata"],
}

// readCode fails if there was no response.
func readCode(c *Check) any {
	if c.response.Code == 0 {
		return types.NewErr("there was no response")
	}
	return types.Int(c.response.Code)
}

var responseChecks = sync.Pool{New: func() any { return &Check{} }}

// Settle corrects what a request was charged to its final costs. The bill is a [Decision.Bill].
// It returns before the store has them, so that a log's entries do not each wait for it in turn.
func (e *Engine) Settle(ctx context.Context, text string, response *Response) error {
	set := e.set.Load()
	bill, err := limiters.ParseBill(text, func(key limiters.ID) *limiters.Rule { return set.billed[key].rule })
	if err != nil {
		return err
	}
	c := responseChecks.Get().(*Check)
	defer func() {
		*c = Check{}
		responseChecks.Put(c)
	}()
	c.Headers, c.Metadata, c.response = response.Headers, response.Metadata, response
	costs := make([]int64, len(bill.Claims))
	for i, claim := range bill.Claims {
		l := set.billed[claim.Rule.Key()].limit
		costs[i] = l.finalCost.cost(c, l.counts, claim.Cost)
		if response.Code == 0 { // hanging up earns no refund
			costs[i] = max(costs[i], claim.Cost)
		}
	}
	if slices.EqualFunc(bill.Claims, costs, func(c limiters.Claim, cost int64) bool { return c.Cost == cost }) {
		return nil
	}
	e.settling.Go(func() error {
		if err := e.gate.Settle(ctx, bill, costs); err != nil {
			e.errorLog.Do(func() { e.options.Log.Warn("cannot settle a final cost; the first charge stands", "error", err) })
		}
		return nil
	})
	return nil
}
