package controllers

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"headgate.dev/headgate/api/v1alpha1"
	jwtidentity "headgate.dev/headgate/internal/identity"
	"headgate.dev/headgate/internal/identity/identitytest"
	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/limiters"
)

// issuer serves keys, once it is up.
type issuer struct {
	*httptest.Server
	up atomic.Bool
}

func newIssuer(t *testing.T) *issuer {
	i, keys := &issuer{}, identitytest.JWKS(t, identitytest.NewKey(t, "k"))
	i.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !i.up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, keys)
	}))
	t.Cleanup(i.Close)
	return i
}

func (i *issuer) jwt() string { return fmt.Sprintf("jwt: {issuer: i, jwksURI: %q}, ", i.URL) }

// serve publishes to an engine that fetches the issuer's keys.
func (i *issuer) serve(t *testing.T) (*policy.Engine, func(*Options)) {
	log := slog.New(slog.DiscardHandler)
	identities := jwtidentity.NewRegistry(i.Client(), log)
	t.Cleanup(identities.Close)
	engine := policy.NewEngine(policy.Options{
		Store: limiters.NewMemory(limiters.MemoryOptions{}), Identities: identities, RootNamespace: "default", MaxWaiters: 1, Log: log,
	})
	return engine, func(o *Options) {
		record := o.Publish
		o.JWKSHosts = []string{i.Listener.Addr().String()}
		o.Publish = func(policies []*policy.Policy) { engine.Swap(policies); record(policies) }
	}
}

func TestAnIssuersOutageShowsAndClears(t *testing.T) {
	i := newIssuer(t)
	_, serving := i.serve(t)
	newProcess(t, serving).start()
	apply(t, "api", i.jwt()+validSpec)
	apply(t, "other", i.jwt()+validSpec)
	apply(t, "bystander", validSpec)
	await(t, "api", v1alpha1.ConditionDegraded, v1alpha1.ReasonKeysUnavailable, "status 503")
	await(t, "other", v1alpha1.ConditionDegraded, v1alpha1.ReasonKeysUnavailable, "status 503")
	await(t, "bystander", v1alpha1.ConditionDegraded, v1alpha1.ReasonHealthy)
	awaitEnforced(t, "api")

	i.up.Store(true)
	await(t, "api", v1alpha1.ConditionDegraded, v1alpha1.ReasonHealthy)
	awaitEvents(t, "api", "Warning KeysUnavailable", "Normal Healthy")
}

func TestAQuotaInMemoryIsPointedOut(t *testing.T) {
	p := newProcess(t)
	p.inMemory = true
	p.start()
	apply(t, "api", windowWith("overrides: [{name: o, when: {methods: [GET]}, quota: {limit: 1}}]"))
	apply(t, "bystander", validSpec)
	await(t, "api", v1alpha1.ConditionDegraded, v1alpha1.ReasonQuotaInMemory, "lost at a restart")
	await(t, "bystander", v1alpha1.ConditionDegraded, v1alpha1.ReasonHealthy)
	awaitEnforced(t, "api")

	p.stop()
	newProcess(t).start()
	await(t, "api", v1alpha1.ConditionDegraded, v1alpha1.ReasonHealthy)
}

func TestSeveralTroublesAllShow(t *testing.T) {
	i := newIssuer(t)
	engine, serving := i.serve(t)
	p := newProcess(t, serving)
	p.inMemory = true
	p.start().dropped.Add(1)
	apply(t, "api", "targetRefs: [{kind: Gateway, name: edge}], "+i.jwt()+limitWith("quota: {limit: 9}, "+failingCost))
	await(t, "api", v1alpha1.ConditionDegraded, v1alpha1.ReasonTargetNotFound)
	must(t, engine.Decide(t.Context(), &policy.Check{Request: policy.Request{Context: []policy.Field{{Name: "policy", Value: "api"}}}}))
	await(t, "api", v1alpha1.ConditionDegraded, v1alpha1.ReasonTargetNotFound,
		`Gateway "edge"`, "status 503", "--max-partitions", `the limit "l"`, "lost at a restart")
}
