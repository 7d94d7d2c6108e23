package policy

import (
	"iter"
	"math"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// Readings multiply: a browser's lists of media types and languages alone make dozens. So an expression
// stops after so many, or once it has spent this part of the steps that were left, and the request can go on.
const maxReadings, readingsShare = 1024, 4

// results yields the expression's result for each reading of the request. A failure is
// nil, and so is the last result if some are left unread.
func (e *expression) results(c *Check, p purpose, joined bool) iter.Seq[ref.Val] {
	return func(yield func(ref.Val) bool) {
		c.purpose, c.readings = p, readings{joined: joined, forks: c.readings.forks[:0]}
		mostSteps := c.account().steps + (maxSteps-c.account().steps)/readingsShare
		for n := 1; yield(e.evaluate(c)) && !c.overspent() && c.readings.next(); n++ {
			if n == maxReadings || c.account().steps > mostSteps {
				c.readings.unread = true
				yield(nil)
				return
			}
		}
	}
}

func (e *expression) evaluate(c *Check) ref.Val {
	if !c.spend(e.steps) {
		return nil
	}
	result, _, err := e.program.Eval((*activation)(c))
	if err != nil || c.overspent() {
		return nil
	}
	return result
}

// holds needs any reading to hold for a limit, and otherwise all. A failure never widens access.
func (e *expression) holds(c *Check, p purpose, counts *Counts) bool {
	decisive := p == forLimit
	for result := range e.results(c, p, p == forLimit) {
		holds, ok := result.(types.Bool)
		if !ok {
			counts.ExpressionErrors.Add(1)
		}
		if !ok || bool(holds) == decisive {
			return decisive
		}
	}
	return !decisive
}

// key reports false unless every reading gives the same key.
func (e *expression) key(c *Check, counts *Counts) (key string, ok bool) {
	for result := range e.results(c, forLimit, false) {
		next, valid := asKey(result)
		if !valid {
			counts.ExpressionErrors.Add(1)
		}
		if !valid || ok && next != key {
			return "", false
		}
		key, ok = next, true
	}
	return key, ok
}

// cost returns the highest cost of any reading. One that fails, or is below zero, costs onFailure.
func (e *expression) cost(c *Check, counts *Counts, onFailure int64) (highest int64) {
	failed := false
	for result := range e.results(c, forLimit, true) {
		cost, ok := asCost(result)
		if !ok {
			cost, failed = onFailure, true
		}
		highest = max(highest, cost)
	}
	if failed {
		counts.ExpressionErrors.Add(1)
	}
	if c.readings.unread {
		c.spend(maxSteps) // the highest may be among them
	}
	return highest
}

// Numbers in Envoy's metadata are doubles, so a key or a cost may turn out to be one.

func asKey(result ref.Val) (string, bool) {
	switch result.(type) {
	case types.String, types.Int, types.Uint, types.Bool, types.Double:
		text, ok := result.ConvertToType(types.StringType).(types.String)
		return string(text), ok
	}
	return "", false
}

func asCost(result ref.Val) (int64, bool) {
	switch result := result.(type) {
	case types.Int:
		return int64(result), result >= 0
	case types.Uint:
		return int64(min(result, unpayable)), true
	case types.Double:
		return int64(min(math.Ceil(float64(result)), unpayable)), result >= 0
	}
	return 0, false
}
