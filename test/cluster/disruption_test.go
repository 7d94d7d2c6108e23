//go:build cluster

package cluster

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

var nothingChanges = map[string]int{plenty: http.StatusOK, scarce: http.StatusTooManyRequests}

// quickValues shorten the later steps, as this cluster's DNS has no cache. They also keep a busy
// test machine from looking like a failed store, whose replicas would start on new shares.
const quickValues = "--set=drain.delaySeconds=12,store.timeout=5s"

func (i *installation) replaceEveryReplica(t *testing.T, values ...string) {
	t.Helper()
	old := podFields(t, release, ".metadata.name")
	i.upgrade(t, values...)
	i.awaitReplicas(t)
	if now := podFields(t, release, ".metadata.name"); slices.Contains(now, old[0]) || slices.Contains(now, old[1]) {
		t.Errorf("the Pods were %v and are %v", old, now)
	}
}

func (i *installation) upgradeFromDefaults(t *testing.T) {
	i.underLoad(t, map[string]int{plenty: http.StatusOK}, func() { i.replaceEveryReplica(t, quickValues) })
	i.expectStillSpent(t)
}

func (i *installation) upgradeImage(t *testing.T) {
	image := podFields(t, release, ".spec.containers[0].image")[0]
	pipe(t, "", "ctr", "-n", "k8s.io", "images", "tag", image, "localhost/headgate:next")
	valkeyUID := func() string { return kubectl(t, "get", "pod", "headgate-valkey-0", "-o", "jsonpath={.metadata.uid}") }
	before := valkeyUID()

	i.underLoad(t, nothingChanges, func() { i.replaceEveryReplica(t, "--set=image.tag=next") })
	if valkeyUID() != before || storePassword(t) != i.password {
		t.Error("the upgrade restarted Valkey or changed its password")
	}
}

func (i *installation) deleteLeader(t *testing.T) {
	leader := func() (pod string) {
		eventually(t, "a replica leads", func() bool {
			holder := kubectl(t, "get", "lease", "headgate-leader", "-o", "jsonpath={.spec.holderIdentity}")
			pod, _, _ = strings.Cut(holder, "_")
			return slices.Contains(podFields(t, release, ".metadata.name"), pod)
		})
		return pod
	}
	i.underLoad(t, nothingChanges, func() {
		kubectl(t, "delete", "pod", leader(), timeout)
		i.awaitReplicas(t)
		t.Log("the new leader is", leader())
		kubectl(t, "-n", "default", "patch", "hgp/api", "--type=merge", "-p", `{"spec": {"exempt": [{"paths": ["/healthz"]}]}}`)
		awaitCondition(t, "Enforced")
	})
}

func (i *installation) deleteValkey(t *testing.T) {
	awaitCondition(t, "Degraded=False")
	kubectl(t, "cordon", "node") // so that the Pod stays away until its loss has shown
	kubectl(t, "delete", "pod", "headgate-valkey-0", timeout)
	awaitCondition(t, "Degraded")
	cause := kubectl(t, "-n", "default", "get", "hgp/api", "-o", `jsonpath={.status.conditions[?(@.type=="Degraded")].reason}`)
	expectContains(t, cause, "Store")
	i.expect(t, plenty, http.StatusOK, 6)

	kubectl(t, "uncordon", "node")
	awaitCondition(t, "Degraded=False")
	i.awaitReplicas(t)
	i.expectStillSpent(t)
}

// changePassword takes the steps in docs/helm.md.
func (i *installation) changePassword(t *testing.T) {
	kubectl(t, "patch", "secret", "headgate-valkey", "--type=merge", "-p", `{"data": {"password": null}}`)
	kubectl(t, "rollout", "restart", "deployment/headgate")
	kubectl(t, "rollout", "status", "deployment/headgate", timeout)
	kubectl(t, "delete", "pod", "headgate-valkey-0", timeout)
	i.awaitReplicas(t)
	i.expectStillSpent(t)

	old := i.password
	if i.password = storePassword(t); i.password == old {
		t.Error("the password is the same")
	}
}
