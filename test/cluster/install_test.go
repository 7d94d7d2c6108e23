//go:build cluster

package cluster

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/valkey-io/valkey-go"

	"headgate.dev/headgate/test/rig"
)

func (i *installation) install(t *testing.T) {
	notes := helm(t, "install", release, i.chart, imageValue, "--wait", timeout)
	expectContains(t, notes, "headgate-headless.headgate.svc:9001")
	i.password = storePassword(t)
	if restarts := strings.Join(podFields(t, release, ".status.containerStatuses[0].restartCount"), " "); restarts != "0 0" {
		t.Errorf("want two replicas that started at the first try, got restart counts of %q", restarts)
	}
}

func storePassword(t *testing.T) string {
	t.Helper()
	return kubectl(t, "get", "secret", "headgate-valkey", "-o", "go-template={{.data.password | base64decode}}")
}

func (i *installation) followREADME(t *testing.T) {
	kubectl(t, "-n", "default", "apply", "-f", "config/samples/per-ip.yaml", "-f", exampleEnvoy)
	awaitCondition(t, "Enforced")
	kubectl(t, "-n", "default", "rollout", "status", "deployment/example-envoy", timeout)
	i.gateway = findGateway(t)
	eventually(t, "a request passes", func() bool { return i.get("/").status == http.StatusOK })
	eventually(t, "a request is refused", func() bool { return i.get("/").status == http.StatusTooManyRequests })
}

func (i *installation) spendTheLimit(t *testing.T) {
	kubectl(t, "-n", "default", "apply", "-f", "test/cluster/testdata/policy.yaml")
	awaitCondition(t, "Enforced")
	i.awaitReplicas(t)

	i.expect(t, scarce, http.StatusOK, scarceLimit)
	refusal := i.expect(t, scarce, http.StatusTooManyRequests, 4)
	if seconds, _ := strconv.Atoi(refusal.headers.Get("Retry-After")); seconds < 3500 || seconds > 3600 {
		t.Errorf("want a Retry-After of nearly an hour, got %v", refusal.headers)
	}
	for _, ip := range podFields(t, release, ".status.podIP") {
		if metric(t, ip, `headgate_decisions_total{limit="scarce",policy="default/api",verdict="allowed"}`) == 0 {
			t.Errorf("%s admitted none of the limit", ip)
		}
	}
}

func (i *installation) applyBadPolicies(t *testing.T) {
	const policy = "{apiVersion: headgate.dev/v1alpha1, kind: RateLimitPolicy, metadata: {name: bad, namespace: default}, spec: {%s}}"
	for spec, fieldAndCause := range map[string][]string{
		"limits: [{name: a, when: {cel: request.nope}, unlimited: {}}]":         {"spec.limits[0].when.cel", "nope"},
		"limits: [{name: a, when: {pathRegex: '('}, unlimited: {}}]":            {"spec.limits[0].when.pathRegex", "missing closing )"},
		"limits: [{name: a, quota: {limit: 1, per: Day, timeZone: Mars/Base}}]": {"spec.limits[0].quota.timeZone", "Mars/Base"},
		"global: true, limits: [{name: a, unlimited: {}}]":                      {"spec.global", "root namespace"},
	} {
		_, err := try("---\n"+fmt.Sprintf(policy, spec), "kubectl", "apply", "-f", "-")
		if err == nil {
			t.Fatalf("%s was accepted", spec)
		}
		expectContains(t, err.Error(), fieldAndCause...)
	}
}

func (i *installation) helmTest(t *testing.T) {
	expectContains(t, helm(t, "test", release, "--logs", timeout), "ok: the webhook", "ok: a valid policy", "ok: the replicas")
	if left := kubectl(t, "get", "hgp", "-o", "name"); left != "" {
		t.Errorf("the test left %s", left)
	}
}

func (i *installation) inspectValkey(t *testing.T) {
	ip := kubectl(t, "get", "service", "headgate-valkey", "-o", "jsonpath={.spec.clusterIP}")
	info := func(password string) (string, error) {
		store, err := valkey.NewClient(valkey.ClientOption{InitAddress: []string{net.JoinHostPort(ip, "6379")}, Password: password})
		if err != nil {
			return "", err
		}
		defer store.Close()
		return store.Do(t.Context(), store.B().Info().Build()).ToString()
	}
	if _, err := info(""); err == nil || !strings.Contains(err.Error(), "NOAUTH") {
		t.Errorf("with no password: %v", err)
	}
	settings, err := info(i.password)
	must(t, err)
	expectContains(t, settings, "maxmemory_policy:noeviction", "maxmemory_human:256.00M", "aof_enabled:1")

	commandLines, err := filepath.Glob("/proc/[0-9]*/cmdline") // the test cluster's own processes
	must(t, err)
	shown := helm(t, "get", "all", release)
	for _, path := range commandLines {
		line, _ := os.ReadFile(path) // fails if the process has ended
		shown += string(line)
	}
	if !strings.Contains(shown, "\x00--kubernetes") || strings.Contains(shown, i.password) {
		t.Errorf("want Headgate's arguments, and no password, in:\n%q", shown)
	}
}

func (i *installation) dialAdminPort(t *testing.T) {
	for _, ip := range podFields(t, release, ".status.podIP") {
		open := func(port uint16) bool { return rig.Accepts(netip.AddrPortFrom(netip.MustParseAddr(ip), port))() }
		if !open(9002) || open(9003) {
			t.Errorf("%s must accept on the metrics port, and not on the admin port", ip)
		}
	}
}
