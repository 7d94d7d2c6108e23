package controllers

// A replica's Lease has a name of its own, so these rights cannot be tied to one.
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=headgate,resources=leases,verbs=create;patch;delete

import (
	"context"
	"encoding/json"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
)

const (
	sampleInterval = 500 * time.Millisecond
	// reportInterval is the least time between two reports, for a burst of edits.
	reportInterval = 100 * time.Millisecond
	// logInterval is how soon the same trouble is logged again.
	logInterval = 30 * time.Second
)

// reporter keeps this replica's report in its Lease.
type reporter struct {
	cluster *cluster
	loader  *loader
	monitor *monitor

	written   string
	writtenAt time.Time
}

func (c *cluster) ownLease() string { return c.instance + "-replica-" + string(c.self.uid) }

// run reports until ctx ends, and then removes the Lease.
func (r *reporter) run(ctx context.Context) {
	// A write that was cut short could still land after the removal.
	uninterrupted := context.WithoutCancel(ctx)
	defer r.leave(uninterrupted)
	complain := rate.Sometimes{Interval: logInterval}
	samples := time.Tick(sampleInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-samples:
		case <-r.loader.reloaded:
		}
		if err := r.refresh(uninterrupted); err != nil {
			complain.Do(func() {
				r.cluster.log.Warn("cannot report to the leader; the loaded policies stay in force", "error", err)
			})
		}
		wait(ctx, time.After(reportInterval))
	}
}

// introduce reports what is known before any policy is, so that a restart does not clear a quota's warning.
func (r *reporter) introduce(ctx context.Context) error {
	text, err := json.Marshal(report{InMemory: r.monitor.stores.InMemory()})
	if err != nil {
		return err
	}
	return r.write(ctx, string(text))
}

func (r *reporter) refresh(ctx context.Context) error {
	text, err := json.Marshal(r.monitor.report(r.loader.published.Load(), time.Now()))
	if err != nil || string(text) == r.written && time.Since(r.writtenAt) < r.cluster.timing.heartbeat {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return r.write(ctx, string(text))
}

func (r *reporter) write(ctx context.Context, text string) error {
	c := r.cluster
	lease := coordinationapply.Lease(c.ownLease(), c.namespace).
		WithLabels(map[string]string{instanceLabel: c.instance}).
		WithAnnotations(map[string]string{reportAnnotation: text}).
		WithSpec(coordinationapply.LeaseSpec().WithHolderIdentity(c.self.name).WithRenewTime(metav1.NowMicro()))
	if c.self.inPod {
		lease.WithOwnerReferences(metaapply.OwnerReference().WithAPIVersion("v1").WithKind("Pod").WithName(c.self.name).WithUID(c.self.uid))
	}
	r.written = "" // After an error, nobody knows what the Lease holds.
	_, err := c.leases.Apply(ctx, lease, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	if err == nil {
		r.written, r.writtenAt = text, time.Now()
	}
	return err
}

func (r *reporter) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := r.cluster.leases.Delete(ctx, r.cluster.ownLease(), metav1.DeleteOptions{}); err != nil {
		r.cluster.log.Warn("cannot remove this replica's Lease; the leader will", "error", err)
	}
}
