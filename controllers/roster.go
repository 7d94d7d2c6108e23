package controllers

// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=headgate,resources=leases,verbs=list;watch;delete
// +kubebuilder:rbac:groups="",namespace=headgate,resources=pods,verbs=get

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// replica is one that serves, or is about to.
type replica struct {
	name   string
	report *report
	// silent is set if its Pod is ready, but its report is old.
	silent bool
}

// roster is the leader's view of the replicas. It is for one goroutine.
type roster struct {
	cluster   *cluster
	leases    toolscache.Store
	sightings map[string]*sighting
}

// sighting is the latest version of a Lease. Its times are the leader's, so clocks need not agree.
type sighting struct {
	lease      *coordinationv1.Lease
	report     *report
	at         time.Time
	inquiredAt time.Time
	absent     bool
}

func newRoster(c *cluster) *roster {
	return &roster{cluster: c, leases: toolscache.NewStore(toolscache.MetaNamespaceKeyFunc)}
}

func (r *roster) watch(ctx context.Context) {
	c := r.cluster
	follow(ctx, toolscache.NewFilteredListWatchFromClient(c.client.CoordinationV1().RESTClient(), "leases", c.namespace, func(options *metav1.ListOptions) {
		options.LabelSelector = instanceLabel + "=" + c.instance
		neverStale(options)
	}), &coordinationv1.Lease{}, r.leases)
}

// survey returns the replicas by name, or nil if it cannot tell.
//
// The leader's own Lease comes through the same watch, in order. So once it shows an edit, every
// replica that joined before the edit shows too; and if the watch stalls, nobody seems silent.
func (r *roster) survey(ctx context.Context) (replicas []replica) {
	r.read(time.Now())
	own := r.sightings[r.cluster.ownLease()]
	if own == nil {
		return nil
	}
	for _, s := range r.sightings {
		silent := own.at.Sub(s.at) > r.cluster.timing.silence
		if silent && time.Since(s.inquiredAt) > r.cluster.timing.heartbeat {
			s.absent, s.inquiredAt = r.inquire(ctx, s.lease), time.Now()
		}
		if !s.absent {
			replicas = append(replicas, replica{name: ptr.Deref(s.lease.Spec.HolderIdentity, s.lease.Name), report: s.report, silent: silent})
		}
	}
	slices.SortFunc(replicas, func(a, b replica) int { return cmp.Compare(a.name, b.name) })
	return replicas
}

func (r *roster) read(now time.Time) {
	sightings := map[string]*sighting{}
	for _, item := range r.leases.List() {
		lease := item.(*coordinationv1.Lease)
		s := r.sightings[lease.Name]
		if s == nil || s.lease.ResourceVersion != lease.ResourceVersion {
			s = &sighting{lease: lease, report: r.decode(lease, s), at: now}
		}
		sightings[lease.Name] = s
	}
	r.sightings = sightings
}

// decode returns the same pointer for the same report, so that a mere heartbeat changes nothing.
func (r *roster) decode(lease *coordinationv1.Lease, last *sighting) *report {
	text := lease.Annotations[reportAnnotation]
	if last != nil && last.lease.Annotations[reportAnnotation] == text {
		return last.report
	}
	var decoded report
	if err := json.Unmarshal([]byte(text), &decoded); err != nil {
		r.cluster.log.Warn("cannot read a replica's report", "lease", lease.Name, "error", err)
		return &report{}
	}
	return &decoded
}

// inquire reports whether a silent replica is known to get no traffic, and removes its Lease if it is gone for good.
func (r *roster) inquire(ctx context.Context, lease *coordinationv1.Lease) (absent bool) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pod, err := r.runningPod(ctx, lease)
	if err != nil {
		r.cluster.log.Warn("cannot tell whether a silent replica is ready", "lease", lease.Name, "error", err)
		return false
	}
	if pod != nil {
		return !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
	}
	err = r.cluster.leases.Delete(ctx, lease.Name, *metav1.NewRVDeletionPrecondition(lease.ResourceVersion))
	if err != nil && !apierrors.IsNotFound(err) {
		r.cluster.log.Warn("cannot remove a dead replica's Lease", "lease", lease.Name, "error", err)
	}
	return !apierrors.IsConflict(err)
}

// runningPod returns nil if the replica's Pod has ended, or it never had one.
func (r *roster) runningPod(ctx context.Context, lease *coordinationv1.Lease) (*corev1.Pod, error) {
	if len(lease.OwnerReferences) == 0 {
		return nil, nil
	}
	owner := lease.OwnerReferences[0]
	pod, err := r.cluster.client.CoreV1().Pods(lease.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case pod.UID != owner.UID, pod.Status.Phase == corev1.PodFailed, pod.Status.Phase == corev1.PodSucceeded:
		return nil, nil
	}
	return pod, nil
}
