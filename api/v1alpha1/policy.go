package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RateLimitPolicy says who may send how much. It applies to the requests of every Envoy route
// that names it in the ext_authz context extension "policy", as namespace/name, or to all
// requests if it is global.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=hgp
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Limits,type=string,JSONPath=`.status.limits`
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.status.mode`
// +kubebuilder:printcolumn:name=Accepted,type=string,JSONPath=`.status.conditions[?(@.type=="Accepted")].status`
// +kubebuilder:printcolumn:name=Enforced,type=string,JSONPath=`.status.conditions[?(@.type=="Enforced")].status`
// +kubebuilder:printcolumn:name=Degraded,type=string,JSONPath=`.status.conditions[?(@.type=="Degraded")].status`
// +kubebuilder:printcolumn:name="Last Request",type=date,JSONPath=`.status.lastRequestTime`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Global,type=boolean,priority=1,JSONPath=`.spec.global`
// +kubebuilder:printcolumn:name=Health,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Degraded")].reason`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Accepted")].message`
type RateLimitPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// The limits, and the requests that they apply to.
	// +required
	Spec RateLimitPolicySpec `json:"spec"`

	// What Headgate made of the spec.
	// +optional
	Status RateLimitPolicyStatus `json:"status,omitzero"`
}

// RateLimitPolicyList is a list of policies.
//
// +kubebuilder:object:root=true
type RateLimitPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []RateLimitPolicy `json:"items"`
}

// RateLimitPolicySpec holds a policy's limits and the settings that they share.
type RateLimitPolicySpec struct {
	// Enforce refuses or delays requests that are over a limit. Shadow counts and reports them,
	// but never refuses, delays or sets a header, whatever the mode of each limit.
	// +kubebuilder:default=Enforce
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// Checks the policy on every request, before the policies that the route names.
	// Accepted only in Headgate's root namespace.
	// +kubebuilder:default=false
	// +optional
	Global bool `json:"global,omitempty"`

	// The Gateways and routes, in this namespace, whose requests the policy applies to. The
	// Gateway must be wired to Headgate; see "headgate wire envoy-gateway --help".
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	TargetRefs []TargetRef `json:"targetRefs,omitempty"`

	// A request that matches any entry skips this policy. A path that holds ".." matches no
	// entry by its path, and an expression that fails exempts nothing.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Exempt []Match `json:"exempt,omitempty"`

	// Addresses or CIDRs of the proxies in front of Envoy. The client IP starts as the
	// connection's peer and, while it is one of these, steps one entry left in X-Forwarded-For.
	// Replaces the server's --trusted-proxies for this policy; an empty list trusts none.
	// +kubebuilder:validation:MaxItems=10000
	// +listType=atomic
	// +optional
	TrustedProxies []string `json:"trustedProxies,omitzero"`

	// What to do while the shared store fails. Local enforces, from memory, this replica's share
	// of each limit. Allow skips this policy. Deny refuses with 503 the requests that one of its
	// limits applies to. It has no effect with the memory store.
	// +kubebuilder:default=Local
	// +optional
	OnStoreFailure OnStoreFailure `json:"onStoreFailure,omitempty"`

	// Whose tokens give the claims that jwtClaim, claims and CEL's jwt read.
	// +optional
	JWT *JWT `json:"jwt,omitempty"`

	// What a client is told. A refusal uses the response of the first policy that refuses.
	// +optional
	Response *Response `json:"response,omitempty"`

	// Every limit whose "when" matches must admit the request. A request is charged by all of
	// them, across its policies, or by none.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=name
	// +required
	Limits []Limit `json:"limits"`
}

// Mode says whether a policy or a limit acts on its decisions.
//
// +kubebuilder:validation:Enum=Enforce;Shadow
type Mode string

// The modes.
const (
	ModeEnforce Mode = "Enforce"
	ModeShadow  Mode = "Shadow"
)

// OnStoreFailure says what a policy does while the shared store fails.
//
// +kubebuilder:validation:Enum=Local;Allow;Deny
type OnStoreFailure string

// The answers to a failing store.
const (
	OnStoreFailureLocal OnStoreFailure = "Local"
	OnStoreFailureAllow OnStoreFailure = "Allow"
	OnStoreFailureDeny  OnStoreFailure = "Deny"
)

// Response shapes the answer to a client.
type Response struct {
	// The HTTP status of a refusal, from 400 to 599.
	// +kubebuilder:default=429
	// +kubebuilder:validation:Minimum=400
	// +kubebuilder:validation:Maximum=599
	// +optional
	Status *int32 `json:"status,omitempty"`

	// Headers to add to a refusal, by name.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Headers map[string]string `json:"headers,omitempty"`

	// The body of a refusal. If left out, it is an application/problem+json document that names
	// the limit. An empty string sends no body.
	// +kubebuilder:validation:MaxLength=16384
	// +optional
	Body *string `json:"body,omitempty"`

	// Sends X-RateLimit-Limit, X-RateLimit-Remaining and X-RateLimit-Reset with allowed and
	// refused requests, for the limit that has the least left. Retry-After is sent either way.
	// +kubebuilder:default=true
	// +optional
	RateLimitHeaders *bool `json:"rateLimitHeaders,omitempty"`
}
