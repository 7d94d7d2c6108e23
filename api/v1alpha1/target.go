package v1alpha1

// GatewayGroup is the API group of every target.
const GatewayGroup = "gateway.networking.k8s.io"

// The kinds of target.
const (
	KindGateway   = "Gateway"
	KindHTTPRoute = "HTTPRoute"
	KindGRPCRoute = "GRPCRoute"
)

// TargetRef names a Gateway API object in the policy's namespace.
type TargetRef struct {
	// The target's API group.
	// +kubebuilder:default=gateway.networking.k8s.io
	// +kubebuilder:validation:Enum=gateway.networking.k8s.io
	// +optional
	Group string `json:"group,omitempty"`

	// Gateway, HTTPRoute or GRPCRoute.
	// +kubebuilder:validation:Enum=Gateway;HTTPRoute;GRPCRoute
	// +required
	Kind string `json:"kind"`

	// The target's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +required
	Name string `json:"name"`

	// The name of one listener of a Gateway, or of one rule of a route; all of them if left out.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	SectionName string `json:"sectionName,omitempty"`
}
