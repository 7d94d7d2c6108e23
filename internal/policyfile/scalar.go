package policyfile

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"

	"go.yaml.in/yaml/v3"

	"headgate.dev/headgate/api/v1alpha1"
)

var (
	durationType = reflect.TypeFor[v1alpha1.Duration]()
	leadingZero  = regexp.MustCompile(`^[-+]?0\d`)
)

// decodeScalar is as strict about types as the API server, so that a file which passes here
// also applies to a cluster.
func decodeScalar(node *yaml.Node, out reflect.Value) error {
	switch out.Kind() {
	case reflect.String:
		return decodeString(node, out)
	case reflect.Int32, reflect.Int64:
		return decodeInt(node, out)
	case reflect.Bool:
		if isQuoted(node) || node.Decode(out.Addr().Interface()) != nil {
			return mismatch("true or false", node)
		}
		return nil
	case reflect.Slice:
		if out.Type().Elem().Kind() == reflect.String && isPlainValue(node) {
			return fmt.Errorf("must be a list; did you mean [%.60q]?", node.Value)
		}
		return mismatch("a list", node)
	}
	if isNull(node) {
		return errors.New("has no value; write {} for a mapping with no fields")
	}
	return mismatch("a mapping", node)
}

func decodeString(node *yaml.Node, out reflect.Value) error {
	if !isPlainValue(node) {
		return mismatch("a string", node)
	}
	// A bare number is never a duration, and Compile has the better advice for it.
	if tag := node.ShortTag(); tag != "!!str" && tag != "!!timestamp" && out.Type() != durationType {
		return fmt.Errorf("must be a string; put it in quotes: %.60q", node.Value)
	}
	out.SetString(node.Value)
	return nil
}

func decodeInt(node *yaml.Node, out reflect.Value) error {
	var approximate float64
	if !isPlainValue(node) || node.Decode(&approximate) != nil || approximate != math.Trunc(approximate) {
		return mismatch("a whole number", node)
	}
	if leadingZero.MatchString(node.Value) {
		return errors.New("must not start with 0, which YAML reads as octal")
	}
	if math.Abs(approximate) >= math.MaxInt64 || node.Decode(out.Addr().Interface()) != nil {
		return fmt.Errorf("%.60s is out of range", node.Value)
	}
	return nil
}

func mismatch(want string, node *yaml.Node) error {
	var got string
	switch {
	case node.Kind == yaml.MappingNode:
		got = "a mapping"
	case node.Kind == yaml.SequenceNode:
		got = "a list"
	case isNull(node):
		got = "empty"
	case isQuoted(node):
		got = fmt.Sprintf("the quoted string %.60q", node.Value)
	default:
		got = fmt.Sprintf("%.60q", node.Value)
	}
	return fmt.Errorf("must be %s, not %s", want, got)
}

func isPlainValue(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && !isNull(node) }

func isQuoted(node *yaml.Node) bool {
	return node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
}
