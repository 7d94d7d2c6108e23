package simulate

import (
	"time"

	"headgate.dev/headgate/internal/accesslog"
)

// Report is what the policies would have done to a log's requests.
type Report struct {
	Counts
	// Queued requests waited before they were allowed or refused.
	Queued             int64   `json:"queued"`
	LongestWaitSeconds float64 `json:"longestWaitSeconds"`
	// From and To are when the first and the last request began.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`

	// Limits has those that refused, the most first and shadow limits last. A request counts under each that refused it.
	Limits []Refusals `json:"limits"`
	// Partitions has those that were refused most, in the same order.
	Partitions []Partition `json:"partitions"`
	Timeline   Timeline    `json:"timeline"`

	Log      LogStats `json:"log"`
	Warnings []string `json:"warnings"`
}

// Counts are requests by their verdicts.
type Counts struct {
	Allowed int64 `json:"allowed"`
	Refused int64 `json:"refused"`
	// ShadowRefused is the part of Allowed that a shadow limit would have refused.
	ShadowRefused int64 `json:"shadowRefused"`
}

func (c *Counts) add(more Counts) {
	c.Allowed += more.Allowed
	c.Refused += more.Refused
	c.ShadowRefused += more.ShadowRefused
}

// Refusals says how often a limit refused, and when the first and last of those requests began.
type Refusals struct {
	Policy  string    `json:"policy"`
	Limit   string    `json:"limit"`
	Shadow  bool      `json:"shadow"`
	Refused int64     `json:"refused"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
}

// Partition is the refusals of one key.
type Partition struct {
	Refusals
	ID string `json:"partition"`
	// Key is empty for the shared partition.
	Key []KeyPart `json:"key"`
}

// KeyPart is one entry of a limit's `by`. A value that may be a secret is masked.
type KeyPart struct {
	Source string `json:"source"`
	Value  string `json:"value"`
}

// LogStats says how well the log could be read.
type LogStats struct {
	accesslog.Stats
	// Late requests were too far out of order, and were replayed later than they began.
	Late int64 `json:"late"`
}
