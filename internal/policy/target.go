package policy

import (
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headgate.dev/headgate/api/v1alpha1"
)

// Target is a Gateway API object or, with a Section, one of its listeners or rules.
type Target struct{ Kind, Namespace, Name, Section string }

func (c *compiler) targets(at *field.Path, refs []v1alpha1.TargetRef, namespace string) (targets []Target) {
	if !c.fits(at, len(refs), v1alpha1.MaxTargets) {
		return nil
	}
	for i, ref := range refs {
		at := at.Index(i)
		oneOf(c, at.Child("group"), ref.Group, v1alpha1.GatewayGroup)
		if ref.Kind == "" {
			c.add(field.Required(at.Child("kind"), "give Gateway, HTTPRoute or GRPCRoute"))
		}
		oneOf(c, at.Child("kind"), ref.Kind, v1alpha1.KindGateway, v1alpha1.KindHTTPRoute, v1alpha1.KindGRPCRoute)
		c.objectName(at.Child("name"), ref.Name, apivalidation.NameIsDNSSubdomain)
		if ref.SectionName != "" {
			c.objectName(at.Child("sectionName"), ref.SectionName, apivalidation.NameIsDNSSubdomain)
		}
		if t := (Target{ref.Kind, namespace, ref.Name, ref.SectionName}); !slices.Contains(targets, t) {
			targets = append(targets, t)
		}
	}
	return targets
}

// gateway reads the context extension that says which Gateway a request came through, as namespace/name[/listener].
func (r *Request) gateway() Target {
	t := Target{Kind: v1alpha1.KindGateway}
	t.Namespace, t.Name, _ = strings.Cut(lookUp(r.Context, "gateway"), "/")
	t.Name, t.Section, _ = strings.Cut(t.Name, "/")
	return t
}

// selectTargeting adds the policies that target all of t, and then those that target its section.
func (c *Check) selectTargeting(s *set, t Target) {
	if t.Name == "" {
		return
	}
	c.policies = append(c.policies, s.byTarget[Target{t.Kind, t.Namespace, t.Name, ""}]...)
	if t.Section != "" {
		c.policies = append(c.policies, s.byTarget[t]...)
	}
}
