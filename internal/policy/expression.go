package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headgate.dev/headgate/api/v1alpha1"
)

// expression is a compiled CEL expression.
type expression struct {
	program cel.Program
	steps   int // what each evaluation costs, besides what its meters take
}

// resultType is what an expression must give, and what it may read.
type resultType struct {
	description string
	types       []*cel.Type
	language    *language
}

var (
	integers = []*cel.Type{cel.IntType, cel.UintType}

	conditionResult = resultType{"a bool", []*cel.Type{cel.BoolType}, onRequests}
	costResult      = resultType{"an int", integers, onRequests}
	finalCostResult = resultType{"an int", integers, onResponses}
	keyResult       = resultType{"a string, an int or a bool", []*cel.Type{cel.StringType, cel.IntType, cel.UintType, cel.BoolType}, onRequests}
)

// language is CEL with one set of variables.
type language struct {
	names       []string
	environment func() (*cel.Env, error)
}

var onRequests, onResponses = newLanguage(requestVariables), newLanguage(responseVariables)

func newLanguage(variables map[string]variable) *language {
	return &language{slices.Sorted(maps.Keys(variables)), sync.OnceValues(func() (*cel.Env, error) {
		options := []cel.EnvOption{
			ext.Strings(),
			// Not the one for regexes, which would compile them before their size is checked.
			cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateHomogeneousAggregateLiterals()),
			cel.CrossTypeNumericComparisons(true),
			cel.Macros(cel.GlobalMacro(operators.Has, 1, expandHas)),
		}
		for name, v := range variables {
			options = append(options, cel.Variable(name, v.kind))
		}
		return cel.NewEnv(options...)
	})}
}

// expandHas makes has(m.name) mean "name" in m. CEL's own would always hold
// for a header, since an absent one reads as "".
func expandHas(factory cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
	if args[0].Kind() != ast.SelectKind {
		return nil, factory.NewError(args[0].ID(), "has() takes a field, as in has(request.query.page)")
	}
	selection := args[0].AsSelect()
	return factory.NewCall(operators.In, factory.NewLiteral(types.String(selection.FieldName())), selection.Operand()), nil
}

// expression compiles source, which may be absent.
func (c *compiler) expression(at *field.Path, source string, result resultType) *expression {
	if source == "" || !c.short(at, source, v1alpha1.MaxExpressionLength) || !c.affordsExpression(at) {
		return nil
	}
	env, err := result.language.environment()
	if err != nil {
		c.add(field.InternalError(at, err))
		return nil
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		c.invalid(at, source, "%s%s", result.language.describe(issues), expressionHint(source))
		return nil
	}
	if got := checked.OutputType(); !got.IsExactType(cel.DynType) && !slices.ContainsFunc(result.types, func(t *cel.Type) bool { return t.IsExactType(got) }) {
		c.invalid(at, source, "must give %s, but gives %s", result.description, got)
		return nil
	}
	for _, reference := range checked.NativeRep().ReferenceMap() {
		if reference.Name == "jwt" {
			c.needJWT(at)
			break
		}
	}
	regexes, ok := c.patterns(at, checked)
	if !ok {
		return nil
	}
	c.reads[expressionText{source, result.language}] = readsOf(checked.NativeRep(), result.language)
	meters := newMeterer(checked.NativeRep(), regexes)
	program, err := env.Program(checked, cel.EvalOptions(cel.OptOptimize), cel.CustomDecoratorV2(meters.decorate))
	if err != nil {
		c.invalid(at, source, "%v", err)
		return nil
	}
	return &expression{program, 2*nodeSteps + stepsOf(checked.NativeRep().Expr())}
}

// describe puts the compiler's complaints on one line.
func (l *language) describe(issues *cel.Issues) string {
	var causes []string
	hint := ""
	for _, issue := range issues.Errors() {
		message := issue.Message
		// For request.nope, CEL says that it does not know "request".
		if name, ok := strings.CutPrefix(message, "undeclared reference to "); ok {
			name, _, _ = strings.Cut(name, " ")
			message = "unknown variable, field or function at " + name
			hint = " (the variables are " + joinWords(l.names, "and") + ")"
		}
		causes = append(causes, fmt.Sprintf("%d:%d: %s", issue.Location.Line(), issue.Location.Column()+1, message))
	}
	return strings.Join(causes, "; ") + hint
}
