package controllers

// +kubebuilder:rbac:groups=headgate.dev,resources=ratelimitpolicies/status,verbs=patch

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"headgate.dev/headgate/api/v1alpha1"
)

const (
	surveyInterval = 100 * time.Millisecond
	statusWriters  = 2
	// spreadTime is how long an edit's status waits for replicas and targets, which most often saves a write.
	spreadTime = time.Second
)

// leader writes status for one term.
type leader struct {
	cluster  *cluster
	loader   *loader
	targets  *targets
	replicas atomic.Pointer[[]replica]
	queue    priorityqueue.PriorityQueue[toolscache.ObjectName]
	events   record.EventRecorder
	complain rate.Sometimes
}

// lead keeps every policy's status true until ctx ends.
func lead(ctx context.Context, c *cluster, loader *loader) {
	l := &leader{cluster: c, loader: loader, targets: newTargets(c), events: c.newRecorder(ctx), complain: rate.Sometimes{Interval: logInterval}}
	l.queue = priorityqueue.New("", func(o *priorityqueue.Opts[toolscache.ObjectName]) {
		o.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[toolscache.ObjectName](100*time.Millisecond, 30*time.Second)
	})
	roster := newRoster(c)
	var work sync.WaitGroup
	work.Go(func() { roster.watch(ctx) })
	work.Go(func() { l.targets.watch(ctx) })
	for range statusWriters {
		work.Go(func() {
			for l.writeNext(ctx) {
				continue
			}
		})
	}
	l.findOutdated(ctx, roster)
	l.queue.ShutDown()
	work.Wait()
}

// findOutdated looks at a policy when it or any target changes, and at all of them when a report does.
func (l *leader) findOutdated(ctx context.Context, roster *roster) {
	checked := &snapshot{}
	for surveys := time.Tick(surveyInterval); wait(ctx, surveys); {
		replicas := roster.survey(ctx)
		if replicas == nil {
			continue
		}
		if last := l.replicas.Swap(&replicas); last == nil || !slices.Equal(*last, replicas) {
			checked = &snapshot{}
		}
		current, targetsChanged := l.loader.published.Load(), l.targets.changed.Swap(false)
		if current == checked && !targetsChanged {
			continue
		}
		for name, e := range current.entries {
			if e == checked.entries[name] && (!targetsChanged || !e.hasTargets()) {
				continue
			}
			if _, changed := statusOf(e, replicas, l.targets.check(e)); changed {
				// The latest edit goes first, ahead of any backlog.
				l.queue.AddWithOpts(priorityqueue.AddOpts{Priority: new(int(e.revision))}, name)
			}
		}
		checked = current
	}
}

func (l *leader) writeNext(ctx context.Context) (more bool) {
	name, priority, closed := l.queue.GetWithPriority()
	if closed {
		return false
	}
	defer l.queue.Done(name)
	later, err := l.reconcile(ctx, name)
	switch {
	case ctx.Err() != nil:
		return false
	case err != nil:
		l.complain.Do(func() { l.cluster.log.Warn("cannot write status; trying again", "policy", name.String(), "error", err) })
		l.queue.AddWithOpts(priorityqueue.AddOpts{RateLimited: true, Priority: &priority}, name)
	case later > 0:
		l.queue.AddWithOpts(priorityqueue.AddOpts{After: later, Priority: &priority}, name)
	default:
		l.queue.Forget(name)
	}
	return true
}

// reconcile writes one policy's status if it has changed, or says how much later to.
func (l *leader) reconcile(ctx context.Context, name toolscache.ObjectName) (later time.Duration, err error) {
	e := l.loader.published.Load().entries[name]
	if e == nil {
		return 0, nil
	}
	status, changed := statusOf(e, *l.replicas.Load(), l.targets.check(e))
	if !changed {
		return 0, nil
	}
	reason := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionEnforced).Reason
	mayResolve := reason == v1alpha1.ReasonReplicasLagging || reason == v1alpha1.ReasonTargetNotFound
	if later := spreadTime - time.Since(e.seenAt); mayResolve && later > 0 {
		return later, nil
	}
	if status.LastAccepted != e.object.Status.LastAccepted {
		if status.LastAccepted.Spec, err = pack(e.inForce.spec); err != nil {
			return 0, err
		}
	}
	if err = l.write(ctx, e.object, status); err == nil {
		announce(l.events, e.object, status)
	} else if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return 0, nil // The watch is bringing what has changed.
	}
	return 0, err
}

func (l *leader) write(ctx context.Context, object *v1alpha1.RateLimitPolicy, status v1alpha1.RateLimitPolicyStatus) error {
	patch, err := json.Marshal([]map[string]any{
		{"op": "replace", "path": "/metadata/resourceVersion", "value": object.ResourceVersion},
		{"op": "add", "path": "/status", "value": status},
	})
	if err != nil {
		return err
	}
	return l.cluster.policies.Patch(types.JSONPatchType).Namespace(object.Namespace).Resource(policyResource).Name(object.Name).
		SubResource("status").Param("fieldManager", fieldManager).Timeout(requestTimeout).Body(patch).Do(ctx).Error()
}
