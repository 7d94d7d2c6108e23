package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"headgate.dev/headgate/test/rig"
)

const (
	isGet      = `request.method == "GET"`
	invalidCEL = "request.verb"
)

func (c *cluster) startGateway(t *testing.T, r *rig.Rig, flags ...string) *gateway {
	t.Helper()
	return startGateway(t, r, append(flags, c.serveFlags...), rig.Route("shop/api"))
}

func TestKubernetesPolicyFromApplyToDelete(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	c := startCluster(t, r)
	g := c.startGateway(t, r)

	c.apply(shopPolicy(2, isGet))
	c.await("condition=Enforced")
	if when := c.kubectl("", "get", "-n", "shop", "hgp/api", "-o", "jsonpath={.status.lastRequestTime}"); when != "" {
		t.Errorf("before any request, the last was at %s", when)
	}
	denied := g.expect(rig.Request{}, 200, 200, 429)
	if seconds, err := strconv.Atoi(denied.Headers.Get("Retry-After")); err != nil || seconds > 3600 || seconds < 3600-int(patience.Seconds()) {
		t.Errorf("Retry-After is %q, want the rest of the hour", denied.Headers.Get("Retry-After"))
	}
	c.await("jsonpath={.status.lastRequestTime}")
	expectContains(t, c.table(), "NAME LIMITS MODE ACCEPTED ENFORCED DEGRADED LAST REQUEST AGE", "api 2/1h per IP Enforce True True False")

	c.apply(shopPolicy(3, `int(request.path) > 0`))
	c.await("condition=Enforced")
	g.expect(rig.Request{}, 200, 429)
	c.await("condition=Degraded")
	expectContains(t, c.table(), "ExpressionErrors")

	c.apply(shopPolicy(100, invalidCEL))
	c.await("condition=Accepted=False")
	g.expect(rig.Request{From: "127.0.0.3"}, 200, 200, 200, 429)
	expectContains(t, c.table(), "3/1h per IP Enforce False False", "generation 2 stays in force", "spec.limits[0].when.cel")
	eventually(t, "kubectl describe shows the Event", func() bool {
		_, events, _ := strings.Cut(c.kubectl("", "describe", "-n", "shop", "hgp/api"), "Events:")
		return strings.Contains(events, "Generation 3: The spec of generation 2")
	})

	must(t, g.headgate.Signal(syscall.SIGTERM))
	g.expectCleanExit(patience)
	if leases := c.kubectl("", "get", "leases", "-n", "headgate", "-o", "jsonpath={range .items[*]}{.metadata.name}={.spec.holderIdentity}{end}"); leases != "headgate-leader=" {
		t.Errorf("after a stop, the Leases and their holders are %s", leases)
	}
	g = c.startGateway(t, r)
	g.expect(rig.Request{}, 200, 200, 200, 429)

	c.kubectl("", "delete", "-n", "shop", "hgp/api")
	eventually(t, "the route's policy is unknown", func() bool { return g.send(rig.Request{}).Status == http.StatusInternalServerError })
}

func TestKubernetesPolicyWithSeveralTroublesStillLimits(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewTLSServer(http.NotFoundHandler())
	t.Cleanup(issuer.Close)
	r := newRig(t)
	c := startCluster(t, r)
	g := c.startGateway(t, r, "--jwks-hosts", issuer.Listener.Addr().String())
	c.apply(fmt.Sprintf(`
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: api, namespace: shop}
spec:
  targetRefs: [{kind: HTTPRoute, name: orders}]
  jwt: {issuer: shop, jwksURI: %q}
  limits: [{name: plan, by: [{jwtClaim: sub}], quota: {limit: 1, per: Year}}]
`, issuer.URL))

	var status string
	eventually(t, "the issuer's trouble shows", func() bool {
		status = c.kubectl("", "get", "-n", "shop", "hgp/api", "-o", "jsonpath={.status}")
		return strings.Contains(status, "certificate is not trusted")
	})
	expectContains(t, status, "the Gateway API is not installed", "lost at a restart")
	expectContains(t, c.table(), "api 1/year per claim sub Enforce True False True", "TargetNotFound")
	g.expect(rig.Request{}, 200, 429)
	if log := g.headgate.Log(); strings.Count(log, "httproutes") != 1 {
		t.Errorf("want one line about the missing kind:\n%s", log)
	}
}

func TestKubernetesReplicasOutlastTheAPIServerAndTheStore(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	c := startCluster(t, r)
	store, err := r.StartValkey(t.Context(), rig.ValkeyOptions{})
	must(t, err)
	flags := []string{"--store", "valkey://" + store.Addr.String(), "--store-timeout", "5s"}
	one, two := c.startGateway(t, r, flags...), c.startGateway(t, r, flags...)
	c.apply(shopPolicy(2, isGet))
	c.await("condition=Enforced")

	api := c.environment.ControlPlane.APIServer
	must(t, api.Stop())
	eventually(t, "the leader has lost its lease", func() bool { return strings.Contains(r.Logs(), "Failed to renew lease") })
	one.expect(rig.Request{}, 200)
	two.expect(rig.Request{}, 200, 429)
	if !one.headgate.Ready() || !two.headgate.Ready() {
		t.Error("a replica is not ready while the API server is away")
	}

	must(t, api.Start())
	eventually(t, "the API server takes an edit", func() bool {
		_, err := c.tryKubectl(shopPolicy(4, isGet), "apply", "-f", "-")
		return err == nil
	})
	c.await("condition=Enforced")
	two.expect(rig.Request{}, 200)
	one.expect(rig.Request{}, 200, 429)

	store.Kill()
	c.await("condition=Degraded")
	expectContains(t, c.kubectl("", "get", "-n", "shop", "hgp/api", "-o", "json"), "StoreUnreachable", "out of use: the store cannot be reached.")
	must(t, store.Restart(t.Context()))
	c.await("condition=Degraded=False")
}

// addWebhook creates what the chart does, with a Service that leads to loopback. It returns the address to listen on.
func (c *cluster) addWebhook() string {
	address, err := rig.FreeAddr()
	c.must(err)
	c.kubectl("", "create", "-n", "headgate", "service", "externalname", "headgate-webhook", "--external-name", "localhost")
	c.kubectl("", "create", "-n", "headgate", "secret", "generic", "headgate-webhook")
	manifest, err := rig.ReadFile("config/webhook/manifests.yaml")
	c.must(err)
	c.apply(strings.Replace(string(manifest), "      path:", fmt.Sprintf("      port: %d\n      path:", address.Port()), 1))
	return address.String()
}

func TestKubernetesWebhook(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	c := startCluster(t, r)
	address := c.addWebhook()
	c.apply(shopPolicy(1, invalidCEL)) // Headgate being down blocks nothing.
	c.startGateway(t, r, "--webhook-listen", address)

	for _, invalid := range []string{
		shopPolicy(2, invalidCEL),
		strings.Replace(shopPolicy(1, isGet), "spec:", "spec:\n  global: true", 1),
		strings.NewReplacer("name: api", "name: new", "{cel:", "{pathRegex:").Replace(shopPolicy(1, "(")),
	} {
		path, err := r.WriteFile("invalid.yaml", []byte(invalid))
		must(t, err)
		report, _ := headgateCommand("validate", "--root-namespace", "headgate", path).CombinedOutput()
		_, fault, found := strings.Cut(string(report), ": spec.")
		fault, _, _ = strings.Cut(fault, "\n")
		if refusal, err := c.tryKubectl("", "apply", "-f", path); err == nil || !found || !strings.Contains(refusal, "spec."+fault) {
			t.Errorf("kubectl says:\n%s\nheadgate validate says:\n%s", refusal, report)
		}
	}

	c.kubectl("", "label", "-n", "shop", "hgp/api", "team=shop")
	c.kubectl("", "delete", "-n", "shop", "hgp/api")
	c.apply(shopPolicy(1, isGet))
	c.await("condition=Enforced")
}
