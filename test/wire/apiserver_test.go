package wire

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// platformCRDs says where each project keeps its CRDs, by Go module. They are not in go.mod, where
// they would have a say in the versions that Headgate is built with.
var platformCRDs = map[string]string{
	"github.com/envoyproxy/gateway@v1.9.1":      "charts/gateway-helm/charts/crds/crds/generated/gateway.envoyproxy.io_envoypatchpolicies.yaml",
	"istio.io/api@v1.31.4":                      "kubernetes/customresourcedefinitions.gen.yaml",
	"github.com/projectcontour/contour@v1.33.8": "examples/contour/01-crds.yaml",
}

// startAPIServer returns the flags with which kubectl reaches an API server that has the platforms' CRDs.
func startAPIServer(t *testing.T) []string {
	t.Helper()
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		t.Fatal("run `make test`, or set KUBEBUILDER_ASSETS to a folder with etcd and kube-apiserver")
	}
	ctrllog.SetLogger(logr.Discard()) // Without a logger, envtest prints a stack trace.
	dir := t.TempDir()
	environment := &envtest.Environment{
		UseExistingCluster: new(false), ErrorIfCRDPathMissing: true, ControlPlaneStartTimeout: 4 * patience,
		CRDInstallOptions: envtest.CRDInstallOptions{MaxTime: 4 * patience},
	}
	for module, path := range platformCRDs {
		downloaded := decode[struct{ Dir string }](t, run(t, "", "go", "-C", dir, "mod", "download", "-json", module))
		environment.CRDDirectoryPaths = append(environment.CRDDirectoryPaths, filepath.Join(downloaded.Dir, path))
	}
	_, err := environment.Start()
	t.Cleanup(func() { must(t, environment.Stop()) })
	must(t, err)
	kubeconfig := filepath.Join(dir, "kubeconfig")
	must(t, os.WriteFile(kubeconfig, environment.KubeConfig, 0o600))
	return []string{"--kubeconfig", kubeconfig, "--cache-dir", dir}
}

// It runs alone, as an API server's start would make the other tests' clocks late.
func TestAnAPIServerAcceptsTheOutput(t *testing.T) {
	server := startAPIServer(t)
	kubectl := func(t *testing.T, stdin, args string) string {
		t.Helper()
		return run(t, stdin, "kubectl", append(strings.Fields(args), server...)...)
	}
	wire := func(t *testing.T, stdin, args string) string {
		t.Helper()
		return run(t, stdin, headgateBinary, strings.Fields("wire "+args)...)
	}
	const apply = "apply --validate=strict --warnings-as-errors -f -"
	const link = " --fail-closed --timeout 1.5s --renew-every 0 --response-header x-a --response-trailer x-b --metadata lua --address [::1]:1"
	kubectl(t, "", "create namespace shop")
	kubectl(t, "", "create namespace headgate")

	for _, args := range []string{
		"envoy-gateway testdata/gateway.yaml",
		"envoy-gateway testdata/gateway.yaml --http3 --xds-name-scheme-v2" + link,
		"istio -n shop -l app=orders --policy shop/api",
		"istio -n shop -l version=1,canary=true,Tier=A_b --ingress" + link,
		"contour",
		"contour testdata/httpproxy.yaml --fail-closed --timeout 1.5s",
	} {
		t.Run(args, func(t *testing.T) { kubectl(t, wire(t, "", args), apply) })
	}

	t.Run("but not with a misspelt field", func(t *testing.T) {
		cmd := exec.CommandContext(t.Context(), "kubectl", append(strings.Fields(apply), server...)...)
		cmd.Stdin = strings.NewReader(strings.Replace(wire(t, "", "istio -n shop -l app=typo"), "subFilter:", "subfilter:", 1))
		if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), "unknown field") {
			t.Errorf("got %v: %s", err, output)
		}
	})

	t.Run("and a live HTTPProxy keeps its routes when it is wired again", func(t *testing.T) {
		kubectl(t, testdata(t, "httpproxy.yaml"), apply)
		for _, name := range []string{"shop/first", "shop/second"} {
			kubectl(t, wire(t, kubectl(t, "", "get httpproxy -o yaml"), "contour - --policy "+name), apply)
			got := kubectl(t, "", "get httpproxy web -o jsonpath={.metadata.labels.team},{..services[0].name},{..context.policy},{..failOpen}")
			if want := "shop,backend," + name + ",true"; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
}
