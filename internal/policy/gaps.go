package policy

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"

	"headgate.dev/headgate/limiters"
)

// Supply is what a source of requests, such as a log, can tell of them.
type Supply struct {
	// Variables has the names of CEL's variables that are not maps of headers, and "duration".
	Variables map[string]bool
	// Headers has, for each of CEL's maps of headers, the names in it.
	Headers map[string]map[string]bool
}

// Gap is something that a policy reads and a [Supply] lacks.
type Gap struct {
	// Limit is empty for an exemption.
	Limit string
	// Use is a verb, such as "keys on", and Input its object.
	Use, Input string
}

// inputs names the variables in words.
var inputs = map[string]string{
	"request.method": "the method", "request.host": "the host", "request.path": "the path", "request.query": "the query",
	"request.cookies": "cookies", "client.ip": "the client's address", "client.principal": "the mTLS principal",
	"context": "the route's context", "metadata": "Envoy's metadata", "jwt": "a token's claims",
	"response.code": "the status", "duration": "the request's duration",
	"request.headers": "the header", "response.headers": "the response header", "response.trailers": "the trailer",
}

// variableOf has the variable behind each kind of key and field of a match.
var variableOf = map[string]string{
	"query": "request.query", "cookie": "request.cookies", "pathSegment": "request.path", "clientIP": "client.ip",
	"principal": "client.principal", "jwtClaim": "jwt", "methods": "request.method", "hosts": "request.host",
	"paths": "request.path", "pathPrefixes": "request.path", "pathRegex": "request.path", "clientIPs": "client.ip",
	"principals": "client.principal", "claims": "jwt",
}

// Gaps returns what the policy reads and the supply lacks. It may miss what only one branch of a CEL conditional reads.
func (p *Policy) Gaps(supply Supply) []Gap {
	f := &gapFinder{supply: supply}
	for _, exemption := range p.exempt {
		f.match(exemption)
	}
	for _, l := range p.limits {
		f.at.Limit = l.name
		f.match(l.when)
		for i := range l.tiers {
			f.tier(&l.tiers[i])
		}
		f.at.Use = "takes its cost from"
		f.expression(l.costExpression)
		f.at.Use = "takes its final cost from"
		f.expression(l.finalCost)
	}
	return f.gaps
}

type gapFinder struct {
	supply Supply
	at     Gap
	gaps   []Gap
}

func (f *gapFinder) lacks(input string) {
	if f.at.Input = input; !slices.Contains(f.gaps, f.at) {
		f.gaps = append(f.gaps, f.at)
	}
}

func (f *gapFinder) variable(name string) {
	if !f.supply.Variables[name] {
		f.lacks(inputs[name])
	}
}

func (f *gapFinder) header(variable, name string) {
	if name == "host" && variable == "request.headers" {
		f.variable("request.host")
	} else if !f.supply.Headers[variable][name] {
		f.lacks(inputs[variable] + " " + name)
	}
}

func (f *gapFinder) tier(t *tier) {
	if f.match(t.when); t.rule == nil {
		return
	}
	f.at.Use = "keys on"
	for _, k := range t.by {
		switch kind, detail, _ := strings.Cut(k.identity, ":"); kind {
		case "header":
			f.header("request.headers", detail)
		case "cel":
			f.expression((&compiler{hasJWT: true}).expression(nil, detail, keyResult))
		default:
			f.variable(variableOf[kind])
		}
	}
	if t.rule.Shape().Kind == limiters.KindConcurrency {
		f.at.Use = "holds a permit for"
		f.variable("duration")
	}
}

func (f *gapFinder) match(m *match) {
	if m == nil {
		return
	}
	f.at.Use = "matches on"
	for i, field := range m.fields {
		if name, ok := variableOf[field]; ok {
			f.variable(name)
		} else if !f.findsHeader(m.conditions[i]) {
			f.lacks("a header named in `" + field + "`")
		}
	}
	f.expression(m.expression)
}

// findsHeader tries a condition on a request with every header of the supply, as a condition keeps no names.
func (f *gapFinder) findsHeader(holds condition) bool {
	c := &Check{}
	for name := range f.supply.Headers["request.headers"] {
		c.Headers = append(c.Headers, Field{name, name})
	}
	holds(c)
	return len(c.values) > 0
}

// expression watches what two evaluations read. Unknown values lead down both sides of && and ||,
// and those of a plain request into a conditional.
func (f *gapFinder) expression(e *expression) {
	if e == nil {
		return
	}
	plain := &Check{Request: Request{Method: "GET", Path: "/"}, caller: caller{known: true}, response: &Response{Code: 200}}
	for _, unknown := range []bool{true, false} {
		_, _, _ = e.program.Eval(watcher{f, plain, unknown})
	}
}

// watcher is an activation that tells a finder what is read.
type watcher struct {
	finder  *gapFinder
	plain   *Check
	unknown bool
}

func (w watcher) Parent() interpreter.Activation { return nil }

func (w watcher) ResolveName(name string) (any, bool) {
	v, ok := requestVariables[name]
	if !ok {
		if v, ok = responseVariables[name]; !ok {
			return nil, false
		}
	}
	value := v.read(w.plain)
	if fields, ok := value.(repeatable); ok && (fields.source == fromHeaders || fields.source == fromTrailers) {
		return watchedHeaders{fields, w, name}, true
	}
	if w.finder.variable(name); w.unknown {
		return types.NewUnknown(0, nil), true
	}
	return value, true
}

type watchedHeaders struct {
	repeatable
	watcher  watcher
	variable string
}

func (h watchedHeaders) Find(key ref.Val) (ref.Val, bool) {
	return h.watch(key, types.String("")), true
}

func (h watchedHeaders) Get(key ref.Val) ref.Val { return h.watch(key, types.String("")) }

func (h watchedHeaders) Contains(key ref.Val) ref.Val { return h.watch(key, types.False) }

func (h watchedHeaders) watch(key, absent ref.Val) ref.Val {
	if name, ok := h.name(key); ok {
		h.watcher.finder.header(h.variable, name)
	}
	if h.watcher.unknown {
		return types.NewUnknown(0, nil)
	}
	return absent
}
