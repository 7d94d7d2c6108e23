package controllers

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const joinTimeout = 15 * time.Second

// join names the faults of a set-up, which would otherwise be retried for ever.
//
// It makes the replica known before any policy is read. So for any edit, either the leader waits
// for this replica, or the replica's first list has the edit.
func (c *Controller) join(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	if err := c.cluster.checkAccess(ctx); err != nil {
		return err
	}
	switch err := c.reporter.introduce(ctx); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the root namespace %q does not exist; create it, or give --root-namespace", c.cluster.namespace)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("not allowed to write this replica's Lease; bind the Role in config/rbac to this user, in the root namespace: %w", err)
	case err != nil:
		return fmt.Errorf("cannot write this replica's Lease: %w", err)
	}
	return nil
}

func (c *cluster) checkAccess(ctx context.Context) error {
	switch err := c.policies.Get().Resource(policyResource).Param("limit", "1").Do(ctx).Error(); {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the RateLimitPolicy CRD is not installed at %s; install it with: kubectl apply -f config/crd", c.host)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("not allowed to list policies; bind the ClusterRole in config/rbac to this user: %w", err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server at %s does not accept the credentials: %w", c.host, err)
	default:
		return fmt.Errorf("cannot reach the API server at %s: %w", c.host, err)
	}
}
