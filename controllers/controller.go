// Package controllers loads a cluster's policies, and reports on each in its status.
//
// The loader compiles and publishes, and never waits for the API server to take a write.
// The status writer only reports what the loader has published.
package controllers

//go:generate go tool controller-gen rbac:roleName=headgate paths=./... output:rbac:dir=../config/rbac

// +kubebuilder:rbac:groups=headgate.dev,resources=ratelimitpolicies,verbs=list;watch
// +kubebuilder:rbac:groups=headgate.dev,resources=ratelimitpolicies/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch
// +kubebuilder:rbac:groups="",namespace=headgate,resources=pods,verbs=get
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=headgate,resources=leases,verbs=create;list;watch;patch;delete
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=headgate,resources=leases,resourceNames=headgate-leader,verbs=get;update

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/controllers/webhook"
	"headgate.dev/headgate/internal/policy"
)

const shutdownTimeout = 5 * time.Second

// Options configures a Controller. Every field is required.
type Options struct {
	Config *rest.Config
	// RootNamespace is the one namespace whose policies may be global.
	RootNamespace     string
	Instance, PodName string
	PodUID            types.UID
	Webhook           webhook.Options
	Stores            any
	Log               *slog.Logger
	// Publish gets the complete set of policies in force: first when all are loaded, then after
	// changes. Calls never overlap, and a policy that has not changed is the same *Policy.
	Publish func([]*policy.Policy)
}

// Controller serves the policies of a cluster. It opens no ports.
type Controller struct {
	manager manager.Manager
	loader  *loader
	webhook *webhook.Server
}

// The Kubernetes libraries each have one logger for the process, which is unsafe to replace once in use.
var routeLibraryLogs sync.Once

// New prepares a Controller without contacting the API server.
func New(opts Options) (*Controller, error) {
	log := logr.FromSlogHandler(opts.Log.Handler())
	routeLibraryLogs.Do(func() {
		ctrllog.SetLogger(log)
		klog.SetLogger(log)
	})
	mgr, err := newManager(opts.Config, log)
	if err != nil {
		return nil, fmt.Errorf("set up the Kubernetes client: %w", err)
	}
	loader := newLoader(mgr.GetCache(), opts)
	if err := mgr.Add(loader); err != nil {
		return nil, fmt.Errorf("set up the policy loader: %w", err)
	}
	if err := addStatusWriter(mgr, loader); err != nil {
		return nil, fmt.Errorf("set up the status writer: %w", err)
	}
	c := &Controller{manager: mgr, loader: loader}
	if opts.Webhook.Listen == "" {
		return c, nil
	}
	client, err := kubernetes.NewForConfig(opts.Config)
	if err != nil {
		return nil, err
	}
	c.webhook = webhook.New(opts.Webhook, client, opts.RootNamespace, opts.Log)
	return c, mgr.Add(manager.RunnableFunc(c.webhook.Run))
}

// Ready reports whether the webhook, if there is one, lets the replica be ready.
func (c *Controller) Ready() bool { return c.webhook == nil || c.webhook.Ready() }

func newManager(config *rest.Config, log logr.Logger) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS = -1 // Status is written one call at a time, and the API server has its own flow control.
	return manager.New(config, manager.Options{
		Scheme:                  scheme,
		Logger:                  log,
		Metrics:                 metricsserver.Options{BindAddress: "0"},
		Cache:                   cache.Options{DefaultTransform: dropUnusedMetadata},
		GracefulShutdownTimeout: new(shutdownTimeout),
	})
}

// dropUnusedMetadata saves memory: kubectl keeps a second copy of the spec in an annotation.
func dropUnusedMetadata(object any) (any, error) {
	if p, ok := object.(*v1alpha1.RateLimitPolicy); ok {
		p.Annotations, p.ManagedFields = nil, nil
	}
	return object, nil
}

// Run serves until ctx ends, and then returns nil. It fails if it cannot list policies at the
// start; later, the policies stay in force while the API server is away.
func (c *Controller) Run(ctx context.Context) error {
	err := checkAccess(ctx, c.manager.GetConfig())
	if err == nil {
		return c.manager.Start(ctx)
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// Invalid returns the number of policies whose current spec has faults. It is safe to call at any time.
func (c *Controller) Invalid() int { return c.loader.invalid() }
