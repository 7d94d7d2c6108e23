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
)

// affordsRegex reports whether the pattern is valid and within what the policy has left.
func (c *compiler) affordsRegex(at *field.Path, pattern string) bool {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		c.invalid(at, pattern, "%v", err)
		return false
	}
	before := c.regexSize
	if c.regexSize += regexSize(parsed); before <= maxRegexSize && c.regexSize > maxRegexSize {
		c.forbid(at, "with their repeats written out, a policy's regular expressions may have %d characters together", maxRegexSize)
	}
	return c.regexSize <= maxRegexSize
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

// affordsPatterns checks the regexes in an expression. One that is not a literal would be compiled for each request.
func (c *compiler) affordsPatterns(at *field.Path, checked *cel.Ast) bool {
	for _, call := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.FunctionMatcher(overloads.Matches)) {
		args := call.AsCall().Args()
		pattern, ok := args[len(args)-1].AsLiteral().(types.String)
		if !ok {
			c.forbid(at, "the pattern of matches() must be a string in quotes")
		}
		if !ok || !c.affordsRegex(at, string(pattern)) {
			return false
		}
	}
	return true
}
