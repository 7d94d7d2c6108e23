package policy

import (
	"reflect"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// variable is something that an expression can read. It is worked out only if one does.
type variable struct {
	kind *cel.Type
	read func(c *Check) any
}

var textMap = cel.MapType(cel.StringType, cel.StringType)

var requestVariables = map[string]variable{
	"request.method":   {cel.StringType, func(c *Check) any { return types.String(c.cleanMethod()) }},
	"request.host":     {cel.StringType, func(c *Check) any { return types.String(c.cleanHost()) }},
	"request.path":     {cel.StringType, readPath},
	"request.headers":  {textMap, func(c *Check) any { return repeatable{c, fromHeaders} }},
	"request.query":    {textMap, func(c *Check) any { return repeatable{c, fromQuery} }},
	"request.cookies":  {textMap, func(c *Check) any { return repeatable{c, fromCookies} }},
	"client.ip":        {cel.StringType, readClientIP},
	"client.principal": {cel.StringType, func(c *Check) any { return types.String(c.Principal) }},
	"context":          {textMap, readContext},
	"metadata":         {cel.MapType(cel.StringType, cel.DynType), readMetadata},
	"jwt":              {cel.MapType(cel.StringType, cel.DynType), readJWT},
}

// activation is a check as CEL sees it.
type activation Check

func (a *activation) ResolveName(name string) (any, bool) {
	if name == checkVariable {
		return (*Check)(a), true
	}
	variables := requestVariables
	if a.response != nil {
		variables = responseVariables
	}
	v, ok := variables[name]
	if !ok {
		return nil, false
	}
	return v.read((*Check)(a)), true
}

func (a *activation) Parent() interpreter.Activation { return nil }

func readPath(c *Check) any {
	path := c.cleanPath()
	if path.climbed && c.purpose == forExemption {
		return types.NewErr("a path with .. earns no exemption")
	}
	return types.String(path.text)
}

func readClientIP(c *Check) any {
	switch client := c.findClient(); {
	case client.isProxy && c.purpose != forLimit:
		return types.NewErr("X-Forwarded-For holds no address")
	case client.ip.IsValid():
		return types.String(client.ip.String())
	}
	return types.String("")
}

func readContext(c *Check) any {
	c.spend(len(c.Context) * nodeSteps)
	context := make(map[string]string, len(c.Context))
	for _, extension := range c.Context {
		context[extension.Name] = extension.Value
	}
	return context
}

func readMetadata(c *Check) any {
	metadata, err := c.decodedMetadata()
	if err != nil {
		return types.WrapErr(err)
	}
	return metadata
}

func (c *Check) decodedMetadata() (_ map[string]any, err error) {
	if c.metadata == nil && c.Metadata != nil {
		c.metadata, err = c.Metadata()
	}
	return c.metadata, err
}

func readJWT(c *Check) any {
	caller := c.findCaller()
	if caller.unclear {
		return types.NewErr("the token cannot be told")
	}
	return caller.claims.Map()
}

// repeatable is a source as a CEL map, in the check's present reading. An absent name reads as "".
type repeatable struct {
	check  *Check
	source source
}

var _ traits.Mapper = repeatable{}

func (r repeatable) name(key ref.Val) (string, bool) {
	name, ok := key.(types.String)
	if r.source == fromHeaders || r.source == fromTrailers {
		return strings.ToLower(string(name)), ok
	}
	return string(name), ok
}

func (r repeatable) Find(key ref.Val) (ref.Val, bool) {
	name, ok := r.name(key)
	if !ok {
		return types.MaybeNoSuchOverloadErr(key), false
	}
	return types.String(r.check.read(r.source, name)), true
}

func (r repeatable) Get(key ref.Val) ref.Val {
	value, _ := r.Find(key)
	return value
}

func (r repeatable) Contains(key ref.Val) ref.Val {
	name, ok := r.name(key)
	return types.Bool(ok && len(r.check.valuesFrom(r.source, name)) > 0)
}

// names returns those that are present, in order, so that a key made from them is always the same.
func (r repeatable) names() []string {
	fields := r.check.fields(r.source)
	if !r.check.spend(len(fields) * nodeSteps) {
		return nil
	}
	names := make([]string, len(fields))
	for i := range fields {
		names[i] = fields[i].Name
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r repeatable) Iterator() traits.Iterator {
	return types.NewStringList(types.DefaultTypeAdapter, r.names()).Iterator()
}

func (r repeatable) Size() ref.Val { return types.Int(len(r.names())) }

func (r repeatable) Equal(other ref.Val) ref.Val {
	if m, ok := other.(traits.Mapper); ok {
		if _, lazy := m.(repeatable); !lazy {
			return m.Equal(r)
		}
	}
	return types.MaybeNoSuchOverloadErr(other)
}

func (r repeatable) ConvertToType(to ref.Type) ref.Val {
	switch to {
	case types.MapType:
		return r
	case types.TypeType:
		return types.MapType
	}
	return types.NewErr("cannot convert a map to %v", to)
}

func (r repeatable) ConvertToNative(to reflect.Type) (any, error) {
	return nil, types.NewErr("cannot convert to %v", to).(*types.Err)
}

func (r repeatable) Type() ref.Type { return types.MapType }

func (r repeatable) Value() any { return r }
