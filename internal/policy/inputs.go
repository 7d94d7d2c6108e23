package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"golang.org/x/net/http/httpguts"

	"headgate.dev/headgate/api/v1alpha1"
)

// input is something that a part of a policy reads of a request or its response.
type input struct {
	limit string // "" for an exemption
	use   string // a verb, such as "keys on"
	// variable is CEL's name for it, or "duration".
	variable string
	// header is its name in a map of headers, or computedName. It is "" for any other variable.
	header string
}

// computedName stands for the headers that an expression reads other than by a constant name. No header has it.
const computedName = "(any)"

var headerMaps = []string{"request.headers", "response.headers", "response.trailers"}

// expressionText is an expression as a spec has it.
type expressionText struct {
	source   string
	language *language
}

// inputsOf returns all that a valid spec may read, in the spec's order. reads has what each of its expressions does.
func inputsOf(spec *v1alpha1.RateLimitPolicySpec, reads map[expressionText][]input) []input {
	f := &inputFinder{seen: map[input]bool{}, reads: reads}
	for i := range spec.Exempt {
		f.match(&spec.Exempt[i])
	}
	for i := range spec.Limits {
		f.limit(&spec.Limits[i])
	}
	return f.inputs
}

type inputFinder struct {
	at     input
	inputs []input
	seen   map[input]bool
	reads  map[expressionText][]input
}

func (f *inputFinder) add(variable, header string) {
	if f.at.variable, f.at.header = variable, header; !f.seen[f.at] {
		f.inputs, f.seen[f.at] = append(f.inputs, f.at), true
	}
}

func (f *inputFinder) variable(name string, isRead bool) {
	if isRead {
		f.add(name, "")
	}
}

// header leaves out a name that no request can have.
func (f *inputFinder) header(variable, name string) {
	if name = strings.ToLower(name); name == "host" && variable == "request.headers" {
		f.add("request.host", "")
	} else if IsHeaderName(name) {
		f.add(variable, name)
	}
}

// IsHeaderName reports whether a request can have a header, or a pseudo-header such as :scheme, of this name.
func IsHeaderName(name string) bool {
	return httpguts.ValidHeaderFieldName(strings.TrimPrefix(name, ":"))
}

func (f *inputFinder) limit(spec *v1alpha1.Limit) {
	f.at.limit = spec.Name
	f.match(spec.When)
	for i := range spec.Overrides {
		override := &spec.Overrides[i]
		if f.match(override.When); override.By != nil {
			f.counting(&override.Algorithm, override.By)
		} else {
			f.counting(&override.Algorithm, spec.By)
		}
	}
	f.counting(&spec.Algorithm, spec.By)
	f.at.use = "takes its cost from"
	f.expression(spec.CostExpression, onRequests)
	f.at.use = "takes its final cost from"
	f.expression(spec.FinalCostExpression, onResponses)
}

func (f *inputFinder) counting(algorithm *v1alpha1.Algorithm, by []v1alpha1.Key) {
	if algorithm.Unlimited != nil {
		return
	}
	f.at.use = "keys on"
	for _, key := range by {
		f.header("request.headers", key.Header)
		f.variable("request.query", key.Query != "")
		f.variable("request.cookies", key.Cookie != "")
		f.variable("request.path", key.PathSegment != nil)
		f.variable("client.ip", key.ClientIP != nil)
		f.variable("client.principal", key.Principal != nil)
		f.variable("jwt", key.JWTClaim != "")
		f.expression(key.CEL, onRequests)
	}
	f.at.use = "holds a permit for"
	f.variable("duration", algorithm.Concurrency != nil)
}

func (f *inputFinder) match(spec *v1alpha1.Match) {
	if spec == nil {
		return
	}
	f.at.use = "matches on"
	f.variable("request.method", spec.Methods != nil)
	f.variable("request.host", spec.Hosts != nil)
	f.variable("request.path", spec.Paths != nil || spec.PathPrefixes != nil || spec.PathRegex != "")
	f.variable("client.ip", spec.ClientIPs != nil)
	f.variable("client.principal", spec.Principals != nil)
	f.variable("jwt", spec.Claims != nil)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(spec.Headers)), spec.HasHeaders, spec.MissingHeaders) {
		f.header("request.headers", name)
	}
	f.expression(spec.CEL, onRequests)
}

func (f *inputFinder) expression(source string, l *language) {
	for _, in := range f.reads[expressionText{source, l}] {
		f.add(in.variable, in.header)
	}
}

// readsOf returns the inputs of a checked expression that has no meters yet.
func readsOf(checked *ast.AST, l *language) []input {
	f := &inputFinder{seen: map[input]bool{}}
	// Checking has made one identifier of a name with dots.
	for _, identifier := range ast.MatchDescendants(ast.NavigateAST(checked), ast.KindMatcher(ast.IdentKind)) {
		variable := strings.TrimPrefix(identifier.AsIdent(), ".")
		if !slices.Contains(headerMaps, variable) {
			f.variable(variable, slices.Contains(l.names, variable))
		} else if name, ok := constantKey(identifier); ok {
			f.header(variable, name)
		} else {
			f.add(variable, computedName)
		}
	}
	return f.inputs
}

// constantKey returns the name if the map is used as in m.name, m["name"] or "name" in m.
func constantKey(m ast.NavigableExpr) (string, bool) {
	use, ok := m.Parent()
	if !ok {
		return "", false
	}
	if use.Kind() == ast.SelectKind {
		return use.AsSelect().FieldName(), true
	}
	var key types.String
	switch call := use.AsCall(); call.FunctionName() {
	case operators.Index:
		key, ok = call.Args()[1].AsLiteral().(types.String)
	case operators.In:
		key, ok = call.Args()[0].AsLiteral().(types.String)
	default:
		ok = false
	}
	return string(key), ok
}
