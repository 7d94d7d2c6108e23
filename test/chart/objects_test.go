package chart

import (
	"bytes"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"headgate.dev/headgate/test/rig"
)

const crd = "CustomResourceDefinition/ratelimitpolicies.headgate.dev"

func TestTheChartLintsAndRendersTheSameTwice(t *testing.T) {
	for _, values := range variants {
		_, err := helm("lint", "--strict", chartDir, imageValue, values)
		must(t, err)
		first, err := template(values)
		must(t, err)
		second, err := template(values)
		must(t, err)
		if !bytes.Equal(first, second) {
			t.Errorf("two renders with %s differ", values)
		}
	}
}

// missingFrom returns the keys of a that b lacks.
func missingFrom(b, a objects) string {
	return strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(key string) bool { return b[key] != nil }), " ")
}

func TestEachOptionAddsOrRemovesItsObjects(t *testing.T) {
	const valkey = "Secret/headgate-valkey Service/headgate-valkey StatefulSet/headgate-valkey"
	const budget = "PodDisruptionBudget/headgate"
	usual := render(t)
	for values, want := range map[string]struct{ added, removed string }{
		"autoscaling.enabled=true":                           {added: "HorizontalPodAutoscaler/headgate"},
		"autoscaling.enabled=true,autoscaling.minReplicas=1": {added: "HorizontalPodAutoscaler/headgate", removed: budget},
		"serviceMonitor.enabled=true":                        {added: "ServiceMonitor/headgate"},
		"networkPolicy.enabled=true,networkPolicy.grpcFrom[0].ipBlock.cidr=10.0.0.0/8": {
			added: "NetworkPolicy/headgate NetworkPolicy/headgate-valkey",
		},
		"replicaCount=1":                                   {removed: budget},
		"podDisruptionBudget.enabled=false":                {removed: budget},
		"crds.enabled=false":                               {removed: crd},
		"store.type=memory,replicaCount=1":                 {removed: budget + " " + valkey},
		"store.type=external,store.external.url=redis://r": {removed: valkey},
		"webhook.enabled=false": {
			removed: "Secret/headgate-webhook Service/headgate-webhook ValidatingWebhookConfiguration/headgate",
		},
	} {
		got := render(t, "--set="+values)
		if added, removed := missingFrom(usual, got), missingFrom(got, usual); added != want.added || removed != want.removed {
			t.Errorf("%s adds %q and removes %q, want %+v", values, added, removed, want)
		}
	}
}

func TestTheAutoscalerAloneSetsTheReplicas(t *testing.T) {
	if replicas := get[appsv1.Deployment](t, render(t, everything), "Deployment/headgate").Spec.Replicas; replicas != nil {
		t.Errorf("each upgrade would scale to %d", *replicas)
	}
}

func TestARenderHoldsNothingThatIsMadeAtRunTime(t *testing.T) {
	text, err := template()
	must(t, err)
	if bytes.Contains(text, []byte("caBundle:")) {
		t.Error("found a caBundle")
	}
	for _, name := range []string{"Secret/headgate-valkey", "Secret/headgate-webhook"} {
		if secret := get[corev1.Secret](t, parse(t, text), name); secret.Data != nil || secret.StringData != nil {
			t.Errorf("%s has data", name)
		}
	}
}

func TestNoPodOrServiceDeclaresTheAdminPort(t *testing.T) {
	for _, values := range variants {
		text, err := template(values)
		must(t, err)
		if all, onLoopback := bytes.Count(text, []byte("9003")), bytes.Count(text, []byte("127.0.0.1:9003")); all != 1 || onLoopback != 1 {
			t.Errorf("%s: the port is named %d times, %d on loopback", values, all, onLoopback)
		}
	}
}

func TestEachFileFlagNamesItsSecretsKey(t *testing.T) {
	for values, want := range map[string]map[string]string{
		everything: {"--tls-cert-file": "server/tls.crt", "--tls-key-file": "server/tls.key", "--tls-client-ca-file": "clients/ca.crt"},
		external: {
			"--store-password-file": "users/headgate", "--store-sentinel-password-file": "sentinels/password",
			"--store-ca-file": "authority/ca.crt", "--store-cert-file": "client/tls.crt", "--store-key-file": "client/tls.key",
		},
	} {
		server := render(t, values).server(t)
		files := mountedKeys(server.Spec)
		for flag, key := range want {
			expectArgs(t, server, flag+"="+files[key])
		}
	}
}

// mountedKeys returns the path of each "secret/key" that is projected into a Pod's first container.
func mountedKeys(pod corev1.PodSpec) map[string]string {
	files := map[string]string{}
	for _, mount := range pod.Containers[0].VolumeMounts {
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			item := source.Secret.Items[0]
			files[source.Secret.Name+"/"+item.Key] = path.Join(mount.MountPath, item.Path)
		}
	}
	return files
}

func TestValkeyMayFillHalfItsMemory(t *testing.T) {
	expectArgs(t, render(t).valkey(t), "262144kb", "noeviction")
	expectArgs(t, render(t, "--set=valkey.resources.limits.memory=3Gi").valkey(t), "1572864kb")
}

func TestTheGracePeriodOutlastsTheDrain(t *testing.T) {
	pod := render(t, "--set=drain.delaySeconds=100,drain.timeoutSeconds=200").server(t)
	if grace := *pod.Spec.TerminationGracePeriodSeconds; grace <= 300 {
		t.Errorf("got %d s", grace)
	}
}

func TestTheNetworkPolicyOpensOnlyTheWebhookToAll(t *testing.T) {
	peers := map[int]int{}
	for _, rule := range get[networkingv1.NetworkPolicy](t, render(t, everything), "NetworkPolicy/headgate").Spec.Ingress {
		peers[rule.Ports[0].Port.IntValue()] = len(rule.From)
	}
	if want := map[int]int{9001: 2, 9002: 1, 9443: 0}; !maps.Equal(peers, want) {
		t.Errorf("want these numbers of peers by port, helm test's Pod among them: %v, got %v", want, peers)
	}
}

func TestTheCRDAndTheRulesAreTheControllers(t *testing.T) {
	source := func(path string) objects {
		text, err := rig.ReadFile(path)
		must(t, err)
		return parse(t, text)
	}
	rendered := render(t, external) // the bundled store adds a rule
	if !reflect.DeepEqual(rendered[crd].Object["spec"], source("config/crd/headgate.dev_ratelimitpolicies.yaml")[crd].Object["spec"]) {
		t.Error("the chart's CRD differs from config/crd: run `make generate`")
	}
	roles := source("config/rbac/role.yaml")
	for key := range roles {
		if got, want := get[rbacv1.Role](t, rendered, key).Rules, get[rbacv1.Role](t, roles, key).Rules; !reflect.DeepEqual(got, want) {
			t.Errorf("%s differs from config/rbac: run `make generate`\n got %v\nwant %v", key, got, want)
		}
	}
}

func TestTheRulesNameOnlyTheReleasesOwnSecrets(t *testing.T) {
	for values, want := range map[string][]string{defaults: {"edge-webhook", "edge-valkey"}, minimal: nil} {
		rendered := render(t, values, "--set=fullnameOverride=edge")
		var got []string
		for _, rule := range slices.Concat(get[rbacv1.Role](t, rendered, "Role/edge").Rules, get[rbacv1.Role](t, rendered, "ClusterRole/edge").Rules) {
			if slices.Contains(rule.Resources, "secrets") {
				got = append(got, strings.Join(rule.ResourceNames, ","))
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: want %q, got %q", values, want, got)
		}
	}
}
