package controllers

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/internal/policy"
)

// publishInterval is the least time between two publications. Each costs as much as there are
// policies, so a burst of changes has to share a few.
const publishInterval = 50 * time.Millisecond

// verdict is what became of one generation of an object.
type verdict struct {
	uid        types.UID
	generation int64
	faults     field.ErrorList

	// The object's latest valid spec, if it has had one since this process started.
	inForce           *policy.Policy
	inForceGeneration int64

	published bool
}

func (v verdict) describes(object *v1alpha1.RateLimitPolicy) bool {
	return v.uid == object.UID && v.generation == object.Generation
}

// loader compiles each policy that changes, and publishes the set in force.
type loader struct {
	informers     cache.Informers
	rootNamespace string
	log           *slog.Logger
	publish       func([]*policy.Policy)
	changed       chan struct{}

	mu          sync.Mutex
	verdicts    map[types.NamespacedName]*verdict
	onPublished func(types.NamespacedName)
}

func newLoader(informers cache.Informers, opts Options) *loader {
	return &loader{
		informers:     informers,
		rootNamespace: opts.RootNamespace,
		log:           opts.Log,
		publish:       opts.Publish,
		changed:       make(chan struct{}, 1),
		verdicts:      map[types.NamespacedName]*verdict{},
		onPublished:   func(types.NamespacedName) {},
	}
}

// NeedLeaderElection is false because every replica serves.
func (l *loader) NeedLeaderElection() bool { return false }

// Start publishes once every policy is loaded, and after each change until ctx ends.
func (l *loader) Start(ctx context.Context) error {
	loaded, err := l.watch(ctx)
	if err != nil {
		return fmt.Errorf("watch policies: %w", err)
	}
	if !wait(ctx, loaded) {
		return nil
	}
	l.signalChange() // An empty cluster is news too.
	for wait(ctx, l.changed) {
		l.publishAll()
		wait(ctx, time.After(publishInterval))
	}
	return nil
}

func wait[T any](ctx context.Context, event <-chan T) (happened bool) {
	select {
	case <-event:
		return true
	case <-ctx.Done():
		return false
	}
}

func (l *loader) watch(ctx context.Context) (loaded <-chan struct{}, err error) {
	informer, err := l.informers.GetInformer(ctx, &v1alpha1.RateLimitPolicy{}, cache.BlockUntilSynced(false))
	if err != nil {
		return nil, err
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { l.load(object.(*v1alpha1.RateLimitPolicy)) },
		UpdateFunc: func(_, object any) { l.load(object.(*v1alpha1.RateLimitPolicy)) },
		DeleteFunc: l.remove,
	})
	if err != nil {
		return nil, err
	}
	return registration.HasSyncedChecker().Done(), nil
}

// load and remove are called by the informer, one at a time.
func (l *loader) load(object *v1alpha1.RateLimitPolicy) {
	name := client.ObjectKeyFromObject(object)
	last := l.verdict(name)
	if last.describes(object) {
		return
	}
	next := &verdict{uid: object.UID, generation: object.Generation}
	if compiled, faults := policy.Compile(object, l.rootNamespace); len(faults) == 0 {
		next.inForce, next.inForceGeneration = compiled, object.Generation
	} else {
		next.faults = faults
		if last.uid == object.UID {
			next.inForce, next.inForceGeneration = last.inForce, last.inForceGeneration
		}
		l.log.Error("invalid policy", "policy", name.String(), "generation", object.Generation, "reason", next.rejection())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.verdicts[name] = next
	l.signalChange()
}

func (l *loader) remove(object any) {
	name, err := toolscache.DeletionHandlingObjectToName(object)
	if err != nil {
		l.log.Error("cannot tell which policy was deleted", "error", err)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.verdicts, name.AsNamespacedName())
	l.signalChange()
}

func (l *loader) signalChange() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

func (l *loader) publishAll() {
	policies, fresh := l.snapshot()
	l.publish(policies)
	l.log.Info("loaded policies", "policies", len(policies))

	l.mu.Lock()
	defer l.mu.Unlock()
	for name, v := range fresh {
		v.published = true
		l.onPublished(name)
	}
}

// snapshot returns the policies in force, and the verdicts that publishing them will make true.
func (l *loader) snapshot() ([]*policy.Policy, map[types.NamespacedName]*verdict) {
	l.mu.Lock()
	defer l.mu.Unlock()
	policies := make([]*policy.Policy, 0, len(l.verdicts))
	fresh := map[types.NamespacedName]*verdict{}
	for name, v := range l.verdicts {
		if v.inForce != nil {
			policies = append(policies, v.inForce)
		}
		if !v.published {
			fresh[name] = v
		}
	}
	return policies, fresh
}

// subscribe has notify called for each verdict that is published from now on. It must not block.
func (l *loader) subscribe(notify func(types.NamespacedName)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.onPublished = notify
}

// verdict returns the zero verdict for a name that is not known.
func (l *loader) verdict(name types.NamespacedName) verdict {
	l.mu.Lock()
	defer l.mu.Unlock()
	if v, ok := l.verdicts[name]; ok {
		return *v
	}
	return verdict{}
}

func (l *loader) invalid() (count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, v := range l.verdicts {
		if len(v.faults) > 0 {
			count++
		}
	}
	return count
}
