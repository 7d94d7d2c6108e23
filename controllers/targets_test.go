package controllers

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	_ "sigs.k8s.io/gateway-api/pkg/consts" // keeps the module, whose CRDs are read here, in go.mod

	"headgate.dev/headgate/api/v1alpha1"
)

// installKind installs one of the Gateway API's own CRDs, until the test ends or the result is called.
func installKind(t *testing.T, resource string) (uninstall func()) {
	t.Helper()
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Output()
	must(t, err)
	text, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), "config/crd/standard", v1alpha1.GatewayGroup+"_"+resource+".yaml"))
	must(t, err)
	crd := parseObject(t, text)
	must(t, admin.Create(t.Context(), crd))
	uninstall = sync.OnceFunc(func() {
		must(t, admin.Delete(context.Background(), crd))
		eventually(t, "the CRD is gone", func() bool {
			return apierrors.IsNotFound(admin.Get(context.Background(), client.ObjectKeyFromObject(crd), crd))
		})
	})
	t.Cleanup(uninstall)
	return uninstall
}

// applyTarget waits for its kind to be served. The object goes with its CRD.
func applyTarget(t *testing.T, kind, namespace, name, spec string) *unstructured.Unstructured {
	t.Helper()
	object := parseObject(t, fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s}, spec: {%s}}", gatewayVersion, kind, namespace, name, spec))
	eventually(t, kind+" "+name+" is applied", func() bool {
		return admin.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object.DeepCopy()), client.FieldOwner("test")) == nil
	})
	return object
}

func awaitMissing(t *testing.T, name string, inMessage ...string) {
	t.Helper()
	await(t, name, v1alpha1.ConditionEnforced, v1alpha1.ReasonTargetNotFound, inMessage...)
	await(t, name, v1alpha1.ConditionDegraded, v1alpha1.ReasonTargetNotFound, inMessage...)
}

// listings counts a process's requests to the Gateway API, and what it logs about them.
type listings struct{ requests, complaints atomic.Int64 }

func (l *listings) observe(o *Options) {
	o.Log = slog.New(slog.NewTextHandler(l, nil))
	o.Config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if path.Dir(request.URL.Path) == "/apis/"+gatewayVersion.String() {
				l.requests.Add(1)
			}
			return next.RoundTrip(request)
		})
	})
}

func (l *listings) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "cannot list") {
		l.complaints.Add(1)
	}
	return len(line), nil
}

func TestTargetsComeAndGo(t *testing.T) {
	const listeners = "gatewayClassName: c, listeners: [{name: %s, port: 80, protocol: HTTP}]"
	p := newProcess(t).start()
	apply(t, "api", `targetRefs: [{kind: Gateway, name: edge, sectionName: web}, {kind: HTTPRoute, name: orders, sectionName: pay},
		{kind: GRPCRoute, name: stock}], `+validSpec)
	awaitMissing(t, "api", "the Gateway API is not installed", "no v1 Gateway", "no v1 HTTPRoute", "no v1 GRPCRoute")
	compiled := p.inForce("api")

	installKind(t, "gateways")
	installKind(t, "httproutes")
	applyTarget(t, v1alpha1.KindGateway, "default", "edge", fmt.Sprintf(listeners, "other"))
	applyTarget(t, v1alpha1.KindHTTPRoute, root, "orders", "rules: [{name: pay}]")
	awaitMissing(t, "api", `Gateway "edge" has no listener named "web"`, `HTTPRoute "orders" does not exist in this namespace`, "no v1 GRPCRoute")

	uninstall := installKind(t, "grpcroutes")
	applyTarget(t, v1alpha1.KindGateway, "default", "edge", fmt.Sprintf(listeners, "web"))
	applyTarget(t, v1alpha1.KindGRPCRoute, "default", "stock", "hostnames: [stock.example]")
	route := applyTarget(t, v1alpha1.KindHTTPRoute, "default", "orders", "rules: [{name: list}]")
	awaitMissing(t, "api", `HTTPRoute "orders" has no rule named "pay"`)
	applyTarget(t, v1alpha1.KindHTTPRoute, "default", "orders", "rules: [{name: list}, {name: pay}]")
	awaitEnforced(t, "api")
	await(t, "api", v1alpha1.ConditionDegraded, v1alpha1.ReasonHealthy)
	awaitEvents(t, "api", "Warning TargetNotFound", "Normal Enforced")

	must(t, admin.Delete(t.Context(), route))
	awaitMissing(t, "api", `HTTPRoute "orders" does not exist in this namespace`)
	uninstall()
	awaitMissing(t, "api", "no v1 GRPCRoute")
	if compiled == nil || p.inForce("api") != compiled {
		t.Error("the policy did not stay in force")
	}
}

func TestOnlyTheLeaderLooksForTargetsAndOnlyIfThereAreAny(t *testing.T) {
	var ofLeader, ofFollower listings
	leader := newProcess(t, ofLeader.observe).startAsLeader()
	follower := newProcess(t, ofFollower.observe).start()
	apply(t, "plain", validSpec)
	awaitEnforced(t, "plain")
	if n := ofLeader.requests.Load(); n > 0 {
		t.Errorf("%d requests with no target to look for", n)
	}
	apply(t, "api", "targetRefs: [{kind: Gateway, name: edge}], "+validSpec)
	awaitMissing(t, "api")
	eventually(t, "the leader has asked many times", func() bool { return ofLeader.requests.Load() > 10 })
	if requests, complaints := ofFollower.requests.Load(), ofLeader.complaints.Load(); requests > 0 || complaints != 1 {
		t.Errorf("the follower made %d requests, and the leader complained %d times", requests, complaints)
	}

	version := fetch(t, "api").ResourceVersion
	leader.stop()
	eventually(t, "the next leader has asked many times", func() bool { return ofFollower.requests.Load() > 10 })
	if fetch(t, "api").ResourceVersion != version {
		t.Errorf("the next leader made %d writes, though nothing changed", follower.statusWrites.Load())
	}
}

// revokeGatewayRights lasts until the test ends or the result is called.
func revokeGatewayRights(t *testing.T) (restore func()) {
	t.Helper()
	var role rbacv1.ClusterRole
	must(t, admin.Get(t.Context(), client.ObjectKey{Name: "headgate"}, &role))
	all := role.DeepCopy().Rules
	role.Rules = slices.DeleteFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.APIGroups, v1alpha1.GatewayGroup) })
	must(t, admin.Update(t.Context(), &role))
	restore = sync.OnceFunc(func() {
		role.Rules = all
		must(t, admin.Update(context.Background(), &role))
	})
	t.Cleanup(restore)
	return restore
}

func TestTargetsThatMayNotBeListedAreUnchecked(t *testing.T) {
	restore := revokeGatewayRights(t)
	newProcess(t).start()
	apply(t, "api", "targetRefs: [{kind: Gateway, name: edge}], "+validSpec)
	await(t, "api", v1alpha1.ConditionDegraded, v1alpha1.ReasonTargetsUnchecked, `Gateway "edge"`, "not allowed to list gateways")
	awaitEnforced(t, "api")
	restore()
	awaitMissing(t, "api")
}
