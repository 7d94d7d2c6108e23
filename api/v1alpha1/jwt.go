package v1alpha1

// JWT says whose tokens are believed. A request whose token is absent or fails verification has no claims.
//
// +kubebuilder:validation:XValidation:rule="(has(self.jwksURI)?1:0) + (has(self.jwks)?1:0) + (has(self.verifiedByEnvoy) && self.verifiedByEnvoy?1:0) == 1",message="needs exactly one of jwksURI, jwks and verifiedByEnvoy"
type JWT struct {
	// The value that a token's "iss" must have.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	// +required
	Issuer string `json:"issuer"`

	// A token's "aud" must have one of these. If left out, it is not checked.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Audiences []string `json:"audiences,omitempty"`

	// Where the issuer publishes its keys, to verify the bearer token in the Authorization header.
	// In a cluster it must be https, on a host that the server's --jwks-hosts lists.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	JWKSURI string `json:"jwksURI,omitempty"`

	// The issuer's public keys themselves, as a JSON Web Key Set.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	// +optional
	JWKS string `json:"jwks,omitempty"`

	// Takes the claims that Envoy's jwt_authn filter has verified and put in its metadata. That
	// filter removes the Authorization header by default, so Headgate cannot verify it again.
	// +optional
	VerifiedByEnvoy bool `json:"verifiedByEnvoy,omitempty"`
}
