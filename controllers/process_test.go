package controllers

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/internal/policy"
)

var (
	validSpec   = windowWith("cost: 1")
	editedSpec  = windowWith("cost: 2")
	invalidSpec = windowWith("when: {cel: 'request.nope'}")

	quickTiming = timing{
		heartbeat: 500 * time.Millisecond, silence: 4 * time.Second,
		leaseDuration: 6 * time.Second, renewDeadline: 4 * time.Second, retryPeriod: 200 * time.Millisecond,
		relist: 100 * time.Millisecond,
	}
)

// process is a Controller that has only the rights in config/rbac, on a network that a test can cut.
type process struct {
	*Controller
	fakeStores
	t *testing.T
	// beforeStatusWrite, if set before the start, can hold a write up.
	beforeStatusWrite func(*http.Request)
	statusWrites      atomic.Int64
	stop              func()

	dialer *connrotation.Dialer
	cut    atomic.Bool

	mu           sync.Mutex
	publications [][]*policy.Policy
}

type fakeStores struct {
	err      atomic.Pointer[error]
	dropped  atomic.Uint64
	inMemory bool
}

func (s *fakeStores) InMemory() bool    { return s.inMemory }
func (s *fakeStores) Err() error        { return ptr.Deref(s.err.Load(), nil) }
func (s *fakeStores) Dropped() uint64   { return s.dropped.Load() }
func (s *fakeStores) fail(cause string) { s.err.Store(new(errors.New(cause))) }

func newProcess(t *testing.T, edits ...func(*Options)) *process {
	t.Helper()
	p := &process{t: t}
	p.dialer = connrotation.NewDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		if p.cut.Load() {
			return nil, errors.New("the network is cut")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	})
	options := Options{
		Config: configFor("headgate"), RootNamespace: root, Instance: "headgate",
		Stores: &p.fakeStores, Log: slog.New(slog.DiscardHandler), Publish: p.publish,
	}
	options.Config.Dial = p.dialer.DialContext
	options.Config.Wrap(p.countStatusWrites)
	for _, edit := range edits {
		edit(&options)
	}
	var err error
	p.Controller, err = New(options)
	must(t, err)
	p.cluster.timing = quickTiming
	return p
}

// inPod creates a Pod that is ready.
func inPod(t *testing.T, name string) func(*Options) {
	t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: root, Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "headgate", Image: "headgate"}}},
	}
	create(t, pod)
	setPodReady(t, name, corev1.ConditionTrue)
	return func(o *Options) { o.PodName, o.PodUID = pod.Name, pod.UID }
}

func setPodReady(t *testing.T, name string, ready corev1.ConditionStatus) {
	t.Helper()
	var pod corev1.Pod
	must(t, admin.Get(t.Context(), client.ObjectKey{Namespace: root, Name: name}, &pod))
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
	must(t, admin.Status().Update(t.Context(), &pod))
}

// start returns after the first publication.
func (p *process) start() *process {
	p.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- p.Run(ctx) }()
	p.stop = sync.OnceFunc(func() {
		p.cut.Store(false) // so that it leaves no Lease to the next test
		cancel()
		if err := <-ended; err != nil {
			p.t.Error(err)
		}
	})
	p.t.Cleanup(p.stop)
	eventually(p.t, "the first publication", func() bool { return len(p.published()) > 0 })
	return p
}

func (p *process) startAsLeader() *process {
	p.t.Helper()
	p.start()
	eventually(p.t, "the replica leads", p.leads)
	return p
}

func (p *process) leads() bool { return holderOf(p.t, "headgate-leader") == p.cluster.self.name }

func (p *process) hasLease() bool { return holderOf(p.t, p.cluster.ownLease()) != "" }

func holderOf(t *testing.T, name string) string {
	t.Helper()
	var lease coordinationv1.Lease
	must(t, client.IgnoreNotFound(admin.Get(t.Context(), client.ObjectKey{Namespace: root, Name: name}, &lease)))
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

func (p *process) disconnect() {
	p.cut.Store(true)
	p.dialer.CloseAll()
}

func (p *process) reconnect() { p.cut.Store(false) }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// countStatusWrites counts those that succeed.
func (p *process) countStatusWrites(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		isStatus := strings.HasSuffix(request.URL.Path, "/status")
		if isStatus && p.beforeStatusWrite != nil {
			p.beforeStatusWrite(request)
		}
		response, err := next.RoundTrip(request)
		if isStatus && err == nil && response.StatusCode == http.StatusOK {
			p.statusWrites.Add(1)
		}
		return response, err
	})
}

func (p *process) publish(policies []*policy.Policy) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.publications = append(p.publications, policies)
}

func (p *process) published() [][]*policy.Policy {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.publications
}

func (p *process) inForce(name string) *policy.Policy {
	publications := p.published()
	for _, compiled := range publications[len(publications)-1] {
		if compiled.Name() == "default/"+name {
			return compiled
		}
	}
	return nil
}

// create makes an object for the length of the test.
func create(t *testing.T, object client.Object) {
	t.Helper()
	must(t, admin.Create(t.Context(), object))
	t.Cleanup(func() { must(t, client.IgnoreNotFound(admin.Delete(context.Background(), object))) })
}

// apply creates or edits a policy, for the length of the test.
func apply(t *testing.T, name, spec string) {
	t.Helper()
	must(t, admin.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(newObject(t, name, spec)), client.FieldOwner("test")))
	t.Cleanup(func() { must(t, client.IgnoreNotFound(admin.Delete(context.Background(), newObject(t, name, "")))) })
}

func fetch(t *testing.T, name string) *v1alpha1.RateLimitPolicy {
	t.Helper()
	var object v1alpha1.RateLimitPolicy
	must(t, admin.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: name}, &object))
	return &object
}

// await waits until a condition of a policy's current generation has this reason, and these words.
func await(t *testing.T, name, kind, reason string, inMessage ...string) {
	t.Helper()
	var got *metav1.Condition
	defer func() {
		if t.Failed() {
			t.Logf("%s has %+v", name, got)
		}
	}()
	eventually(t, name+" is "+kind+" for the reason "+reason, func() bool {
		object := fetch(t, name)
		got = meta.FindStatusCondition(object.Status.Conditions, kind)
		return got != nil && got.ObservedGeneration == object.Generation && got.Reason == reason && containsAll(got.Message, inMessage...)
	})
}

func awaitEnforced(t *testing.T, name string) {
	t.Helper()
	await(t, name, v1alpha1.ConditionEnforced, v1alpha1.ReasonEnforced)
}

func containsAll(text string, parts ...string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}
