package policyfile

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"headgate.dev/headgate/api/v1alpha1"
)

func isList(fields []entry) bool {
	return slices.ContainsFunc(fields, func(e entry) bool {
		return e.key == "kind" && (fold(e.value.Value) == "list" || resembles(e.value.Value, v1alpha1.Kind+"List"))
	})
}

// policyFields give away a policy, or a list of them, that has lost its kind.
var policyFields = []string{"kind", "metadata", "spec", "limits", "items"}

// meantAsPolicy errs towards yes, as a policy that is skipped limits nothing.
// It looks at repeated fields too, which are what two objects with no "---" between them have.
func meantAsPolicy(fields []entry) bool {
	var hasKind, hasOurKind, hasPolicyField bool
	for _, e := range fields {
		switch value := e.value.Value; e.key {
		case "kind":
			hasKind = value != ""
			hasOurKind = hasOurKind || resembles(value, v1alpha1.Kind, "RateLimitPolicies") || fold(value) == "hgp"
		case "apiVersion":
			// Alone, it is the beginning of a file that is being written. Other programs' settings have one too.
			if group := groupOf(value); len(fields) == 1 || resembles(group, v1alpha1.GroupVersion.Group) || strings.Contains(group, "headgate") {
				return true
			}
		}
		hasPolicyField = hasPolicyField || slices.Contains(policyFields, fold(e.key))
	}
	return hasOurKind && !isNamesake(fields) || hasPolicyField && !hasKind
}

// isNamesake recognises another project's RateLimitPolicy, such as Kuadrant's, by both its group and its spec.
func isNamesake(fields []entry) bool {
	spec := valueOf(fields, "spec")
	return strings.Contains(groupOf(valueOf(fields, "apiVersion").Value), ".") &&
		spec.Kind == yaml.MappingNode && valueOf(entries(spec), "limits").Kind != yaml.SequenceNode
}

func groupOf(apiVersion string) string {
	group, _, _ := strings.Cut(apiVersion, "/")
	return group
}

// kindOf names the kind of an object that is skipped.
func kindOf(fields []entry) string {
	kind, apiVersion := valueOf(fields, "kind").Value, valueOf(fields, "apiVersion").Value
	switch {
	case kind == "":
		return "(no kind)"
	case apiVersion == "":
		return fmt.Sprintf("%.60s", kind)
	}
	return fmt.Sprintf("%.60s (%.60s)", kind, apiVersion)
}
