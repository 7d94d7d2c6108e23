//go:build cluster

package cluster

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"headgate.dev/headgate/internal/admin"
	"headgate.dev/headgate/test/rig"
)

// onCall is the release and the namespace of the story, so that it runs alone or beside what the other tests leave.
const onCall = "oncall"

const onCallObjects = `
apiVersion: v1
kind: Namespace
metadata: {name: oncall}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: oncall}
spec:
  storageClassName: oncall
  capacity: {storage: 2Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /var/lib/oncall-volume}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}
`

const onCallPolicy = `
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: api, namespace: oncall}
spec:
  limits:
  - {name: per-ip, when: {paths: [/scarce]}, by: [{clientIP: {}}], fixedWindow: {limit: 5, window: 1h}}
`

func TestACustomerIsThrottledAtThreeInTheMorning(t *testing.T) {
	g := installOnCall(t)
	binary := filepath.Join(t.TempDir(), "headgate")
	pipe(t, "", "go", "build", "-o", binary, "./cmd/headgate")
	headgate := func(report any, args ...string) {
		t.Helper()
		must(t, json.Unmarshal([]byte(pipe(t, "", binary, append(args, "-n", onCall, "-o", "json")...)), report))
	}
	g.expect(t, scarce, http.StatusOK, 5)
	g.expect(t, scarce, http.StatusTooManyRequests, 8)

	var top admin.TopReport
	if headgate(&top, "top"); len(top.Answered) != 2 || len(top.Refused) != 1 || top.Refused[0].Refusals != 8 {
		t.Fatalf("want one client with the 8 refusals of two replicas, got %+v", top)
	}
	customer := top.Refused[0].Key[0].Value
	expectContains(t, pipe(t, "", binary, "top", "--kubernetes", "--release", onCall), "oncall/api", "clientIP="+customer)

	var explained admin.ExplainReport
	if headgate(&explained, "explain", scarce, "--policy", "api", "--client-ip", customer); explained.Status != http.StatusTooManyRequests {
		t.Errorf("want the customer refused, got %+v", explained)
	}
	var balance admin.InspectReport
	headgate(&balance, "inspect", "oncall/api", "--key", customer)
	if c := balance.Counters; len(c) != 1 || c[0].Used != 5 || c[0].Remaining != 0 || len(c[0].Replicas) != 2 {
		t.Fatalf("want one spent counter that both replicas share, got %+v", balance)
	}

	var reset admin.ResetReport
	if headgate(&reset, "reset", "oncall/api", "--key", customer); reset.Cleared != 1 || len(reset.Answered) != 2 {
		t.Errorf("want one counter cleared, on two replicas, got %+v", reset)
	}
	g.expect(t, scarce, http.StatusOK, 5)
	g.expect(t, scarce, http.StatusTooManyRequests, 1)
	for _, pod := range reset.Answered {
		expectContains(t, kubectl(t, "-n", onCall, "logs", pod, "-c", "headgate"), "an operator reset a limit", top.Refused[0].Partition)
	}

	if _, err := try("", binary, "top", "-n", "kube-system"); err == nil || !strings.Contains(err.Error(), "-n oncall --release oncall") {
		t.Errorf("a wrong namespace must lead to the right one, got %v", err)
	}
}

// installOnCall returns once Envoy is asking two replicas that share a store and have the policy.
func installOnCall(t *testing.T) gateway {
	t.Helper()
	chart := prepare(t)
	t.Cleanup(func() {
		if t.Failed() {
			describeCluster(t)
		}
	})
	must(t, os.MkdirAll("/var/lib/oncall-volume", 0o755)) // in the node's own /var/lib
	apply(t, onCallObjects)
	install := []string{"-n", onCall, "install", onCall, chart, imageValue, quickValues, "--wait", timeout,
		"--set=fullnameOverride=oncall,webhook.enabled=false,valkey.persistence.storageClassName=oncall"}
	if kubectl(t, "get", "crd/ratelimitpolicies.headgate.dev", "--ignore-not-found") != "" {
		install = append(install, "--set=crds.enabled=false")
	}
	helm(t, install...)
	apply(t, onCallPolicy)

	envoy, err := rig.ReadFile(exampleEnvoy)
	must(t, err)
	rename := strings.NewReplacer("headgate-headless.headgate.svc", "oncall-headless.oncall.svc", "default/api", "oncall/api")
	pipe(t, rename.Replace(string(envoy)), "kubectl", "-n", onCall, "apply", "-f", "-")
	kubectl(t, "-n", onCall, "rollout", "status", "deployment/example-envoy", timeout)
	g := gateway(net.JoinHostPort(kubectl(t, "-n", onCall, "get", "service", "example-envoy", "-o", "jsonpath={.spec.clusterIP}"), "8080"))
	for ip := range strings.FieldsSeq(kubectl(t, "-n", onCall, "get", "pods", "-l", "app.kubernetes.io/component=server", "-o", "jsonpath={.items[*].status.podIP}")) {
		awaitStore(t, ip)
		eventually(t, ip+" allows a request", func() bool { return g.get(plenty).err == nil && metric(t, ip, allowedChecks) > 0 })
	}
	return g
}
