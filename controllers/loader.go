package controllers

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	toolscache "k8s.io/client-go/tools/cache"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/internal/policy"
)

// publishInterval is the least time between two publications. Each costs as much as there are
// policies, so a burst of changes has to share a few.
const publishInterval = 50 * time.Millisecond

type entries = map[toolscache.ObjectName]*entry

// snapshot is every policy as of one resource version, which for a custom resource is a number that grows.
type snapshot struct {
	revision int64
	entries  entries
}

func revisionOf(resourceVersion string) (int64, error) {
	return strconv.ParseInt(resourceVersion, 10, 64)
}

// loader compiles each policy that changes, and publishes the set in force. It never waits for the API server.
//
// It is the store of a reflector, whose calls come one at a time. Only they change next, so they read it unlocked.
type loader struct {
	scope   policy.Scope
	log     *slog.Logger
	publish func([]*policy.Policy)

	published atomic.Pointer[snapshot]
	loaded    chan struct{} // closed after the first publication
	reloaded  signal        // raised after each

	changed  signal
	compiled atomic.Int64 // since the last publication

	mu          sync.Mutex
	next        snapshot
	nextDiffers bool // in more than status
}

func newLoader(opts Options) *loader {
	l := &loader{
		scope: opts.scope(), log: opts.Log, publish: opts.Publish,
		loaded: make(chan struct{}), reloaded: newSignal(), changed: newSignal(),
	}
	l.published.Store(&snapshot{})
	return l
}

func (l *loader) run(ctx context.Context) {
	markLoaded := sync.OnceFunc(func() { close(l.loaded) })
	for wait(ctx, l.changed) {
		l.publishNext()
		markLoaded()
		wait(ctx, time.After(publishInterval))
	}
}

func (l *loader) publishNext() {
	l.mu.Lock()
	next, differs := &snapshot{l.next.revision, maps.Clone(l.next.entries)}, l.nextDiffers
	l.nextDiffers = false
	l.mu.Unlock()
	if differs {
		policies := next.inForce()
		l.publish(policies)
		l.log.Info("loaded policies", "policies", len(policies), "compiled", l.compiled.Swap(0))
		defer l.reloaded.raise()
	}
	l.published.Store(next)
}

func (s *snapshot) inForce() []*policy.Policy {
	policies := make([]*policy.Policy, 0, len(s.entries))
	for _, e := range s.entries {
		if e.inForce != nil {
			policies = append(policies, e.inForce.compiled)
		}
	}
	return policies
}

// Replace takes a complete list: the first, or one after a break in the watch.
func (l *loader) Replace(items []any, resourceVersion string) error {
	listRevision, err := revisionOf(resourceVersion)
	if err != nil {
		return err
	}
	listed := make(entries, len(items))
	for _, item := range items {
		object := item.(*v1alpha1.RateLimitPolicy).DeepCopy() // Or one object would keep its whole list in memory.
		name := toolscache.MetaObjectToName(object)
		revision, err := revisionOf(object.ResourceVersion)
		if err != nil {
			return err
		}
		listed[name] = l.load(object, revision, l.next.entries[name])
	}
	l.change(true, func() { l.next = snapshot{listRevision, listed} })
	return nil
}

func (l *loader) Add(item any) error { return l.Update(item) }

func (l *loader) Update(item any) error {
	object := item.(*v1alpha1.RateLimitPolicy)
	revision, err := revisionOf(object.ResourceVersion)
	if err != nil {
		return err
	}
	name := toolscache.MetaObjectToName(object)
	last := l.next.entries[name]
	e := l.load(object, revision, last)
	differs := last == nil || last.revision != e.revision || last.inForce != e.inForce
	l.change(differs, func() { l.next.revision, l.next.entries[name] = revision, e })
	return nil
}

func (l *loader) Delete(item any) error {
	l.change(true, func() { delete(l.next.entries, toolscache.MetaObjectToName(item.(metav1.Object))) })
	return nil
}

func (*loader) Resync() error { return nil }

func (l *loader) change(differs bool, apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
	l.nextDiffers = l.nextDiffers || differs
	l.changed.raise()
}

// load returns the entry that follows last, which may be nil or about an earlier object of this name.
func (l *loader) load(object *v1alpha1.RateLimitPolicy, revision int64, last *entry) *entry {
	object.Annotations, object.ManagedFields = nil, nil // kubectl keeps a second copy of the spec there.
	var e entry
	if last != nil && last.object.UID == object.UID {
		e = *last
	}
	edited := e.object == nil || e.object.Generation != object.Generation
	if edited {
		compiled, faults := l.compile(object, object.Generation, object.Spec)
		e.revision, e.seenAt, e.faults, e.inForce = revision, time.Now(), describeFaults(faults), cmp.Or(compiled, e.inForce)
	} else {
		object.Spec = e.object.Spec // One copy is enough.
	}
	if e.object = object; e.prefersStatus() {
		e.inForce = cmp.Or(l.restore(object), e.inForce)
	}
	if edited && !e.valid() {
		l.log.Error("invalid policy", "policy", toolscache.MetaObjectToName(object).String(), "generation", object.Generation, "reason", e.rejection())
	}
	return &e
}

func (l *loader) compile(object *v1alpha1.RateLimitPolicy, generation int64, spec v1alpha1.RateLimitPolicySpec) (*version, field.ErrorList) {
	l.compiled.Add(1)
	compiled, faults := l.scope.Compile(&v1alpha1.RateLimitPolicy{ObjectMeta: object.ObjectMeta, Spec: spec})
	if len(faults) > 0 {
		return nil, faults
	}
	return &version{generation: generation, spec: spec, summary: summarize(spec.Limits), keySet: keySetID(spec), compiled: compiled}, nil
}

// restore validates the spec that is kept in status like any other. It returns nil if that fails.
func (l *loader) restore(object *v1alpha1.RateLimitPolicy) *version {
	kept := object.Status.LastAccepted
	spec, err := unpack(kept.Spec)
	if err == nil {
		restored, faults := l.compile(object, kept.Generation, spec)
		if restored != nil {
			return restored
		}
		err = errors.New(describeFaults(faults))
	}
	l.log.Error("cannot use the last accepted spec", "policy", toolscache.MetaObjectToName(object).String(), "error", err)
	return nil
}
