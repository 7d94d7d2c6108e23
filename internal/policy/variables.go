package policy

import (
	"maps"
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

var variables = map[string]variable{
	"request.method":   {cel.StringType, func(c *Check) any { return types.String(c.Method) }},
	"request.host":     {cel.StringType, func(c *Check) any { return types.String(c.cleanHost()) }},
	"request.path":     {cel.StringType, readPath},
	"request.headers":  {textMap, func(c *Check) any { return repeatable{c, &headerSource} }},
	"request.query":    {textMap, func(c *Check) any { return repeatable{c, &querySource} }},
	"request.cookies":  {textMap, func(c *Check) any { return repeatable{c, &cookieSource} }},
	"client.ip":        {cel.StringType, readClientIP},
	"client.principal": {cel.StringType, func(c *Check) any { return types.String(c.Principal) }},
	"context":          {textMap, readContext},
	"metadata":         {cel.MapType(cel.StringType, cel.DynType), readMetadata},
}

func variableNames() []string { return slices.Sorted(maps.Keys(variables)) }

// activation is a check as CEL sees it.
type activation Check

func (a *activation) ResolveName(name string) (any, bool) {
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
	context := make(map[string]string, len(c.Context))
	for _, extension := range c.Context {
		context[extension.Name] = extension.Value
	}
	return context
}

func readMetadata(c *Check) any {
	if c.metadata == nil && c.Metadata != nil {
		var err error
		if c.metadata, err = c.Metadata(); err != nil {
			return types.WrapErr(err)
		}
	}
	return c.metadata
}

// source is a part of a request in which a name may be repeated.
type source struct {
	values func(c *Check, name string) []string
	each   func(c *Check, visit func(name, value string))
}

var (
	querySource  = source{(*Check).queryValues, (*Check).eachParameter}
	cookieSource = source{(*Check).cookieValues, (*Check).eachCookie}
	headerSource = source{
		values: func(c *Check, name string) []string { return c.headerValues(strings.ToLower(name), nil) },
		each: func(c *Check, visit func(name, value string)) {
			for _, header := range c.Headers {
				visit(header.Name, header.Value)
			}
		},
	}
)

// repeatable is a source as a CEL map. An absent name reads as "". One that has
// different values is an error, as there is no telling which the backend will use.
type repeatable struct {
	check  *Check
	source *source
}

var _ traits.Mapper = repeatable{}

func (r repeatable) Find(key ref.Val) (ref.Val, bool) {
	name, ok := key.(types.String)
	if !ok {
		return types.MaybeNoSuchOverloadErr(key), false
	}
	value, ok := only(r.source.values(r.check, string(name)))
	if !ok {
		return types.NewErr("sent with different values"), false
	}
	return types.String(value), true
}

func (r repeatable) Get(key ref.Val) ref.Val {
	value, _ := r.Find(key)
	return value
}

func (r repeatable) Contains(key ref.Val) ref.Val {
	name, ok := key.(types.String)
	return types.Bool(ok && len(r.source.values(r.check, string(name))) > 0)
}

// names returns a map with the names that are present. It leaves their values to Find.
func (r repeatable) names() traits.Mapper {
	names := map[string]string{}
	r.source.each(r.check, func(name, _ string) { names[name] = "" })
	return types.NewStringStringMap(types.DefaultTypeAdapter, names)
}

func (r repeatable) Iterator() traits.Iterator { return r.names().Iterator() }

func (r repeatable) Size() ref.Val { return r.names().Size() }

func (r repeatable) Equal(other ref.Val) ref.Val {
	if m, ok := other.(traits.Mapper); ok {
		if _, lazy := m.(repeatable); !lazy {
			return m.Equal(r)
		}
	}
	return types.MaybeNoSuchOverloadErr(other)
}

func (r repeatable) ConvertToType(to ref.Type) ref.Val {
	if to == types.MapType {
		return r
	}
	return r.names().ConvertToType(to)
}

func (r repeatable) ConvertToNative(to reflect.Type) (any, error) {
	return nil, types.NewErr("cannot convert to %v", to).(*types.Err)
}

func (r repeatable) Type() ref.Type { return types.MapType }

func (r repeatable) Value() any { return r }
