package controllers

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
)

// listing is how the attempts to list a kind have gone.
type listing int

const (
	pending listing = iota
	complete
	notInstalled
	forbidden
	failing
)

// catalog has the names of one kind's objects, and of their sections. It is the store of a reflector.
type catalog struct {
	kind    targetKind
	cluster *cluster
	wanted  signal       // raised by each look-up
	changed *atomic.Bool // set when a look-up may have a new answer

	mu       sync.Mutex
	listing  listing
	sections map[toolscache.ObjectName][]string
}

func (c *catalog) lookUp(name toolscache.ObjectName) (sections []string, exists bool, state listing) {
	c.wanted.raise()
	c.mu.Lock()
	defer c.mu.Unlock()
	sections, exists = c.sections[name]
	return sections, exists, c.listing
}

// watch starts with the first look-up, so a kind that no policy targets costs nothing.
// Asking again is how it learns of a new CRD or right, as that needs no right to watch either.
func (c *catalog) watch(ctx context.Context) {
	if !wait(ctx, c.wanted) {
		return
	}
	// The reflector would log every attempt. A watch that breaks is followed by a list, whose failure is logged once.
	ctx = logr.NewContext(ctx, logr.Discard())
	for ctx.Err() == nil {
		_ = toolscache.NewReflector(c.source(), &target{}, c, 0).ListAndWatchWithContext(ctx)
		wait(ctx, time.After(c.cluster.timing.relist))
	}
}

func (c *catalog) source() toolscache.ListerWatcher {
	source := toolscache.NewFilteredListWatchFromClient(c.cluster.gateways, c.kind.resource, metav1.NamespaceAll, neverStale)
	return &toolscache.ListWatch{
		WatchFuncWithContext: source.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := source.ListWithContext(ctx, options)
			if err != nil && ctx.Err() == nil {
				c.fail(err)
			}
			return list, err
		},
	}
}

func (c *catalog) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := failing
	switch {
	case apierrors.IsNotFound(err):
		state = notInstalled
	case apierrors.IsForbidden(err):
		state = forbidden
	case c.listing != pending:
		return // What was known outlasts trouble at the API server.
	}
	if state != c.listing {
		c.cluster.log.Warn("cannot list a kind that policies target; they stay in force", "kind", c.kind.name, "error", err)
		c.listing, c.sections = state, nil
		c.changed.Store(true)
	}
}

func (c *catalog) Replace(items []any, _ string) error {
	sections := make(map[toolscache.ObjectName][]string, len(items))
	for _, item := range items {
		object := item.(*target)
		sections[toolscache.MetaObjectToName(object)] = object.sectionNames()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listing, c.sections = complete, sections
	c.changed.Store(true)
	return nil
}

func (c *catalog) Add(item any) error { return c.Update(item) }

func (c *catalog) Update(item any) error {
	object := item.(*target)
	name, sections := toolscache.MetaObjectToName(object), object.sectionNames()
	c.mu.Lock()
	defer c.mu.Unlock()
	if last, known := c.sections[name]; !known || !slices.Equal(last, sections) {
		c.sections[name] = sections
		c.changed.Store(true)
	}
	return nil
}

func (c *catalog) Delete(item any) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.sections, toolscache.MetaObjectToName(item.(*target)))
	c.changed.Store(true)
	return nil
}

func (*catalog) Resync() error { return nil }
