package controllers

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"headgate.dev/headgate/api/v1alpha1"
)

const accessTimeout = 15 * time.Second

// checkAccess names the faults of a set-up, which an informer would retry for ever.
func checkAccess(ctx context.Context, config *rest.Config) error {
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, accessTimeout)
	defer cancel()
	_, err = client.Resource(v1alpha1.GroupVersion.WithResource("ratelimitpolicies")).List(ctx, metav1.ListOptions{Limit: 1})
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the RateLimitPolicy CRD is not installed at %s; install it with: kubectl apply -f config/crd", config.Host)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("not allowed to list policies; bind the ClusterRole in config/rbac to this user: %w", err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server at %s does not accept the credentials: %w", config.Host, err)
	}
	return fmt.Errorf("cannot reach the API server at %s: %w", config.Host, err)
}
