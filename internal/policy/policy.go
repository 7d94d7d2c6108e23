// Package policy compiles RateLimitPolicy objects, turns a request into claims on
// limiters, and turns their answer into a decision. It knows neither Envoy nor
// the API server.
package policy

import (
	"slices"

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
	targets        []Target
	issuer         *issuer // nil: no claims
	exemptions     *index
	trustedProxies *netipx.IPSet // nil: the server's
	onStoreFailure limiters.FailureMode
	balanceHeaders bool
	limits         []*limit
	inputs         []input
	headers        []string    // of a request, that the inputs come from
	counts         *Counts     // of the exemptions
	watch          *proxyWatch // nil: no key is the client's address
}

// Name returns "namespace/name".
func (p *Policy) Name() string { return p.name }

// HasQuota reports whether any of the policy's limits or overrides is a quota.
func (p *Policy) HasQuota() bool {
	return slices.ContainsFunc(p.limits, func(l *limit) bool {
		return slices.ContainsFunc(l.tiers, func(t tier) bool { return t.rule != nil && t.rule.Shape().Kind == limiters.KindQuota })
	})
}

// Scope is what decides, beyond a policy itself, whether it is valid.
type Scope struct {
	// RootNamespace is the one namespace whose policies may be global.
	RootNamespace string
	// InCluster says that the policy's author is not the operator, and so may name only JWKSHosts, as host or host:port.
	InCluster bool
	JWKSHosts []string
}

// Compile is [Scope.Compile] for a policy that the operator wrote, as in a file.
func Compile(obj *v1alpha1.RateLimitPolicy, rootNamespace string) (*Policy, field.ErrorList) {
	return Scope{RootNamespace: rootNamespace}.Compile(obj)
}

// Compile validates a policy and applies its defaults. It returns every fault
// that it finds, and a policy only if there is none.
func (scope Scope) Compile(obj *v1alpha1.RateLimitPolicy) (*Policy, field.ErrorList) {
	c := &compiler{scope: scope, reads: map[expressionText][]input{}}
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
	if spec.Global && obj.Namespace != scope.RootNamespace {
		c.forbid(at.Child("global"), "only a policy in the root namespace, %q, may be global", scope.RootNamespace)
	}
	p.targets = c.targets(at.Child("targetRefs"), spec.TargetRefs, obj.Namespace)
	p.issuer = c.jwt(at.Child("jwt"), spec.JWT)
	var exempt []*match
	if c.fits(at.Child("exempt"), len(spec.Exempt), v1alpha1.MaxExemptions) {
		for i := range spec.Exempt {
			exempt = append(exempt, c.match(at.Child("exempt").Index(i), &spec.Exempt[i], forExemption))
		}
	}
	p.exemptions = newIndex(exempt)
	if spec.TrustedProxies != nil {
		p.trustedProxies = c.addresses(at.Child("trustedProxies"), spec.TrustedProxies)
	}
	response := c.response(at.Child("response"), spec.Response)
	p.balanceHeaders = response.balanceHeaders
	p.limits = c.limits(at.Child("limits"), spec.Limits, p, response)
	if len(c.faults) > 0 {
		return nil, c.faults
	}
	p.watch, p.inputs = newProxyWatch(p.limits), inputsOf(spec, c.reads)
	p.headers = p.headersBehind(p.inputs...)
	return p, nil
}
