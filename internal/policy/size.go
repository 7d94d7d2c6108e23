package policy

import (
	"regexp/syntax"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A few characters can compile to megabytes, which every replica would then hold for one
// team's policy. These bound what a policy compiles to, where the others bound its text.
const (
	// maxRegexSize is for a policy's regexes together, in characters once their repeats are written out.
	maxRegexSize   = 50_000
	maxExpressions = 1000
	// maxItems is for the lists of all its matches.
	maxItems = 2_000_000
)

// parseRegex returns nil unless the pattern is valid and within what the policy has left.
func (c *compiler) parseRegex(at *field.Path, pattern string) *syntax.Regexp {
	parsed, err := syntax.Parse(pattern, syntax.Perl|syntax.DotNL)
	if err != nil {
		c.invalid(at, pattern, "%v", err)
		return nil
	}
	before := c.regexSize
	if c.regexSize += regexSize(parsed); before <= maxRegexSize && c.regexSize > maxRegexSize {
		c.forbid(at, "with their repeats written out, a policy's regular expressions may have %d characters together", maxRegexSize)
	}
	if c.regexSize > maxRegexSize {
		return nil
	}
	return parsed
}

func regexSize(r *syntax.Regexp) int {
	size := 1
	switch r.Op {
	case syntax.OpLiteral:
		size = len(r.Rune)
	case syntax.OpCharClass:
		size += len(r.Rune) / 8 // \pL is hundreds of ranges
	}
	for _, sub := range r.Sub {
		size += regexSize(sub)
	}
	if r.Op == syntax.OpRepeat {
		size *= max(r.Min, r.Max, 1)
	}
	return size
}

func (c *compiler) affordsExpression(at *field.Path) bool {
	if c.expressions++; c.expressions == maxExpressions+1 {
		c.forbid(at, "a policy may have %d expressions", maxExpressions)
	}
	return c.expressions <= maxExpressions
}

func (c *compiler) affordsItems(at *field.Path, items int) bool {
	before := c.listItems
	if c.listItems += items; before <= maxItems && c.listItems > maxItems {
		c.forbid(at, "the lists in a policy's matches may have %d items together", maxItems)
	}
	return c.listItems <= maxItems
}

// patterns compiles the regexes in an expression. One that is not a literal would be compiled for each request.
func (c *compiler) patterns(at *field.Path, checked *cel.Ast) (regexes map[string]*regex, ok bool) {
	regexes = map[string]*regex{}
	for _, call := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.FunctionMatcher(overloads.Matches)) {
		args := call.AsCall().Args()
		literal, ok := args[len(args)-1].AsLiteral().(types.String)
		if !ok {
			c.forbid(at, "the pattern of matches() must be a string in quotes")
			return nil, false
		}
		pattern := string(literal)
		if parsed := c.parseRegex(at, pattern); parsed != nil {
			regexes[pattern] = c.regex(at, pattern, parsed, true)
		}
		if regexes[pattern] == nil {
			return nil, false
		}
	}
	return regexes, true
}
