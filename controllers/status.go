package controllers

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"headgate.dev/headgate/api/v1alpha1"
)

const (
	// cacheLag is how long to let the cache catch up after a write has met a newer object.
	cacheLag = 100 * time.Millisecond

	// Together these keep a message far below the 32,768 characters that a condition may hold.
	maxFaultsShown = 10
	maxFaultLength = 600
)

// statusWriter reports the loader's verdicts. It waits until one is published, so that a policy
// which shows as Accepted is already in force in the process that says so.
type statusWriter struct {
	client client.Client
	loader *loader
}

func addStatusWriter(mgr manager.Manager, loader *loader) error {
	published := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		loader.subscribe(func(name types.NamespacedName) { queue.Add(reconcile.Request{NamespacedName: name}) })
		return nil
	})
	return builder.ControllerManagedBy(mgr).
		Named("status").
		// Two processes can disagree on which earlier spec is in force. If each answered the
		// other's write, they would never stop.
		For(&v1alpha1.RateLimitPolicy{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(published).
		WithOptions(controller.Options{SkipNameValidation: new(true)}).
		Complete(&statusWriter{client: mgr.GetClient(), loader: loader})
}

// Reconcile writes one policy's status, if it has changed.
func (w *statusWriter) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var object v1alpha1.RateLimitPolicy
	if err := w.client.Get(ctx, request.NamespacedName, &object); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	verdict := w.loader.verdict(request.NamespacedName)
	if !verdict.published || !verdict.describes(&object) {
		return reconcile.Result{}, nil // Publishing it brings us back.
	}
	patch := client.MergeFromWithOptions(object.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if !meta.SetStatusCondition(&object.Status.Conditions, verdict.accepted()) {
		return reconcile.Result{}, nil
	}
	err := w.client.Status().Patch(ctx, &object, patch)
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: cacheLag}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

func (v verdict) accepted() metav1.Condition {
	condition := metav1.Condition{
		Type:               v1alpha1.ConditionAccepted,
		ObservedGeneration: v.generation,
		Status:             metav1.ConditionTrue,
		Reason:             v1alpha1.ReasonAccepted,
		Message:            "The spec is valid and loaded.",
	}
	if len(v.faults) > 0 {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, v1alpha1.ReasonInvalid, v.rejection()
	}
	return condition
}

func (v verdict) rejection() string {
	consequence := "No spec of this policy is in force."
	if v.inForce != nil {
		consequence = fmt.Sprintf("The spec of generation %d stays in force.", v.inForceGeneration)
	}
	var faults []string
	for _, fault := range v.faults[:min(len(v.faults), maxFaultsShown)] {
		faults = append(faults, abridge(fault.Error()))
	}
	if hidden := len(v.faults) - len(faults); hidden > 0 {
		faults = append(faults, fmt.Sprintf("and %d more, which headgate validate lists", hidden))
	}
	return consequence + " " + strings.Join(faults, "; ")
}

// abridge cuts from the middle, where a fault quotes its value between the field and the cause.
func abridge(fault string) string {
	if len(fault) <= maxFaultLength {
		return fault
	}
	return strings.ToValidUTF8(fault[:maxFaultLength/2]+"…"+fault[len(fault)-maxFaultLength/2:], "")
}
