package controllers

// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"headgate.dev/headgate/api/v1alpha1"
)

// newRecorder never makes its caller wait. It drops what does not fit in its queue, and stops with ctx.
func (c *cluster) newRecorder(ctx context.Context) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: c.client.CoreV1().Events(metav1.NamespaceAll)})
	return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: fieldManager, Host: c.self.name})
}

// announce raises an Event for each condition that is news to the object.
func announce(events record.EventRecorder, object *v1alpha1.RateLimitPolicy, status v1alpha1.RateLimitPolicyStatus) {
	subject := &corev1.ObjectReference{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind,
		Namespace: object.Namespace, Name: object.Name, UID: object.UID,
	}
	for _, condition := range status.Conditions {
		if kind := eventType(meta.FindStatusCondition(object.Status.Conditions, condition.Type), condition); kind != "" {
			events.Eventf(subject, kind, condition.Reason, "Generation %d: %s", condition.ObservedGeneration, condition.Message)
		}
	}
}

// eventType returns "" for no Event. An edit that goes well raises one, when it is enforced.
func eventType(last *metav1.Condition, next metav1.Condition) string {
	sameReason := last != nil && last.Reason == next.Reason
	switch {
	case sameReason && (next.Type == v1alpha1.ConditionDegraded || last.ObservedGeneration == next.ObservedGeneration),
		next.Reason == v1alpha1.ReasonAccepted,
		next.Reason == v1alpha1.ReasonInvalid && next.Type == v1alpha1.ConditionEnforced,
		next.Reason == v1alpha1.ReasonTargetNotFound && next.Type == v1alpha1.ConditionDegraded,
		next.Reason == v1alpha1.ReasonHealthy && last == nil:
		return ""
	case next.Reason == v1alpha1.ReasonEnforced, next.Reason == v1alpha1.ReasonHealthy:
		return corev1.EventTypeNormal
	}
	return corev1.EventTypeWarning
}
