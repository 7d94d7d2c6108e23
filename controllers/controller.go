// Package controllers loads a cluster's policies, and reports on each in its status.
//
// On every replica the loader compiles and publishes, and the reporter writes what is in force
// and how it is going into a Lease. The elected leader folds those reports into status,
// and checks that targets exist.
// Once a replica has started, nothing here can fail in a way that stops it from serving.
package controllers

//go:generate go tool controller-gen rbac:roleName=headgate paths=./... output:rbac:dir=../config/rbac

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/controllers/webhook"
	"headgate.dev/headgate/internal/policy"
)

// Options configures a Controller.
type Options struct {
	Config *rest.Config
	// RootNamespace is the one namespace whose policies may be global. Headgate's own objects are there too.
	RootNamespace string
	// JWKSHosts are the hosts that a policy may fetch keys from.
	JWKSHosts []string
	// Instance is the name that the replicas share.
	Instance string
	// PodName and PodUID name this process's Pod in the root namespace. They are empty outside one.
	PodName string
	PodUID  types.UID
	// Webhook is off if it has no address.
	Webhook webhook.Options
	Stores  Stores
	Log     *slog.Logger
	// Publish gets the complete set of policies in force: first when all are loaded, then after
	// changes. Calls never overlap, and a policy that has not changed is the same *Policy.
	Publish func([]*policy.Policy)
}

func (o Options) scope() policy.Scope {
	return policy.Scope{RootNamespace: o.RootNamespace, InCluster: true, JWKSHosts: o.JWKSHosts}
}

// Stores tells how counting is going.
type Stores interface {
	// InMemory reports whether there is no shared store.
	InMemory() bool
	// Err returns why the shared store is out of use, or nil. Every policy's readers get to see it.
	Err() error
	// Dropped returns the number of counters that were dropped at the partition cap.
	Dropped() uint64
}

// timing is how quickly the replicas notice what no watch tells them.
type timing struct {
	// A replica reports at least every heartbeat. After silence, the leader asks whether it still serves.
	heartbeat, silence time.Duration
	// These are the election's.
	leaseDuration, renewDeadline, retryPeriod time.Duration
	// relist is how soon the leader asks again for a kind of target that it could not watch.
	relist time.Duration
}

var defaultTiming = timing{
	heartbeat: 5 * time.Second, silence: 20 * time.Second,
	leaseDuration: 15 * time.Second, renewDeadline: 10 * time.Second, retryPeriod: 2 * time.Second,
	relist: 5 * time.Second,
}

// Controller serves the policies of a cluster.
type Controller struct {
	cluster  *cluster
	loader   *loader
	reporter *reporter
	webhook  *webhook.Server
}

// The Kubernetes libraries each have one logger for the process, which is unsafe to replace once in use.
var routeLibraryLogs sync.Once

// New prepares a Controller without contacting the API server.
func New(opts Options) (*Controller, error) {
	routeLibraryLogs.Do(func() {
		log := logr.FromSlogHandler(opts.Log.Handler())
		ctrllog.SetLogger(log)
		klog.SetLogger(log)
	})
	cluster, err := newCluster(opts)
	if err != nil {
		return nil, fmt.Errorf("set up the Kubernetes client: %w", err)
	}
	c := &Controller{cluster: cluster, loader: newLoader(opts)}
	c.reporter = &reporter{cluster: cluster, loader: c.loader, monitor: &monitor{stores: opts.Stores}}
	if opts.Webhook.Listen != "" {
		c.webhook = webhook.New(opts.Webhook, cluster.client, opts.scope(), opts.Log)
	}
	return c, nil
}

// Run serves until ctx ends, and then returns nil. It fails if it cannot use the API server at
// the start; later, the policies stay in force while the API server is away.
func (c *Controller) Run(ctx context.Context) error {
	if err := c.join(ctx); errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		follow(ctx, c.cluster.policySource(), &v1alpha1.RateLimitPolicy{}, c.loader)
		return nil
	})
	group.Go(func() error { c.loader.run(ctx); return nil })
	group.Go(func() error { c.reporter.run(ctx); return nil })
	group.Go(func() error { return c.campaign(ctx) })
	if c.webhook != nil {
		group.Go(func() error { return c.webhook.Run(ctx) })
	}
	return group.Wait()
}

// Ready reports whether the webhook, if there is one, lets the replica be ready.
func (c *Controller) Ready() bool { return c.webhook == nil || c.webhook.Ready() }

// Invalid returns the number of policies whose current spec has faults. It is safe to call at any time.
func (c *Controller) Invalid() (count int) {
	for _, e := range c.loader.published.Load().entries {
		if !e.valid() {
			count++
		}
	}
	return count
}
