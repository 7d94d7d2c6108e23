//go:build cluster

package cluster

import (
	"testing"

	"headgate.dev/headgate/test/rig"
)

func uninstall(t *testing.T) {
	t.Helper()
	helm(t, "uninstall", release, "--wait", timeout)
	eventually(t, "Headgate's Pods are gone", func() bool { return len(podFields(t, release, ".metadata.name")) == 0 })
	kubectl(t, "wait", "pod/headgate-valkey-0", "--for=delete", timeout)
}

func (i *installation) expectEverythingKept(t *testing.T) {
	t.Helper()
	i.awaitReplicas(t)
	awaitCondition(t, "Enforced")
	i.expectStillSpent(t)
	i.applyBadPolicies(t)
	if storePassword(t) != i.password {
		t.Error("Valkey's password has changed")
	}
}

func (i *installation) reinstall(t *testing.T) {
	uninstall(t)
	kubectl(t, "-n", "default", "get", "crd/ratelimitpolicies.headgate.dev", "hgp/api")
	if left := kubectl(t, "get", "deployments,statefulsets,services,clusterroles,validatingwebhookconfigurations",
		"-l", "app.kubernetes.io/instance="+release, "-o", "name"); left != "" {
		t.Errorf("the uninstall left %s", left)
	}

	plainEnvoy, err := rig.ReadFile(exampleEnvoy)
	must(t, err)
	replaceEnvoy(t, string(plainEnvoy))
	helm(t, "install", release, i.chart, imageValue, quickValues, "--wait", timeout)
	i.expectEverythingKept(t)
}

// applyRender starts with no Secret, as a first install does, and then applies again over the filled one.
func (i *installation) applyRender(t *testing.T) {
	uninstall(t)
	kubectl(t, "delete", "secret", "headgate-valkey")
	render := helm(t, "template", release, i.chart, imageValue, quickValues, "--skip-tests")
	apply(t, render)
	i.awaitReplicas(t)
	i.password = storePassword(t)
	apply(t, render)
	i.expectEverythingKept(t)
}

// useOtherStores runs last, as a second release also writes the policies' status.
func (i *installation) useOtherStores(t *testing.T) {
	const other = "other"
	install := []string{"upgrade", "--install", other, i.chart, imageValue, "--wait", timeout,
		"--set=replicaCount=1,crds.enabled=false,webhook.enabled=false,drain.delaySeconds=0"}
	helm(t, append(install, "--set=store.type=external,store.external.url=valkey://headgate-valkey,store.external.passwordSecret.name=headgate-valkey")...)
	awaitStore(t, podFields(t, other, ".status.podIP")[0])
	helm(t, append(install, "--set=store.type=memory")...)
	expectContains(t, helm(t, "test", other, "--logs", timeout), "not tested: the webhook", "ok: the replicas")
}
