package controllers

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headgate.dev/headgate/api/v1alpha1"
)

const maxReplicasShown = 5

// statusOf returns the status that an object should have, and whether it has another.
// A LastAccepted that is not the object's own still lacks its Spec, which is costly to make.
//
// A status that is well names and counts no replica, so that they can come and go without a write.
func statusOf(e *entry, replicas []replica, targets attachment) (status v1alpha1.RateLimitPolicyStatus, changed bool) {
	last := e.object.Status
	if targets.pending {
		return last, false
	}
	status = v1alpha1.RateLimitPolicyStatus{
		ObservedGeneration: e.object.Generation,
		Conditions:         slices.Clone(last.Conditions),
		LastRequestTime:    lastRequest(e, replicas),
		LastAccepted:       last.LastAccepted,
	}
	if e.inForce != nil {
		status.Limits, status.Mode = e.inForce.summary, e.inForce.spec.Mode
		if last.LastAccepted == nil || last.LastAccepted.Generation != e.inForce.generation {
			status.LastAccepted = &v1alpha1.AcceptedSpec{Generation: e.inForce.generation}
		}
	}
	changed = status.ObservedGeneration != last.ObservedGeneration || status.Limits != last.Limits || status.Mode != last.Mode ||
		status.LastRequestTime != last.LastRequestTime || status.LastAccepted != last.LastAccepted
	for _, condition := range []metav1.Condition{accepted(e), enforced(e, replicas, targets), degraded(e, replicas, targets)} {
		condition.ObservedGeneration = e.object.Generation
		changed = meta.SetStatusCondition(&status.Conditions, condition) || changed
	}
	return status, changed
}

func newCondition(kind string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message}
}

func accepted(e *entry) metav1.Condition {
	if !e.valid() {
		return newCondition(v1alpha1.ConditionAccepted, metav1.ConditionFalse, v1alpha1.ReasonInvalid, e.rejection())
	}
	return newCondition(v1alpha1.ConditionAccepted, metav1.ConditionTrue, v1alpha1.ReasonAccepted, "The spec is valid.")
}

func enforced(e *entry, replicas []replica, targets attachment) metav1.Condition {
	not := func(reason, message string) metav1.Condition {
		return newCondition(v1alpha1.ConditionEnforced, metav1.ConditionFalse, reason, message)
	}
	if !e.valid() {
		return not(v1alpha1.ReasonInvalid, "The spec is invalid. Accepted has the faults, and says what is in force.")
	}
	rejecting := describeReplicas(replicas, func(r replica) bool { return r.report.Rejected[e.object.UID] == e.object.Generation })
	if rejecting != "" {
		return not(v1alpha1.ReasonReplicasDisagree, "The spec is invalid on "+rejecting+". Their logs say why; check their versions.")
	}
	// Once all had this generation, one that reports less is still starting, and is not ready until it has it too.
	written := e.written(v1alpha1.ConditionEnforced)
	settled := written.Status == metav1.ConditionTrue || written.Reason == v1alpha1.ReasonTargetNotFound
	lagging := describeReplicas(replicas, func(r replica) bool { return r.report.Revision < e.revision && (!settled || r.silent) })
	if lagging != "" {
		return not(v1alpha1.ReasonReplicasLagging, "The spec is not yet in force on "+lagging+".")
	}
	if len(targets.missing) > 0 {
		return not(v1alpha1.ReasonTargetNotFound, strings.Join(targets.missing, " ")+" The spec is in force wherever else it applies.")
	}
	message := "Every ready replica serves this spec."
	if e.object.Spec.Mode == v1alpha1.ModeShadow {
		message = "Every ready replica serves this spec. In Shadow mode it refuses nothing."
	}
	return newCondition(v1alpha1.ConditionEnforced, metav1.ConditionTrue, v1alpha1.ReasonEnforced, message)
}

func describeReplicas(replicas []replica, matches func(replica) bool) string {
	var names []string
	for _, r := range replicas {
		if matches(r) && r.silent {
			names = append(names, r.name+" (ready, but not reporting)")
		} else if matches(r) {
			names = append(names, r.name)
		}
	}
	if len(names) > maxReplicasShown {
		names = append(names[:maxReplicasShown], fmt.Sprintf("and %d more", len(names)-maxReplicasShown))
	}
	return strings.Join(names, ", ")
}

// lastRequest returns the object's own value, unless that is well behind.
func lastRequest(e *entry, replicas []replica) *metav1.Time {
	var latest int64
	for _, r := range replicas {
		latest = max(latest, r.report.Requests[e.object.UID])
	}
	written := e.object.Status.LastRequestTime
	if latest == 0 || written != nil && time.Unix(latest, 0).Sub(written.Time) < minRequestInterval {
		return written
	}
	return new(metav1.Unix(latest, 0))
}
