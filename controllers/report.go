package controllers

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// instanceLabel marks a replica's Lease, and reportAnnotation holds its report as JSON.
	instanceLabel    = "headgate.dev/replica-of"
	reportAnnotation = "headgate.dev/report"

	// maxListed caps each of a report's lists, which keeps it below 150 kB with any number of policies.
	maxListed = 250

	// minRequestInterval is how far a policy's lastRequestTime must be behind for it to be written again.
	minRequestInterval = 5 * time.Minute
)

// report is what a replica tells the leader. Versions of Headgate read each other's during an
// upgrade, so a field never changes its meaning. A report with no revision says that nothing is loaded.
type report struct {
	// Revision says that every edit up to it is in force, but for the generations in Rejected.
	Revision int64               `json:"revision,omitempty"`
	Rejected map[types.UID]int64 `json:"rejected,omitempty"`

	// Troubles affect every policy.
	Troubles       []trouble             `json:"troubles,omitempty"`
	PolicyTroubles map[types.UID]trouble `json:"policyTroubles,omitempty"`
	// KeyFailures has the cause by keySetID, so that one entry serves all of an issuer's policies.
	KeyFailures map[string]string `json:"keyFailures,omitempty"`
	// InMemory says that the replica has no shared store.
	InMemory bool `json:"inMemory,omitempty"`

	// Requests has the Unix time of the last request, for policies whose status is behind.
	// As the leader writes those, they make room for others.
	Requests map[types.UID]int64 `json:"requests,omitempty"`
}

// trouble is a reason for Degraded. Its message holds no count or time, as each change is a write.
type trouble struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Generation is that of the spec in force, for the trouble of one policy.
	Generation int64 `json:"generation,omitempty"`
}
