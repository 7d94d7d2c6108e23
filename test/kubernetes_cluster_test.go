package test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"headgate.dev/headgate/test/rig"
)

// A cluster is a real API server with the CRD and the namespaces headgate and shop, driven with kubectl.
type cluster struct {
	t           testing.TB
	environment *envtest.Environment
	// serveFlags give Headgate the rights in config/rbac, and no others.
	serveFlags           []string
	kubeconfig, cacheDir string
}

// Without a logger, envtest prints a stack trace. Setting one is unsafe from parallel tests.
var silenceEnvtest = sync.OnceFunc(func() { ctrllog.SetLogger(logr.Discard()) })

func startCluster(t testing.TB, r *rig.Rig) *cluster {
	t.Helper()
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		t.Fatal("run `make test`, or set KUBEBUILDER_ASSETS to a folder with etcd and kube-apiserver")
	}
	silenceEnvtest()
	c := &cluster{t: t, cacheDir: t.TempDir(), environment: &envtest.Environment{
		UseExistingCluster: new(false), CRDDirectoryPaths: []string{"../config/crd"}, ErrorIfCRDPathMissing: true,
		ControlPlaneStartTimeout: 2 * time.Minute, ControlPlaneStopTimeout: 2 * time.Minute,
	}}
	port, err := rig.FreeAddr()
	c.must(err)
	// For a restart, it has to keep its port and its certificates, and not wait for watches to end.
	api := c.environment.ControlPlane.GetAPIServer()
	api.CertDir, api.Address, api.Port = t.TempDir(), port.Addr().String(), fmt.Sprint(port.Port())
	api.Configure().Set("shutdown-send-retry-after", "true")
	_, err = c.environment.Start()
	c.must(err)
	t.Cleanup(func() { c.must(c.environment.Stop()) })
	c.kubeconfig, err = r.WriteFile("admin.kubeconfig", c.environment.KubeConfig)
	c.must(err)
	c.kubectl("", "create", "namespace", "shop")
	c.serveFlags = []string{"--kubernetes", "--root-namespace", "headgate", "--kubeconfig", c.addUser(r)}
	return c
}

func (c *cluster) addUser(r *rig.Rig) (kubeconfig string) {
	c.kubectl("", "create", "namespace", "headgate")
	c.kubectl("", "apply", "-f", "../config/rbac")
	c.kubectl("", "create", "clusterrolebinding", "headgate", "--clusterrole", "headgate", "--user", "headgate")
	c.kubectl("", "create", "rolebinding", "headgate", "-n", "headgate", "--role", "headgate", "--user", "headgate")
	user, err := c.environment.AddUser(envtest.User{Name: "headgate"}, nil)
	c.must(err)
	content, err := user.KubeConfig()
	c.must(err)
	kubeconfig, err = r.WriteFile("headgate.kubeconfig", content)
	c.must(err)
	return kubeconfig
}

func (c *cluster) must(errs ...error) {
	c.t.Helper()
	if err := errors.Join(errs...); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) tryKubectl(stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(c.t.Context(), "kubectl", append(args, "--kubeconfig", c.kubeconfig, "--cache-dir", c.cacheDir)...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (c *cluster) kubectl(stdin string, args ...string) string {
	c.t.Helper()
	output, err := c.tryKubectl(stdin, args...)
	if err != nil {
		c.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return output
}

// shopPolicy returns shop/api.
func shopPolicy(limit int, when string) string {
	return fmt.Sprintf(`
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: api, namespace: shop}
spec:
  limits:
  - name: per-ip
    when: {cel: %q}
    by: [{clientIP: {}}]
    fixedWindow: {limit: %d, window: 1h}
`, when, limit)
}

func (c *cluster) apply(manifest string) {
	c.t.Helper()
	c.kubectl(manifest, "apply", "-f", "-")
}

// await runs kubectl wait on shop/api. Its patience allows for an election.
func (c *cluster) await(what string) {
	c.t.Helper()
	c.kubectl("", "wait", "-n", "shop", "hgp/api", "--for", what, "--timeout", (3 * patience).String())
}

// table returns what kubectl get shows, with single spaces.
func (c *cluster) table() string {
	c.t.Helper()
	return strings.Join(strings.Fields(c.kubectl("", "get", "-n", "shop", "hgp", "-o", "wide")), " ")
}
