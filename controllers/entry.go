package controllers

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/internal/policy"
)

// Together these keep a message far below the 32,768 characters that a condition may hold.
const (
	maxFaultsShown = 10
	maxFaultLength = 600
)

// entry is an object, and what this replica made of it. It is immutable.
type entry struct {
	object *v1alpha1.RateLimitPolicy
	// revision and seenAt say when this replica first saw the object's generation.
	revision int64
	seenAt   time.Time
	faults   string
	// inForce is the latest valid spec, or nil if none is known.
	inForce *version
}

// version is one valid spec of a policy.
type version struct {
	generation int64
	spec       v1alpha1.RateLimitPolicySpec
	summary    string
	keySet     string
	compiled   *policy.Policy
}

func (e *entry) valid() bool { return e.faults == "" }

func (e *entry) hasTargets() bool { return e.inForce != nil && len(e.inForce.spec.TargetRefs) > 0 }

// written returns the condition in the object's status, if it is about this generation.
func (e *entry) written(kind string) metav1.Condition {
	condition := meta.FindStatusCondition(e.object.Status.Conditions, kind)
	if condition == nil || condition.ObservedGeneration != e.object.Generation {
		return metav1.Condition{}
	}
	return *condition
}

// prefersStatus reports whether an invalid object should get the spec kept in its status.
// Replicas may have seen different edits. Once the leader has judged this one, all take its choice.
func (e *entry) prefersStatus() bool {
	kept := e.object.Status.LastAccepted
	switch {
	case e.valid() || kept == nil || len(kept.Spec) == 0:
		return false
	case e.inForce == nil || kept.Generation > e.inForce.generation:
		return true
	}
	return kept.Generation != e.inForce.generation && e.written(v1alpha1.ConditionAccepted).Status == metav1.ConditionFalse
}

func (e *entry) rejection() string {
	if e.inForce == nil {
		return "No spec of this policy is in force. " + e.faults
	}
	return fmt.Sprintf("The spec of generation %d stays in force. %s", e.inForce.generation, e.faults)
}

func describeFaults(faults field.ErrorList) string {
	var shown []string
	for _, fault := range faults[:min(len(faults), maxFaultsShown)] {
		shown = append(shown, abridge(fault.Error(), maxFaultLength))
	}
	if hidden := len(faults) - len(shown); hidden > 0 {
		shown = append(shown, fmt.Sprintf("and %d more, which headgate validate lists", hidden))
	}
	return strings.Join(shown, "; ")
}

// abridge cuts from the middle, where a fault quotes its value between the field and the cause.
func abridge(text string, length int) string {
	if len(text) <= length {
		return text
	}
	return strings.ToValidUTF8(text[:length/2]+"…"+text[len(text)-length/2:], "")
}
