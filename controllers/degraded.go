package controllers

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headgate.dev/headgate/api/v1alpha1"
)

var whileTheStoreFails = map[v1alpha1.OnStoreFailure]string{
	v1alpha1.OnStoreFailureLocal: "Each replica that is cut off enforces its share of the limits.",
	v1alpha1.OnStoreFailureAllow: "Each replica that is cut off skips this policy.",
	v1alpha1.OnStoreFailureDeny:  "Each replica that is cut off refuses this policy's requests with 503.",
}

func degraded(e *entry, replicas []replica, targets attachment) metav1.Condition {
	troubles := troublesOf(e, replicas, targets)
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

// byGravity has the reasons for Degraded, the gravest last. One from a later version counts least.
var byGravity = []string{
	v1alpha1.ReasonQuotaInMemory, v1alpha1.ReasonTargetsUnchecked, v1alpha1.ReasonExpressionErrors, v1alpha1.ReasonPartitionCap,
	v1alpha1.ReasonKeysUnavailable, v1alpha1.ReasonTargetNotFound, v1alpha1.ReasonStoreUnreachable,
}

func (t trouble) gravity() int { return slices.Index(byGravity, t.Reason) }

// troublesOf returns one trouble for each reason, the gravest first.
func troublesOf(e *entry, replicas []replica, targets attachment) []trouble {
	troubles := targets.troubles()
	for _, r := range replicas {
		if !r.silent && e.inForce != nil {
			troubles = append(troubles, r.report.troublesOf(e)...)
		}
	}
	slices.SortFunc(troubles, func(a, b trouble) int {
		return cmp.Or(b.gravity()-a.gravity(), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Message, b.Message))
	})
	return slices.CompactFunc(troubles, func(a, b trouble) bool { return a.Reason == b.Reason })
}

// troublesOf returns what one replica's report means for a policy that is in force.
func (r *report) troublesOf(e *entry) []trouble {
	troubles := slices.Clone(r.Troubles)
	if t, ok := r.PolicyTroubles[e.object.UID]; ok && t.Generation == e.inForce.generation {
		troubles = append(troubles, t)
	}
	if cause, ok := r.KeyFailures[e.inForce.keySet]; ok {
		troubles = append(troubles, trouble{
			Reason:  v1alpha1.ReasonKeysUnavailable,
			Message: "The keys at jwksURI cannot be fetched: " + cause + ". A replica uses the last that it got; without any, no token has claims.",
		})
	}
	if r.InMemory && e.inForce.compiled.HasQuota() {
		troubles = append(troubles, trouble{
			Reason:  v1alpha1.ReasonQuotaInMemory,
			Message: "A quota is counted in memory, so its usage is lost at a restart. A shared --store keeps it.",
		})
	}
	return troubles
}
