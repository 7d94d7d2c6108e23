package controllers

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"headgate.dev/headgate/api/v1alpha1"
)

func TestAPolicyThroughItsLife(t *testing.T) {
	p := newProcess(t).start()
	if first := p.published()[0]; len(first) != 0 {
		t.Fatalf("an empty cluster gave %d policies", len(first))
	}
	apply(t, "bystander", validSpec)
	apply(t, "api", validSpec)
	awaitEnforced(t, "api")
	bystander, original := p.inForce("bystander"), p.inForce("api")
	if bystander == nil || original == nil {
		t.Fatal("a policy was enforced before it was in force")
	}

	apply(t, "api", invalidSpec)
	await(t, "api", v1alpha1.ConditionAccepted, v1alpha1.ReasonInvalid, "generation 1 stays in force", "spec.limits[0].when.cel")
	await(t, "api", v1alpha1.ConditionEnforced, v1alpha1.ReasonInvalid)
	if p.inForce("api") != original || p.Invalid() != 1 {
		t.Errorf("after an invalid edit: kept %t, invalid %d", p.inForce("api") == original, p.Invalid())
	}

	apply(t, "api", editedSpec)
	awaitEnforced(t, "api")
	if edited := p.inForce("api"); edited == nil || edited == original || p.Invalid() != 0 {
		t.Errorf("after a valid edit: in force %v, invalid %d", edited, p.Invalid())
	}
	awaitEvents(t, "api", "Normal Enforced Generation 1", "Warning Invalid Generation 2", "Normal Enforced Generation 3")

	must(t, admin.Delete(t.Context(), newObject(t, "api", "")))
	eventually(t, "the policy is gone", func() bool { return p.inForce("api") == nil })
	if p.inForce("bystander") != bystander {
		t.Error("another policy was compiled again")
	}
}

func awaitEvents(t *testing.T, name string, wanted ...string) {
	t.Helper()
	about := client.MatchingFields{"involvedObject.uid": string(fetch(t, name).UID)}
	eventually(t, fmt.Sprintf("there are the events %q", wanted), func() bool {
		var events corev1.EventList
		must(t, admin.List(t.Context(), &events, about))
		var all strings.Builder
		for _, event := range events.Items {
			fmt.Fprintln(&all, event.Type, event.Reason, event.Message)
		}
		return containsAll(all.String(), wanted...)
	})
}

func TestWhatOnlyTheOperatorMayAllow(t *testing.T) {
	keysAt := func(host string) string {
		return "jwt: {issuer: i, audiences: [a], jwksURI: 'https://" + host + "/keys'}, " + validSpec
	}
	p := newProcess(t, func(o *Options) { o.JWKSHosts = []string{"listed.example"} }).start()
	apply(t, "greedy", "global: true, "+validSpec)
	apply(t, "unlisted", keysAt("unlisted.example"))
	apply(t, "listed", keysAt("listed.example"))
	await(t, "greedy", v1alpha1.ConditionAccepted, v1alpha1.ReasonInvalid, "No spec of this policy is in force", "spec.global")
	await(t, "unlisted", v1alpha1.ConditionAccepted, v1alpha1.ReasonInvalid, "--jwks-hosts")
	awaitEnforced(t, "listed")
	if p.inForce("greedy") != nil || p.inForce("unlisted") != nil {
		t.Error("an invalid policy is in force")
	}
}

func TestTheLastValidSpecOutlastsEveryReplica(t *testing.T) {
	first := newProcess(t).start()
	apply(t, "api", limitWith("fixedWindow: {limit: 7, window: 1h}"))
	awaitEnforced(t, "api")
	first.stop()
	apply(t, "api", invalidSpec)

	if second := newProcess(t).start(); len(second.published()[0]) != 1 {
		t.Fatal("the first publication lacks the policy")
	}
	await(t, "api", v1alpha1.ConditionAccepted, v1alpha1.ReasonInvalid, "generation 1 stays in force")
	if limits := fetch(t, "api").Status.Limits; limits != "7/1h" {
		t.Errorf("the limits in force are %q", limits)
	}
}

func TestTheKeptSpecHasTargetsIdentityAndBilling(t *testing.T) {
	first := newProcess(t).start()
	apply(t, "api", `targetRefs: [{kind: HTTPRoute, name: orders, sectionName: pay}], jwt: {issuer: i, audiences: [a], verifiedByEnvoy: true}, `+
		limitWith(`when: {claims: {plan: [gold]}}, by: [{jwtClaim: sub}], finalCostExpression: 'response.code >= 500 ? 0 : 1',
			quota: {limit: 9, per: Week, timeZone: Europe/Berlin}`))
	await(t, "api", v1alpha1.ConditionAccepted, v1alpha1.ReasonAccepted)
	object := fetch(t, "api")
	if kept, err := unpack(object.Status.LastAccepted.Spec); err != nil || !reflect.DeepEqual(kept, object.Spec) {
		t.Errorf("got %+v, %v; want %+v", kept, err, object.Spec)
	}
	first.stop()
	apply(t, "api", invalidSpec)

	newProcess(t).start()
	await(t, "api", v1alpha1.ConditionDegraded, v1alpha1.ReasonTargetNotFound, `HTTPRoute "orders"`)
	if limits := fetch(t, "api").Status.Limits; limits != "9/week per claim sub" {
		t.Errorf("the limits in force are %q", limits)
	}
}

func TestNeitherLoadingNorAnEditWaitsForABacklogOfStatus(t *testing.T) {
	const count = 200
	for i := range count {
		apply(t, fmt.Sprint("p", i), validSpec)
	}
	apply(t, "bad", invalidSpec)
	p, writes := newProcess(t), make(chan struct{})
	p.beforeStatusWrite = func(request *http.Request) {
		select {
		case writes <- struct{}{}:
		case <-request.Context().Done():
		}
	}
	if first := p.start().published()[0]; len(first) != count {
		t.Errorf("the first publication has %d policies, want %d", len(first), count)
	}
	<-writes
	before, written := p.inForce("p0"), 0
	apply(t, "p0", editedSpec)
	eventually(t, "the edit is in force", func() bool { return p.inForce("p0") != before })
	eventually(t, "the edit has a status", func() bool {
		select {
		case <-writes: // one at a time, at the pace of this poll
			written++
		default:
		}
		return fetch(t, "p0").Status.ObservedGeneration == 2
	})
	if written > count/2 {
		t.Errorf("the edit waited for %d other writes", written)
	}
}

func TestAStatusThatIsTamperedWithIsMended(t *testing.T) {
	newProcess(t).start()
	apply(t, "api", validSpec)
	awaitEnforced(t, "api")
	must(t, admin.Status().Patch(t.Context(), fetch(t, "api"), client.RawPatch(types.MergePatchType, []byte(`{"status": null}`))))
	awaitEnforced(t, "api")
}

func TestFaultsAtStartAreNamed(t *testing.T) {
	expectFailure := func(config *rest.Config, want string) {
		t.Helper()
		p := newProcess(t, func(o *Options) { o.Config = config })
		if err := p.Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) || len(p.published()) > 0 {
			t.Errorf("got %v and %d publications, want none and %q", err, len(p.published()), want)
		}
	}
	expectFailure(configFor("stranger"), "not allowed to list policies")
	expectFailure(configFor("reader"), "not allowed to write this replica's Lease")

	expired := rest.AnonymousClientConfig(environment.Config)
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

	_, err = envtest.InstallCRDs(config, envtest.CRDInstallOptions{Paths: environment.CRDDirectoryPaths})
	must(t, err)
	expectFailure(config, `the root namespace "headgate" does not exist`)
}
