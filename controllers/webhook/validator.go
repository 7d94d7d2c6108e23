package webhook

import (
	"context"
	"net/http"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/internal/policy"
)

func newHandler(scope policy.Scope) http.Handler {
	scheme := runtime.NewScheme()
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	return admission.WithValidator(scheme, validator{scope})
}

type validator struct{ scope policy.Scope }

func (v validator) ValidateCreate(_ context.Context, object *v1alpha1.RateLimitPolicy) (admission.Warnings, error) {
	if _, faults := v.scope.Compile(object); len(faults) > 0 {
		return nil, apierrors.NewInvalid(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind).GroupKind(), object.Name, faults)
	}
	return nil, nil
}

// ValidateUpdate passes an unchanged spec, so that an invalid object can still be labelled, or lose a finalizer.
func (v validator) ValidateUpdate(ctx context.Context, old, object *v1alpha1.RateLimitPolicy) (admission.Warnings, error) {
	if reflect.DeepEqual(old.Spec, object.Spec) {
		return nil, nil
	}
	return v.ValidateCreate(ctx, object)
}

func (validator) ValidateDelete(context.Context, *v1alpha1.RateLimitPolicy) (admission.Warnings, error) {
	return nil, nil
}
