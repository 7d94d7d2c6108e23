// Package policy compiles RateLimitPolicy objects, turns a request into claims on
// limiters, and turns their answer into a decision. It knows neither Envoy nor
// the API server.
package policy

import (
	"go4.org/netipx"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/limiters"
)

// Policy is a compiled RateLimitPolicy. It is immutable, apart from its counts.
type Policy struct {
	name           string // namespace/name
	namespace      string
	global         bool
	shadow         bool
	exempt         []*match
	trustedProxies *netipx.IPSet // nil: the server's
	onStoreFailure limiters.FailureMode
	balanceHeaders bool
	limits         []*limit
	counts         *Counts // of the exemptions
}

// Name returns "namespace/name".
func (p *Policy) Name() string { return p.name }

// Compile validates a policy and applies its defaults. It returns every fault
// that it finds, and a policy only if there is none.
func Compile(obj *v1alpha1.RateLimitPolicy, rootNamespace string) (*Policy, field.ErrorList) {
	c := &compiler{}
	c.objectName(field.NewPath("metadata", "name"), obj.Name, apivalidation.NameIsDNSSubdomain)
	c.objectName(field.NewPath("metadata", "namespace"), obj.Namespace, apivalidation.ValidateNamespaceName)

	spec, at := &obj.Spec, field.NewPath("spec")
	p := &Policy{
		name:      obj.Namespace + "/" + obj.Name,
		namespace: obj.Namespace,
		global:    spec.Global,
		shadow:    c.isShadow(at.Child("mode"), spec.Mode),
		counts:    &Counts{},
	}
	p.onStoreFailure = c.failureMode(at.Child("onStoreFailure"), spec.OnStoreFailure)
	if spec.Global && obj.Namespace != rootNamespace {
		c.forbid(at.Child("global"), "only a policy in the root namespace, %q, may be global", rootNamespace)
	}
	if c.fits(at.Child("exempt"), len(spec.Exempt), v1alpha1.MaxExemptions) {
		for i := range spec.Exempt {
			p.exempt = append(p.exempt, c.match(at.Child("exempt").Index(i), &spec.Exempt[i], forExemption))
		}
	}
	if spec.TrustedProxies != nil {
		p.trustedProxies = c.addresses(at.Child("trustedProxies"), spec.TrustedProxies)
	}
	response := c.response(at.Child("response"), spec.Response)
	p.balanceHeaders = response.balanceHeaders
	p.limits = c.limits(at.Child("limits"), spec.Limits, p, response)
	if len(c.faults) > 0 {
		return nil, c.faults
	}
	return p, nil
}
