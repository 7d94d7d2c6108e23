//go:build cluster

package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	namespace    = "headgate"
	release      = "headgate"
	chartDir     = "charts/headgate"
	exampleEnvoy = "charts/examples/envoy.yaml"
	imageValue   = "--set=image.repository=localhost/headgate"
)

// installation is what the steps share.
type installation struct {
	gateway
	// chart is the packaged chart.
	chart    string
	password string
}

// Each step starts from what the one before has left.
func TestTheLifeOfAnInstallation(t *testing.T) {
	i := &installation{chart: prepare(t)}
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"install with only the image set", i.install},
		{"the README leads to a 429", i.followREADME},
		{"exactly the limit passes across both replicas", i.spendTheLimit},
		{"a bad policy is refused", i.applyBadPolicies},
		{"helm test passes", i.helmTest},
		{"Valkey is locked and evicts nothing", i.inspectValkey},
		{"the admin port is closed", i.dialAdminPort},
		{"the default drain fails no request", i.upgradeFromDefaults},
		{"a new image fails no request and frees no limit", i.upgradeImage},
		{"nor does deleting the leader", i.deleteLeader},
		{"losing Valkey shows Degraded and keeps the counts", i.deleteValkey},
		{"Valkey's password can be changed", i.changePassword},
		{"the gRPC port can require mutual TLS", i.requireMutualTLS},
		{"an uninstall keeps the CRD, the policies and the counters", i.reinstall},
		{"a render can be applied with kubectl", i.applyRender},
		{"the other stores work", i.useOtherStores},
	} {
		if !t.Run(step.name, step.run) {
			describeCluster(t)
			return
		}
	}
}

// prepare returns the packaged chart.
func prepare(t *testing.T) string {
	t.Helper()
	if state := os.Getenv("CLUSTER_STATE"); state == "" || !strings.Contains(os.Getenv("KUBECONFIG"), filepath.Base(state)) {
		t.Fatal("this test changes the cluster that it finds, so run it only by `make test-cluster`")
	}
	for _, variable := range []string{"HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"} {
		t.Setenv(variable, t.TempDir())
	}
	loadImages(t)
	must(t, os.MkdirAll("/var/lib/valkey-volume", 0o755)) // in the node's own /var/lib
	kubectl(t, "apply", "--server-side", "-f", "test/cluster/testdata/setup.yaml")

	dir := t.TempDir()
	helm(t, "package", chartDir, "--destination", dir)
	packages, err := filepath.Glob(filepath.Join(dir, "*.tgz"))
	must(t, err)
	return packages[0]
}

func (i *installation) upgrade(t *testing.T, values ...string) {
	t.Helper()
	helm(t, append([]string{"upgrade", release, i.chart, "--reuse-values", "--wait", timeout}, values...)...)
}

func awaitCondition(t *testing.T, condition string) {
	t.Helper()
	kubectl(t, "-n", "default", "wait", "hgp/api", "--for=condition="+condition, timeout)
}
