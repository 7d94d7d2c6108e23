package policyfile

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headgate.dev/headgate/api/v1alpha1"
)

var (
	statusType   = reflect.TypeFor[v1alpha1.RateLimitPolicyStatus]()
	metadataType = reflect.TypeFor[metav1.ObjectMeta]()
)

// decoder fills a policy from parsed YAML by its json tags. Unlike a library's decoder it goes on
// after a fault and remembers each field's line, so that one run can report everything, in place.
type decoder struct {
	places []place
	faults []Fault
	// unread holds the paths whose values could not be used, and incomplete their parents.
	// What Compile then misses there would be an echo of a fault already reported.
	unread, incomplete map[string]bool
}

type place struct {
	path *field.Path
	line int
}

func decodePolicy(node *yaml.Node) (*v1alpha1.RateLimitPolicy, *decoder) {
	d := &decoder{unread: map[string]bool{}, incomplete: map[string]bool{}}
	var object v1alpha1.RateLimitPolicy
	d.decodeStruct(node, reflect.ValueOf(&object).Elem(), nil)
	return &object, d
}

func (d *decoder) fault(at place, cause string) {
	if !d.gaveUp() {
		d.faults = append(d.faults, Fault{Line: at.line, Field: at.path.String(), Cause: cause})
	}
}

func (d *decoder) gaveUp() bool { return len(d.faults) == maxFaults }

// reject reports a value that is left out of the policy.
func (d *decoder) reject(at place, cause string) {
	if d.fault(at, cause); !d.gaveUp() {
		d.unread[at.path.String()] = true
		d.incomplete[parentPath(at.path.String())] = true
	}
}

func (d *decoder) decode(node *yaml.Node, out reflect.Value, at place) {
	if d.gaveUp() {
		return
	}
	d.places = append(d.places, at)
	if out.Kind() == reflect.Pointer {
		out.Set(reflect.New(out.Type().Elem()))
		out = out.Elem()
	}
	switch kind := out.Kind(); {
	case kind == reflect.Struct && node.Kind == yaml.MappingNode:
		d.decodeStruct(node, out, at.path)
	case kind == reflect.Map && node.Kind == yaml.MappingNode:
		d.decodeMap(node, out, at.path)
	case kind == reflect.Slice && node.Kind == yaml.SequenceNode:
		d.decodeList(node, out, at.path)
	default:
		if err := decodeScalar(node, out); err != nil {
			d.reject(at, err.Error())
		}
	}
}

func (d *decoder) decodeList(node *yaml.Node, out reflect.Value, path *field.Path) {
	out.Set(reflect.MakeSlice(out.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		d.decode(dealias(item), out.Index(i), place{path.Index(i), item.Line})
	}
}

func (d *decoder) decodeMap(node *yaml.Node, out reflect.Value, path *field.Path) {
	out.Set(reflect.MakeMap(out.Type()))
	for _, e := range d.usableEntries(node, path.Key) {
		value := reflect.New(out.Type().Elem()).Elem()
		d.decode(e.value, value, place{path.Key(e.key), e.line})
		out.SetMapIndex(reflect.ValueOf(e.key), value)
	}
}

func (d *decoder) decodeStruct(node *yaml.Node, out reflect.Value, path *field.Path) {
	fields := fieldsOf(out)
	child := func(name string) *field.Path { return path.Child(name) }
	var unknown []entry
	for _, e := range d.usableEntries(node, child) {
		if target, ok := fields[e.key]; ok {
			d.decodeField(e.value, target, place{child(e.key), e.line})
			delete(fields, e.key)
		} else {
			unknown = append(unknown, e)
		}
	}
	for _, e := range unknown[:min(len(unknown), maxFaults-len(d.faults))] {
		at := place{child(e.key), e.line}
		meant, ok := nearest(e.key, slices.Sorted(maps.Keys(fields)))
		if !ok {
			d.reject(at, "unknown field; "+listFields(out))
			continue
		}
		// Reading it as the field that was meant finds the faults inside it, too.
		d.fault(at, fmt.Sprintf("unknown field; did you mean %q?", meant))
		d.decodeField(e.value, fields[meant], place{child(meant), e.line})
		delete(fields, meant)
	}
}

func (d *decoder) decodeField(node *yaml.Node, out reflect.Value, at place) {
	switch {
	case !out.IsValid():
	case isNull(node) && !needsBraces(out): // As in Kubernetes, null leaves a field out.
		d.places = append(d.places, at)
	case out.Kind() == reflect.String && node.ShortTag() == "!!str" && node.Value == "" && inSpec(at.path):
		// Compile could not tell this from a field that was left out.
		d.reject(at, "must not be empty")
	default:
		d.decode(node, out, at)
	}
}

// usableEntries reports those that it leaves out.
func (d *decoder) usableEntries(mapping *yaml.Node, pathOf func(string) *field.Path) []entry {
	return slices.DeleteFunc(entries(mapping), func(e entry) bool {
		switch {
		case len(e.key) > maxKeyLength:
			d.reject(place{pathOf(fmt.Sprintf("%.60s", e.key)), e.line}, fmt.Sprintf("the name is longer than %d bytes", maxKeyLength))
		case e.repeat && e.key == "apiVersion":
			d.fault(place{pathOf(e.key), e.line}, `duplicate field; is a "---" missing between two objects?`)
		case e.repeat:
			d.fault(place{pathOf(e.key), e.line}, "duplicate field; give it only once")
		default:
			return false
		}
		return true
	})
}

// fieldsOf maps the json names of a struct's fields to their values. The value is invalid for
// status and for metadata other than name and namespace, which are allowed but mean nothing here.
func fieldsOf(object reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for f, value := range object.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case name == "":
			maps.Copy(fields, fieldsOf(value))
		case f.Type == statusType, object.Type() == metadataType && name != "name" && name != "namespace":
			fields[name] = reflect.Value{}
		default:
			fields[name] = value
		}
	}
	return fields
}

func listFields(object reflect.Value) string {
	names := slices.Sorted(maps.Keys(fieldsOf(object)))
	if len(names) == 0 {
		return "this takes none, so write {}"
	}
	return "the fields here are " + strings.Join(names, ", ")
}

// needsBraces reports whether a field says something just by being there, which null would undo.
func needsBraces(out reflect.Value) bool {
	switch out.Interface().(type) {
	case *v1alpha1.Unlimited, *v1alpha1.ClientIPKey, *v1alpha1.PrincipalKey:
		return true
	}
	return false
}

func inSpec(path *field.Path) bool { return path.Root().String() == "spec" }

// locate gives errors their lines, and leaves out those that echo a fault of decoding.
func (d *decoder) locate(errs field.ErrorList, objectLine int) []Fault {
	if len(errs) == 0 {
		return nil
	}
	errs = slices.DeleteFunc(errs, d.echoes)
	errs = errs[:min(len(errs), maxFaults)]
	lines := map[string]int{"": objectLine}
	for _, err := range errs {
		for path := err.Field; path != ""; path = parentPath(path) {
			lines[path] = 0
		}
	}
	for _, at := range d.places {
		path := at.path.String()
		if _, wanted := lines[path]; wanted {
			lines[path] = at.line
		}
	}
	var faults []Fault
	for _, err := range errs {
		path := err.Field
		for path != "" && lines[path] == 0 {
			path = parentPath(path)
		}
		faults = append(faults, Fault{Line: lines[path], Field: err.Field, Cause: err.ErrorBody()})
	}
	return faults
}

func (d *decoder) echoes(err *field.Error) bool {
	for path := err.Field; path != ""; path = parentPath(path) {
		if d.unread[path] {
			return true
		}
	}
	return err.Type == field.ErrorTypeRequired && d.incomplete[err.Field]
}

func parentPath(path string) string {
	return path[:max(strings.LastIndexAny(path, ".["), 0)]
}
