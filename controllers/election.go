package controllers

// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=headgate,resources=leases,resourceNames=headgate-leader,verbs=get;update

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// campaign stands for election until ctx ends, again after each lost term, and then steps down.
func (c *Controller) campaign(ctx context.Context) error {
	if !wait(ctx, c.loader.loaded) {
		return nil
	}
	// The elector starts each term in a goroutine that it does not wait for.
	var inOffice sync.Mutex
	election := c.cluster.election(func(term context.Context) {
		inOffice.Lock()
		defer inOffice.Unlock()
		if term.Err() == nil {
			lead(term, c.cluster, c.loader)
		}
	})
	for ctx.Err() == nil {
		elector, err := leaderelection.NewLeaderElector(election)
		if err != nil {
			return err
		}
		elector.Run(ctx)
	}
	inOffice.Lock()
	defer inOffice.Unlock()
	return nil
}

// election lets terms overlap for a moment, which is safe: each write of status names the version that it replaces.
func (c *cluster) election(lead func(context.Context)) leaderelection.LeaderElectionConfig {
	return leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: c.namespace, Name: c.instance + "-leader"},
			Client:     c.client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: c.self.name},
		},
		LeaseDuration:   c.timing.leaseDuration,
		RenewDeadline:   c.timing.renewDeadline,
		RetryPeriod:     c.timing.retryPeriod,
		ReleaseOnCancel: true,
		Callbacks:       leaderelection.LeaderCallbacks{OnStartedLeading: lead, OnStoppedLeading: func() {}},
	}
}
