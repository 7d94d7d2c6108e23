package controllers

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/internal/policy"
)

var (
	validSpec   = windowWith("cost: 1")
	editedSpec  = windowWith("cost: 2")
	invalidSpec = windowWith("when: {cel: 'request.nope'}")
)

// replica is a running Controller that has only the rights in config/rbac.
type replica struct {
	*Controller
	writes atomic.Int64

	mu           sync.Mutex
	publications [][]*policy.Policy
}

// startReplica returns after the first publication. Each write to the API server first calls beforeWrite.
func startReplica(t *testing.T, beforeWrite func(context.Context)) *replica {
	t.Helper()
	r := &replica{}
	config := restrictedConfig(t)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method != http.MethodGet {
				r.writes.Add(1)
				beforeWrite(request.Context())
			}
			return next.RoundTrip(request)
		})
	})
	r.Controller = newController(t, config, func(policies []*policy.Policy) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.publications = append(r.publications, policies)
	})
	ended := make(chan error, 1)
	go func() { ended <- r.Run(t.Context()) }()
	t.Cleanup(func() { must(t, <-ended) })
	eventually(t, "the first publication", func() bool { return len(r.published()) > 0 })
	return r
}

func atOnce(context.Context)    {}
func never(ctx context.Context) { <-ctx.Done() }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func newController(t *testing.T, config *rest.Config, publish func([]*policy.Policy)) *Controller {
	t.Helper()
	c, err := New(Options{Config: config, RootNamespace: "root", Log: slog.New(slog.DiscardHandler), Publish: publish})
	must(t, err)
	return c
}

func configFor(user string) *rest.Config {
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = user
	return config
}

func restrictedConfig(t *testing.T) *rest.Config {
	t.Helper()
	role, err := os.ReadFile("../config/rbac/role.yaml")
	must(t, err)
	binding := `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: headgate},
  roleRef: {kind: ClusterRole, name: headgate}, subjects: [{kind: User, name: headgate}]}`
	for _, text := range [][]byte{role, []byte(binding)} {
		must(t, client.IgnoreAlreadyExists(admin.Create(t.Context(), parseObject(t, text))))
	}
	config := configFor("headgate")
	eventually(t, "the role is in effect", func() bool { return checkAccess(t.Context(), config) == nil })
	return config
}

func (r *replica) published() [][]*policy.Policy {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.publications
}

func (r *replica) inForce(name string) *policy.Policy {
	publications := r.published()
	for _, p := range publications[len(publications)-1] {
		if p.Name() == "default/"+name {
			return p
		}
	}
	return nil
}

// apply creates or edits a policy, for the length of the test.
func apply(t *testing.T, name, spec string) {
	t.Helper()
	must(t, admin.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(newObject(t, name, spec)), client.FieldOwner("test")))
	t.Cleanup(func() { must(t, client.IgnoreNotFound(admin.Delete(context.Background(), newObject(t, name, "")))) })
}

// expectAccepted waits for the condition of a policy's current generation, and checks it.
func expectAccepted(t *testing.T, name string, status metav1.ConditionStatus, reason string, inMessage ...string) {
	t.Helper()
	var got *metav1.Condition
	eventually(t, name+" has a current status", func() bool {
		var object v1alpha1.RateLimitPolicy
		must(t, admin.Get(t.Context(), types.NamespacedName{Namespace: "default", Name: name}, &object))
		got = meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionAccepted)
		return got != nil && got.ObservedGeneration == object.Generation
	})
	if got.Status != status || got.Reason != reason {
		t.Fatalf("%s: got %+v, want %s, %s", name, got, status, reason)
	}
	for _, want := range inMessage {
		if !strings.Contains(got.Message, want) {
			t.Errorf("%s: %q lacks %q", name, got.Message, want)
		}
	}
}

func TestAPolicyThroughItsLife(t *testing.T) {
	r := startReplica(t, atOnce)
	if first := r.published()[0]; len(first) != 0 {
		t.Fatalf("an empty cluster gave %d policies", len(first))
	}
	apply(t, "bystander", validSpec)
	apply(t, "api", validSpec)
	expectAccepted(t, "api", metav1.ConditionTrue, v1alpha1.ReasonAccepted)
	bystander, original := r.inForce("bystander"), r.inForce("api")
	if bystander == nil || original == nil {
		t.Fatal("a policy was accepted before it was in force")
	}

	apply(t, "api", invalidSpec)
	expectAccepted(t, "api", metav1.ConditionFalse, v1alpha1.ReasonInvalid, "generation 1 stays in force", "spec.limits[0].when.cel")
	if r.inForce("api") != original || r.Invalid() != 1 {
		t.Errorf("after an invalid edit: kept %t, invalid %d", r.inForce("api") == original, r.Invalid())
	}

	apply(t, "api", editedSpec)
	expectAccepted(t, "api", metav1.ConditionTrue, v1alpha1.ReasonAccepted)
	if edited := r.inForce("api"); edited == nil || edited == original || r.Invalid() != 0 {
		t.Errorf("after a valid edit: in force %v, invalid %d", edited, r.Invalid())
	}

	must(t, admin.Delete(t.Context(), newObject(t, "api", "")))
	eventually(t, "the policy is gone", func() bool { return r.inForce("api") == nil })
	if r.inForce("bystander") != bystander {
		t.Error("another policy was compiled again")
	}
}

func TestGlobalNeedsTheRootNamespace(t *testing.T) {
	r := startReplica(t, atOnce)
	apply(t, "greedy", "global: true, "+validSpec)
	expectAccepted(t, "greedy", metav1.ConditionFalse, v1alpha1.ReasonInvalid, "No spec of this policy is in force", "spec.global")
	if r.inForce("greedy") != nil {
		t.Error("the policy is in force")
	}
}

func TestLoadingDoesNotWaitForStatus(t *testing.T) {
	const count = 200
	for i := range count {
		apply(t, fmt.Sprint("p", i), validSpec)
	}
	apply(t, "bad", invalidSpec)
	r := startReplica(t, never)
	if first := r.published()[0]; len(first) != count {
		t.Errorf("the first publication has %d policies, want %d", len(first), count)
	}
	eventually(t, "a status write hangs", func() bool { return r.writes.Load() > 0 })
	apply(t, "late", validSpec)
	eventually(t, "a new policy is in force", func() bool { return r.inForce("late") != nil })
}

func TestStatusIsWrittenOnlyWhenItChanges(t *testing.T) {
	apply(t, "settled", validSpec)
	t.Run("first process", func(t *testing.T) {
		startReplica(t, atOnce)
		expectAccepted(t, "settled", metav1.ConditionTrue, v1alpha1.ReasonAccepted)
	})
	r := startReplica(t, atOnce)
	writer := statusWriter{client: r.manager.GetClient(), loader: r.loader}
	name := types.NamespacedName{Namespace: "default", Name: "settled"}
	eventually(t, "the verdict is published", func() bool { return r.loader.verdict(name).published })
	_, err := writer.Reconcile(t.Context(), reconcile.Request{NamespacedName: name})
	must(t, err)
	if writes := r.writes.Load(); writes != 0 {
		t.Errorf("the second process wrote %d times", writes)
	}
}

// After a break in the watch, the informer reports a replaced object as an update,
// and a deleted one as a tombstone.
func TestChangesMissedWhileDisconnected(t *testing.T) {
	l := newLoader(nil, Options{Log: slog.New(slog.DiscardHandler)})
	object := &v1alpha1.RateLimitPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "api", UID: "old", Generation: 1}}
	object.Spec.Limits = []v1alpha1.Limit{{Name: "l", Algorithm: v1alpha1.Algorithm{Unlimited: &v1alpha1.Unlimited{}}}}
	expect := func(inForce, invalid int) {
		t.Helper()
		if policies, _ := l.snapshot(); len(policies) != inForce || l.invalid() != invalid {
			t.Fatalf("%d in force and %d invalid, want %d and %d", len(policies), l.invalid(), inForce, invalid)
		}
	}
	l.load(object)
	expect(1, 0)
	object.UID, object.Spec.Limits = "new", nil
	l.load(object)
	expect(0, 1)
	l.remove(toolscache.DeletedFinalStateUnknown{Key: "default/api"})
	expect(0, 0)
}

func TestTheMessageIsBounded(t *testing.T) {
	var v verdict
	for i := range 1000 {
		v.faults = append(v.faults, field.Invalid(field.NewPath("spec").Index(i), strings.Repeat("é", 9999), "the cause"))
	}
	message := v.accepted().Message
	if len(message) > 8192 || !utf8.ValidString(message) || !strings.Contains(message, "the cause; and 990 more") {
		t.Errorf("got %d bytes: %s", len(message), message)
	}
}

func TestFaultsAtStartAreNamed(t *testing.T) {
	expectFailure := func(config *rest.Config, want string) {
		t.Helper()
		err := newController(t, config, func([]*policy.Policy) { t.Error("published") }).Run(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
	expectFailure(configFor("stranger"), "not allowed to list policies")

	expired := rest.AnonymousClientConfig(cluster.Config)
	expired.BearerToken = "expired"
	expectFailure(expired, "does not accept the credentials")

	stopped := httptest.NewServer(nil)
	stopped.Close()
	expectFailure(&rest.Config{Host: stopped.URL}, "cannot reach the API server at "+stopped.URL)

	bare := &envtest.Environment{UseExistingCluster: new(false)}
	config, err := bare.Start()
	must(t, err)
	defer func() { must(t, bare.Stop()) }()
	expectFailure(config, "CRD is not installed")
}
