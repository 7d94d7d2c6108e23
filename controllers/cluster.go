package controllers

// +kubebuilder:rbac:groups=headgate.dev,resources=ratelimitpolicies,verbs=list;watch

import (
	"context"
	"log/slog"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	utilwait "k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"headgate.dev/headgate/api/v1alpha1"
)

const (
	policyResource = "ratelimitpolicies"
	fieldManager   = "headgate"
	requestTimeout = 5 * time.Second
)

// cluster is the API server, and who this replica is there.
type cluster struct {
	host     string
	client   *builtIn
	policies rest.Interface
	gateways rest.Interface
	leases   coordinationclient.LeaseInterface

	namespace, instance string
	self                identity
	timing              timing
	log                 *slog.Logger
}

// identity tells a replica from the others. In a Pod it outlasts a restart of the container.
type identity struct {
	name  string
	uid   types.UID
	inPod bool
}

func newCluster(opts Options) (*cluster, error) {
	config := rest.CopyConfig(opts.Config)
	config.QPS = -1 // Few calls are made at a time, and the API server has its own flow control.
	client, err := newBuiltIn(config)
	if err != nil {
		return nil, err
	}
	policies, err := newClient(*config, v1alpha1.GroupVersion, v1alpha1.AddToScheme)
	if err != nil {
		return nil, err
	}
	gateways, err := newClient(*config, gatewayVersion, addTargetKinds)
	if err != nil {
		return nil, err
	}
	self, err := newIdentity(opts)
	return &cluster{
		host: config.Host, client: client, policies: policies, gateways: gateways, leases: client.CoordinationV1().Leases(opts.RootNamespace),
		namespace: opts.RootNamespace, instance: opts.Instance, self: self, timing: defaultTiming, log: opts.Log,
	}, err
}

func newClient(config rest.Config, version schema.GroupVersion, addKinds func(*runtime.Scheme) error) (rest.Interface, error) {
	scheme := runtime.NewScheme()
	if err := addKinds(scheme); err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion = "/apis", &version
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent = rest.DefaultKubernetesUserAgent()
	return rest.RESTClientFor(&config)
}

func newIdentity(opts Options) (identity, error) {
	if opts.PodName != "" {
		return identity{name: opts.PodName, uid: opts.PodUID, inPod: true}, nil
	}
	host, err := os.Hostname()
	uid := uuid.NewUUID()
	return identity{name: host + "_" + string(uid[:8]), uid: uid}, err
}

func (c *cluster) policySource() toolscache.ListerWatcher {
	return toolscache.NewFilteredListWatchFromClient(c.policies, policyResource, metav1.NamespaceAll, neverStale)
}

// neverStale keeps a first list from being answered by a cache of any age.
func neverStale(options *metav1.ListOptions) {
	if options.ResourceVersion == "0" {
		options.ResourceVersion = ""
	}
}

// follow keeps a store up to date until ctx ends. Unlike an informer, it hands over a fresh
// list in one step with its revision, and is back within seconds of the API server.
func follow(ctx context.Context, source toolscache.ListerWatcher, kind runtime.Object, store toolscache.ReflectorStore) {
	backoff := &utilwait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 3}
	toolscache.NewReflectorWithOptions(source, kind, store, toolscache.ReflectorOptions{Backoff: backoff}).RunWithContext(ctx)
}
