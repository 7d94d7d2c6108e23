package v1alpha1

// Algorithm says how permits are counted. Exactly one field is set.
//
// Required counts are pointers, so that leaving one out is a fault and not a limit of zero.
//
// +kubebuilder:validation:XValidation:rule="(has(self.tokenBucket)?1:0) + (has(self.fixedWindow)?1:0) + (has(self.slidingWindow)?1:0) + (has(self.concurrency)?1:0) + (has(self.quota)?1:0) + (has(self.unlimited)?1:0) == 1",message="needs exactly one of tokenBucket, fixedWindow, slidingWindow, concurrency, quota and unlimited"
type Algorithm struct {
	// Allows a burst, then a steady rate. The bucket starts full, and each whole period adds
	// tokensPerPeriod, up to limit.
	// +optional
	TokenBucket *TokenBucket `json:"tokenBucket,omitempty"`

	// Allows limit permits in a window, and returns them all when it ends. A partition's window
	// starts at its first request.
	// +optional
	FixedWindow *FixedWindow `json:"fixedWindow,omitempty"`

	// Allows limit permits in a window that moves in segments. A segment's permits return when
	// it leaves the window, so that no double burst fits around a window's end.
	// +optional
	SlidingWindow *SlidingWindow `json:"slidingWindow,omitempty"`

	// Allows limit permits in flight. Envoy must send its gRPC access log to Headgate, which is
	// how Headgate learns that a request has ended.
	// +optional
	Concurrency *Concurrency `json:"concurrency,omitempty"`

	// Allows limit permits in each period of the calendar. With a key, a limit and its overrides count
	// together where their period and key agree, so that a change of plan grants no new month.
	// It needs a shared store to outlast a restart.
	// +optional
	Quota *Quota `json:"quota,omitempty"`

	// Admits everything. Write it as "unlimited: {}".
	// +optional
	Unlimited *Unlimited `json:"unlimited,omitempty"`
}

// TokenBucket allows a burst, then a steady rate.
type TokenBucket struct {
	// The size of the bucket, which is the largest burst. 0 refuses everything.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740992
	// +required
	Limit *int64 `json:"limit,omitempty"`

	// The tokens that each whole period adds.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=9007199254740992
	// +required
	TokensPerPeriod *int64 `json:"tokensPerPeriod,omitempty"`

	// The time between refills, such as 100ms, 5s or 1h; from 1ms to 3650d.
	// Changing it starts the counts afresh.
	// +required
	Period Duration `json:"period,omitempty"`
}

// FixedWindow returns all its permits when a window ends.
type FixedWindow struct {
	// The permits in each window. 0 refuses everything.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740992
	// +required
	Limit *int64 `json:"limit,omitempty"`

	// The length of a window, such as 30s, 1m or 1d; from 1ms to 3650d.
	// Changing it starts the counts afresh.
	// +required
	Window Duration `json:"window,omitempty"`
}

// SlidingWindow returns a segment's permits when it leaves the window.
type SlidingWindow struct {
	// The permits in the window. 0 refuses everything.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740992
	// +required
	Limit *int64 `json:"limit,omitempty"`

	// The length of the window, such as 30s, 1m or 1d; from 1ms to 3650d.
	// Changing it starts the counts afresh.
	// +required
	Window Duration `json:"window,omitempty"`

	// The number of equal parts that the window moves by. More are smoother and take more memory.
	// Changing it starts the counts afresh.
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	// +optional
	Segments *int32 `json:"segments,omitempty"`
}

// Concurrency bounds the requests in flight.
type Concurrency struct {
	// The permits that may be held at once. 0 refuses everything.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740992
	// +required
	Limit *int64 `json:"limit,omitempty"`

	// How long a request keeps its permits if Envoy never reports its end, such as 30s or 5m.
	// Each periodic access-log entry for the request starts this time again.
	// +kubebuilder:default="1m"
	// +optional
	LeaseTimeout Duration `json:"leaseTimeout,omitempty"`

	// The Retry-After of a refusal, such as 1s, since nobody knows when a request in flight will end.
	// +kubebuilder:default="1s"
	// +optional
	RetryAfter Duration `json:"retryAfter,omitempty"`
}

// Quota returns all its permits when a period of the calendar ends.
type Quota struct {
	// The permits in each period. 0 refuses everything.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740992
	// +required
	Limit *int64 `json:"limit,omitempty"`

	// Minute, Hour, Day, Week (from Monday), Month or Year. Changing it starts the counts afresh.
	// +kubebuilder:default=Month
	// +kubebuilder:validation:Enum=Minute;Hour;Day;Week;Month;Year
	// +optional
	Per string `json:"per,omitempty"`

	// The calendar's time zone, such as Europe/Berlin. Changing it starts the counts afresh.
	// +kubebuilder:default=UTC
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
}

// Unlimited admits everything.
type Unlimited struct{}
