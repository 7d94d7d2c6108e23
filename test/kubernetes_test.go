package test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"headgate.dev/headgate/test/rig"
)

// A cluster is a real API server, driven with kubectl.
type cluster struct {
	t          *testing.T
	kubeconfig string
	cacheDir   string
}

func startCluster(t *testing.T, r *rig.Rig) *cluster {
	t.Helper()
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		t.Fatal("run `make test`, or set KUBEBUILDER_ASSETS to a folder with etcd and kube-apiserver")
	}
	ctrllog.SetLogger(logr.Discard()) // Without a logger, envtest prints a stack trace.
	environment := &envtest.Environment{UseExistingCluster: new(false)}
	_, err := environment.Start()
	must(t, err)
	t.Cleanup(func() { must(t, environment.Stop()) })
	kubeconfig, err := r.WriteFile("kubeconfig", environment.KubeConfig)
	must(t, err)
	return &cluster{t: t, kubeconfig: kubeconfig, cacheDir: t.TempDir()}
}

func (c *cluster) kubectl(stdin string, args ...string) string {
	c.t.Helper()
	cmd := exec.CommandContext(c.t.Context(), "kubectl", append(args, "--kubeconfig", c.kubeconfig, "--cache-dir", c.cacheDir)...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		c.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

// applyPolicy applies shop/api, and waits until its Accepted condition has this status.
func (c *cluster) applyPolicy(limit int, when string, accepted bool) {
	c.t.Helper()
	c.kubectl(fmt.Sprintf(`
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: api, namespace: shop}
spec:
  limits:
  - name: per-ip
    when: {cel: %q}
    by: [{clientIP: {}}]
    fixedWindow: {limit: %d, window: 1h}
`, when, limit), "apply", "-f", "-")
	c.kubectl("", "wait", "-n", "shop", "hgp/api", fmt.Sprint("--for=condition=Accepted=", accepted), "--timeout", patience.String())
}

func TestKubernetesPolicyFromApplyToDelete(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	c := startCluster(t, r)
	c.kubectl("", "apply", "-f", "../config/crd")
	eventually(t, "the CRD is served", func() bool { return strings.Contains(c.kubectl("", "api-resources"), "hgp") })
	c.kubectl("", "create", "namespace", "shop")
	g := startGateway(t, r, []string{"--kubernetes", "--kubeconfig", c.kubeconfig, "--root-namespace", "headgate"}, rig.Route("shop/api"))
	defer g.headgate.Kill() // The API server is slow to stop while a watch is open.
	const isGet = `request.method == "GET"`

	c.applyPolicy(2, isGet, true)
	denied := g.expect(rig.Request{}, 200, 200, 429)
	if seconds, err := strconv.Atoi(denied.Headers.Get("Retry-After")); err != nil || seconds > 3600 || seconds < 3600-int(patience.Seconds()) {
		t.Errorf("Retry-After is %q, want the rest of the hour", denied.Headers.Get("Retry-After"))
	}

	c.applyPolicy(3, isGet, true)
	g.expect(rig.Request{}, 200, 429)

	c.applyPolicy(100, "request.verb", false)
	g.expect(rig.Request{From: "127.0.0.3"}, 200, 200, 200, 429)
	table := c.kubectl("", "get", "-n", "shop", "hgp", "-o", "wide")
	for _, want := range []string{"ACCEPTED", "False", "generation 2 stays in force", "spec.limits[0].when.cel"} {
		if !strings.Contains(table, want) {
			t.Errorf("kubectl get lacks %q:\n%s", want, table)
		}
	}

	c.kubectl("", "delete", "-n", "shop", "hgp/api")
	eventually(t, "the route's policy is unknown", func() bool { return g.send(rig.Request{}).Status == http.StatusInternalServerError })
}
