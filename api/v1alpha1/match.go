package v1alpha1

// Match picks requests. It holds when all its fields hold, and a list holds when any item does.
// It has at least one field.
//
// +kubebuilder:validation:MinProperties=1
type Match struct {
	// HTTP methods, such as GET or POST, in any case.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10000
	// +listType=atomic
	// +optional
	Methods []string `json:"methods,omitzero"`

	// Host names, such as api.example.com or *.example.com. The request's host is compared in any
	// case, without its port and final dot.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10000
	// +listType=atomic
	// +optional
	Hosts []string `json:"hosts,omitzero"`

	// Whole paths, such as /login. The request's path is compared without its query,
	// percent-decoded, with "//", "." and ".." resolved and a final slash dropped.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10000
	// +listType=atomic
	// +optional
	Paths []string `json:"paths,omitzero"`

	// Beginnings of the path, which is read as for "paths". A prefix ends at a segment:
	// /api matches /api and /api/orders, but not /apiary.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10000
	// +listType=atomic
	// +optional
	PathPrefixes []string `json:"pathPrefixes,omitzero"`

	// An RE2 regular expression that must match the whole path, which is read as for "paths".
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	PathRegex string `json:"pathRegex,omitempty"`

	// Header names, in any case, each with a list of exact values. Every header named must have
	// one of its values.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=10000
	// +optional
	Headers map[string][]string `json:"headers,omitzero"`

	// Header names, in any case. Holds if the request has any of them. An empty header counts as absent.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10000
	// +listType=atomic
	// +optional
	HasHeaders []string `json:"hasHeaders,omitzero"`

	// Header names, in any case. Holds if the request lacks any of them. An empty header counts as absent.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10000
	// +listType=atomic
	// +optional
	MissingHeaders []string `json:"missingHeaders,omitzero"`

	// Addresses or CIDRs, such as 192.0.2.7 or 10.0.0.0/8, that hold the client IP.
	// Behind another proxy, see spec.trustedProxies.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10000
	// +listType=atomic
	// +optional
	ClientIPs []string `json:"clientIPs,omitzero"`

	// Identities that Envoy took from the client's mTLS certificate, such as
	// spiffe://cluster.local/ns/shop/sa/web.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10000
	// +listType=atomic
	// +optional
	Principals []string `json:"principals,omitzero"`

	// Verified claims of the request's token, each with the values that it may have. A claim that is
	// a list matches if any item does. A name may be a dotted path, such as realm_access.roles.
	// Needs spec.jwt.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=10000
	// +optional
	Claims map[string][]string `json:"claims,omitzero"`

	// A CEL expression that gives a boolean. It sees request.method, request.host, request.path,
	// request.headers, request.query, request.cookies, client.ip, client.principal, context (the
	// route's context extensions), metadata (Envoy's filter metadata) and jwt (verified claims).
	// An absent header, query parameter or cookie reads as "".
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	CEL string `json:"cel,omitempty"`
}

// Key is a part of a request whose value picks the partition. Exactly one field is set.
// A header, query parameter or cookie that is repeated with different values goes to the
// partition that requests without a key share.
//
// +kubebuilder:validation:XValidation:rule="(has(self.header)?1:0) + (has(self.query)?1:0) + (has(self.cookie)?1:0) + (has(self.pathSegment)?1:0) + (has(self.clientIP)?1:0) + (has(self.principal)?1:0) + (has(self.jwtClaim)?1:0) + (has(self.cel)?1:0) == 1",message="needs exactly one of header, query, cookie, pathSegment, clientIP, principal, jwtClaim and cel"
type Key struct {
	// The name of a header, in any case. A client can make up a value that nothing has verified,
	// so pair such a limit with one by clientIP.
	// +kubebuilder:validation:MinLength=1
	// +optional
	Header string `json:"header,omitempty"`

	// The name of a query parameter. Names and values are percent-decoded.
	// +kubebuilder:validation:MinLength=1
	// +optional
	Query string `json:"query,omitempty"`

	// The name of a cookie.
	// +kubebuilder:validation:MinLength=1
	// +optional
	Cookie string `json:"cookie,omitempty"`

	// The position of a path segment, from 1. Segment 2 of /tenants/acme/orders is "acme".
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	PathSegment *int32 `json:"pathSegment,omitempty"`

	// The client's address, or its network. Write "clientIP: {}" for the defaults.
	// Behind another proxy, see spec.trustedProxies.
	// +optional
	ClientIP *ClientIPKey `json:"clientIP,omitempty"`

	// The identity that Envoy took from the client's mTLS certificate. Write it as "principal: {}".
	// +optional
	Principal *PrincipalKey `json:"principal,omitempty"`

	// A verified claim of the request's token, such as sub, or a dotted path such as org.id. A token
	// that fails verification is a missing key. Needs spec.jwt.
	// +kubebuilder:validation:MinLength=1
	// +optional
	JWTClaim string `json:"jwtClaim,omitempty"`

	// A CEL expression that gives the key as a string. It sees the same variables as when.cel.
	// If it fails, the request goes to the partition that requests without a key share.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	CEL string `json:"cel,omitempty"`
}

// ClientIPKey groups clients by network.
type ClientIPKey struct {
	// IPv4 clients whose addresses agree in this many leading bits share a partition.
	// +kubebuilder:default=32
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=32
	// +optional
	IPv4Prefix *int32 `json:"ipv4Prefix,omitempty"`

	// IPv6 clients whose addresses agree in this many leading bits share a partition.
	// One subscriber usually holds a whole /64.
	// +kubebuilder:default=64
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=128
	// +optional
	IPv6Prefix *int32 `json:"ipv6Prefix,omitempty"`
}

// PrincipalKey picks the partition by the client's mTLS identity.
type PrincipalKey struct{}
