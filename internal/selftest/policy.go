package selftest

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"headgate.dev/headgate/api/v1alpha1"
)

const (
	limit     = 10
	keyHeader = "x-headgate-test"

	// Deny, as replicas that fell back on their shares would also admit the limit between them.
	policyFormat = `
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: %q}
spec:
  onStoreFailure: Deny
  limits:
  - {name: test, by: [{cel: %q}], fixedWindow: {limit: %d, window: 1m}}`
)

// testPolicy limits no real traffic, as no route names it.
type testPolicy struct {
	policies dynamic.ResourceInterface
	name     string
}

// apply is server-side, which unlike a create lets RBAC hold the test to this one name.
func (p testPolicy) apply(ctx context.Context, key string, dryRun ...string) (*unstructured.Unstructured, error) {
	var object unstructured.Unstructured
	if err := yaml.Unmarshal(fmt.Appendf(nil, policyFormat, p.name, key, limit), &object); err != nil {
		return nil, err
	}
	return p.policies.Apply(ctx, p.name, &object, metav1.ApplyOptions{FieldManager: "headgate-test", DryRun: dryRun})
}

func (p testPolicy) expectInvalidRefused(ctx context.Context) error {
	_, err := p.apply(ctx, "request.noSuchField", metav1.DryRunAll)
	switch {
	case err == nil:
		return errors.New("it was accepted; can the API server reach the webhook's port?")
	case strings.Contains(err.Error(), "noSuchField"):
		return nil
	}
	return err
}

func (p testPolicy) applyAndExpectEnforced(ctx context.Context) error {
	object, err := p.apply(ctx, fmt.Sprintf("request.headers[%q]", keyHeader))
	if err != nil {
		return err
	}
	var policy v1alpha1.RateLimitPolicy
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &policy); err != nil {
		return err
	}
	if !meta.IsStatusConditionTrue(policy.Status.Conditions, v1alpha1.ConditionEnforced) {
		return fmt.Errorf("its conditions are %+v", policy.Status.Conditions)
	}
	return nil
}

func (p testPolicy) delete(ctx context.Context) error {
	return client.IgnoreNotFound(p.policies.Delete(ctx, p.name, metav1.DeleteOptions{}))
}
