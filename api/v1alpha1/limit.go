package v1alpha1

// Limit is one rule: the requests that it counts, how it splits them into partitions, and how
// much each partition may use. It has exactly one algorithm.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.cost) && has(self.costExpression))",message="takes cost or costExpression, not both"
type Limit struct {
	// Names the limit in refusals, logs and metrics, and is unique in the policy. Letters and
	// digits, with ".", "_" or "-" between them. A renamed limit starts unused.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$`
	// +required
	Name string `json:"name"`

	// Shadow counts and reports this limit, but never lets it refuse, delay or set a header.
	// Enforce has no effect in a policy whose mode is Shadow.
	// +kubebuilder:default=Enforce
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// The requests that the limit applies to; all of them if left out. Every field given must
	// hold. Of a repeated header, any one value may match. If an expression fails, the limit applies.
	// +optional
	When *Match `json:"when,omitempty"`

	// The keys that split requests into partitions, each with its own count. With none, all
	// requests share one partition. Several make a tuple, which is missing if any part is.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	By []Key `json:"by,omitempty"`

	// What happens to a request whose key is absent or empty. Share counts all such requests in
	// one partition, Skip passes them uncounted, and Deny refuses them with 400.
	// +kubebuilder:default=Share
	// +optional
	IfMissing IfMissing `json:"ifMissing,omitempty"`

	// The permits that a request takes; 1 if left out. A request of cost 0 needs one free permit,
	// takes none and never queues. Excludes costExpression.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740992
	// +optional
	Cost *int64 `json:"cost,omitempty"`

	// A CEL expression that gives each request's cost as an integer. It sees the same variables
	// as when.cel. A result below zero or in error costs 1. Excludes cost.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	CostExpression string `json:"costExpression,omitempty"`

	// A CEL expression that gives the request's true cost once its response has ended. The difference
	// from the first charge is then settled, and may put the partition into debt. It sees response.code,
	// response.headers and response.trailers, as far as Envoy's access log sends them, and metadata.
	// A result below zero or in error leaves the first charge. It has no effect on concurrency.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	FinalCostExpression string `json:"finalCostExpression,omitempty"`

	Algorithm `json:",inline"`

	// Lets requests that are over the limit wait their turn. Without it they are refused at once.
	// +optional
	Queue *Queue `json:"queue,omitempty"`

	// Other terms for some requests. The first override that matches replaces the algorithm,
	// and "by" and "queue" too if it gives them.
	// +kubebuilder:validation:MaxItems=1000
	// +listType=map
	// +listMapKey=name
	// +optional
	Overrides []Override `json:"overrides,omitempty"`
}

// IfMissing says what happens to a request that lacks a limit's key.
//
// +kubebuilder:validation:Enum=Share;Skip;Deny
type IfMissing string

// The ways to treat a missing key.
const (
	IfMissingShare IfMissing = "Share"
	IfMissingSkip  IfMissing = "Skip"
	IfMissingDeny  IfMissing = "Deny"
)

// Override gives some of a limit's requests other terms, and counts them apart from the rest.
// It has exactly one algorithm.
type Override struct {
	// Names the override, and is unique in the limit. Letters and digits, with ".", "_" or "-"
	// between them. A renamed override starts unused.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$`
	// +required
	Name string `json:"name"`

	// The requests that the override applies to. Every field given must hold. Of a repeated
	// header, all values must match. If an expression fails, the override does not apply.
	// +required
	When *Match `json:"when,omitempty"`

	// Replaces the limit's keys. An empty list counts all matching requests in one partition.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	By []Key `json:"by,omitzero"`

	Algorithm `json:",inline"`

	// Replaces the limit's queue. A queue whose limit is 0 turns waiting off.
	// +optional
	Queue *Queue `json:"queue,omitempty"`
}

// Queue lets requests wait for permits.
type Queue struct {
	// The permits that may be waited for in each partition; a request counts as its cost.
	// 0 lets nobody wait.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740992
	// +required
	Limit *int64 `json:"limit,omitempty"`

	// OldestFirst serves in order of arrival, and refuses newcomers while the queue is full.
	// NewestFirst serves the latest arrival first, and refuses the oldest waiters to make room.
	// +kubebuilder:default=OldestFirst
	// +optional
	Order QueueOrder `json:"order,omitempty"`

	// The longest that a request waits, such as 500ms or 10s. A wait also ends at nine tenths of
	// Envoy's ext_authz timeout. A request whose turn is known to come later is refused at once.
	// +kubebuilder:default="10s"
	// +optional
	MaxWait Duration `json:"maxWait,omitempty"`
}

// QueueOrder says which waiter is served first.
//
// +kubebuilder:validation:Enum=OldestFirst;NewestFirst
type QueueOrder string

// The orders of a queue.
const (
	OldestFirst QueueOrder = "OldestFirst"
	NewestFirst QueueOrder = "NewestFirst"
)
