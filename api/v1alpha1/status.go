package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RateLimitPolicyStatus is what Headgate made of a policy.
type RateLimitPolicyStatus struct {
	// The generation of the spec that this status is about.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740992
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// "Accepted" is True when the spec is valid. When it is False, its message lists the faults
	// and says whether an earlier spec stays in force. "Enforced" is True once every ready replica
	// serves this spec, unless a target is missing. "Degraded" is True while the shared store is
	// unreachable, a target is missing or cannot be checked, the issuer's keys cannot be fetched,
	// counters are being dropped at the partition cap, the policy's expressions are failing, or
	// a quota is counted in memory. Its message has all that apply.
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// The limits in force, in a few words. It is for people, and its form may change.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Limits string `json:"limits,omitempty"`

	// The mode of the spec in force, which after an invalid edit is an earlier one.
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// Roughly when a request last reached the policy; absent if none ever has. The first request
	// shows within seconds. Later it may be behind by five minutes, or by a second for each
	// policy in the cluster if that is more.
	// +optional
	LastRequestTime *metav1.Time `json:"lastRequestTime,omitempty"`

	// The latest valid spec. While the current spec is invalid, replicas serve this one.
	// +optional
	LastAccepted *AcceptedSpec `json:"lastAccepted,omitempty"`
}

// AcceptedSpec is a copy of a spec that was valid.
type AcceptedSpec struct {
	// The generation that had this spec.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=9007199254740992
	// +required
	Generation int64 `json:"generation"`

	// The spec as gzipped JSON. It is left out if it is above 1 MiB, or above 128 KiB when gzipped.
	// +optional
	Spec []byte `json:"spec,omitempty"`
}

// A policy's conditions.
const (
	ConditionAccepted = "Accepted"
	ConditionEnforced = "Enforced"
	ConditionDegraded = "Degraded"
)

// The reasons for Accepted. Invalid is also one for Enforced.
const (
	ReasonAccepted = "Accepted"
	ReasonInvalid  = "Invalid"
)

// The reasons for Enforced. TargetNotFound is also one for Degraded.
const (
	ReasonEnforced         = "Enforced"
	ReasonReplicasLagging  = "ReplicasLagging"
	ReasonReplicasDisagree = "ReplicasDisagree"
	ReasonTargetNotFound   = "TargetNotFound"
)

// The reasons for Degraded.
const (
	ReasonHealthy          = "Healthy"
	ReasonStoreUnreachable = "StoreUnreachable"
	ReasonKeysUnavailable  = "KeysUnavailable"
	ReasonPartitionCap     = "PartitionCap"
	ReasonExpressionErrors = "ExpressionErrors"
	ReasonTargetsUnchecked = "TargetsUnchecked"
	ReasonQuotaInMemory    = "QuotaInMemory"
)
