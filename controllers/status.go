package controllers

import (
	"cmp"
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
func statusOf(e *entry, replicas []replica) (status v1alpha1.RateLimitPolicyStatus, changed bool) {
	last := e.object.Status
	status = v1alpha1.RateLimitPolicyStatus{
		ObservedGeneration: e.object.Generation,
		Conditions:         slices.Clone(last.Conditions),
		LastRequestTime:    lastRequest(e, replicas),
		LastAccepted:       last.LastAccepted,
	}
	if e.inForce != nil {
		status.Limits = e.inForce.summary
		if last.LastAccepted == nil || last.LastAccepted.Generation != e.inForce.generation {
			status.LastAccepted = &v1alpha1.AcceptedSpec{Generation: e.inForce.generation}
		}
	}
	changed = status.ObservedGeneration != last.ObservedGeneration || status.Limits != last.Limits ||
		status.LastRequestTime != last.LastRequestTime || status.LastAccepted != last.LastAccepted
	for _, condition := range []metav1.Condition{accepted(e), enforced(e, replicas), degraded(e, replicas)} {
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

func enforced(e *entry, replicas []replica) metav1.Condition {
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
	settled := e.written(v1alpha1.ConditionEnforced).Status == metav1.ConditionTrue
	lagging := describeReplicas(replicas, func(r replica) bool { return r.report.Revision < e.revision && (!settled || r.silent) })
	if lagging != "" {
		return not(v1alpha1.ReasonReplicasLagging, "The spec is not yet in force on "+lagging+".")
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

var whileTheStoreFails = map[v1alpha1.OnStoreFailure]string{
	v1alpha1.OnStoreFailureLocal: "Each replica that is cut off enforces its share of the limits.",
	v1alpha1.OnStoreFailureAllow: "Each replica that is cut off skips this policy.",
	v1alpha1.OnStoreFailureDeny:  "Each replica that is cut off refuses this policy's requests with 503.",
}

func degraded(e *entry, replicas []replica) metav1.Condition {
	troubles := troublesOf(e, replicas)
	if len(troubles) == 0 {
		return newCondition(v1alpha1.ConditionDegraded, metav1.ConditionFalse, v1alpha1.ReasonHealthy, "No replica reports trouble.")
	}
	var sentences []string
	for _, t := range troubles {
		sentences = append(sentences, t.Message)
		if t.Reason == v1alpha1.ReasonStoreUnreachable {
			sentences = append(sentences, whileTheStoreFails[cmp.Or(e.inForce.spec.OnStoreFailure, v1alpha1.OnStoreFailureLocal)])
		}
	}
	return newCondition(v1alpha1.ConditionDegraded, metav1.ConditionTrue, troubles[0].Reason, strings.Join(sentences, " "))
}

// gravity orders the reasons for Degraded. One that is not listed comes last.
var gravity = map[string]int{v1alpha1.ReasonStoreUnreachable: 2, v1alpha1.ReasonPartitionCap: 1}

// troublesOf returns one trouble for each reason, the gravest first.
func troublesOf(e *entry, replicas []replica) (troubles []trouble) {
	for _, r := range replicas {
		if r.silent || e.inForce == nil {
			continue
		}
		troubles = append(troubles, r.report.Troubles...)
		if t, ok := r.report.PolicyTroubles[e.object.UID]; ok && t.Generation == e.inForce.generation {
			troubles = append(troubles, t)
		}
	}
	slices.SortFunc(troubles, func(a, b trouble) int {
		return cmp.Or(gravity[b.Reason]-gravity[a.Reason], cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Message, b.Message))
	})
	return slices.CompactFunc(troubles, func(a, b trouble) bool { return a.Reason == b.Reason })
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
