package chart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// The namespace and the release look like a number and a boolean, which a template must not take them for.
const restrictedNamespace = "123"

var releases = []string{"true", "a-release.with-a-name-as-long-as-helm-allows-it-to-be"}

func startAPIServer(t *testing.T) (api client.Client, kubeconfig string) {
	t.Helper()
	cluster := &envtest.Environment{UseExistingCluster: new(false)}
	config, err := cluster.Start()
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Stop()) })
	api, err = client.New(config, client.Options{FieldValidation: metav1.FieldValidationStrict})
	must(t, err)
	must(t, api.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: restrictedNamespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}))
	kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(kubeconfig, cluster.KubeConfig, 0o600))
	return api, kubeconfig
}

// podsOf returns the Pods that a render's workloads would make. Pod Security refuses only those.
func podsOf(t *testing.T, rendered objects) (pods []*corev1.Pod) {
	t.Helper()
	for key, object := range rendered {
		if kind := object.GetKind(); kind != "Deployment" && kind != "StatefulSet" {
			continue
		}
		workload := get[appsv1.StatefulSet](t, rendered, key).Spec
		pod := &corev1.Pod{ObjectMeta: workload.Template.ObjectMeta, Spec: workload.Template.Spec}
		pod.Name, pod.Namespace = object.GetName()+"-0", object.GetNamespace()
		for _, claim := range workload.VolumeClaimTemplates {
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name})
		}
		pods = append(pods, pod)
	}
	return pods
}

func TestAnAPIServerAcceptsEveryRenderAsRestricted(t *testing.T) {
	t.Parallel()
	api, _ := startAPIServer(t)
	api = client.NewDryRunClient(api)
	renderAs := func(release, values string) objects {
		text, err := helm("template", release, chartDir, "--namespace", restrictedNamespace, imageValue, values,
			"--set=serviceMonitor.enabled=false") // its CRD is the Prometheus operator's
		must(t, err)
		return parse(t, text)
	}
	for _, release := range releases {
		for _, values := range variants {
			rendered := renderAs(release, values)
			for _, pod := range podsOf(t, rendered) {
				if err := api.Create(t.Context(), pod); err != nil {
					t.Errorf("%s: the Pod %s: %v", values, pod.Name, err)
				}
			}
			for key, object := range rendered {
				if err := api.Create(t.Context(), object); err != nil {
					t.Errorf("%s: %s: %v", values, key, err)
				}
			}
		}
	}

	unrestricted := podsOf(t, renderAs(releases[0], "--set=securityContext.allowPrivilegeEscalation=true"))[0]
	if err := api.Create(t.Context(), unrestricted); err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
		t.Errorf("the level is not enforced: %v", err)
	}
}

func TestAnUpgradeWithAutoscalingKeepsTheReplicas(t *testing.T) {
	t.Parallel()
	api, kubeconfig := startAPIServer(t)
	server := &appsv1.Deployment{}
	upgrade := func(values string, want int32) {
		t.Helper()
		_, err := helm("upgrade", "--install", "headgate", chartDir, "--kubeconfig", kubeconfig, "--namespace", restrictedNamespace,
			imageValue, "--set=crds.enabled=false", "--set="+values)
		must(t, err)
		must(t, api.Get(t.Context(), client.ObjectKey{Namespace: restrictedNamespace, Name: "headgate"}, server))
		if got := *server.Spec.Replicas; got != want {
			t.Fatalf("%d replicas with %s, want %d", got, values, want)
		}
	}
	upgrade("replicaCount=4", 4)
	upgrade("autoscaling.enabled=true", 4)
	upgrade("autoscaling.enabled=true,log.level=debug", 4)

	scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Namespace: server.Namespace, Name: server.Name}, Spec: autoscalingv1.ScaleSpec{Replicas: 5}}
	must(t, api.SubResource("scale").Update(t.Context(), server, client.WithSubResourceBody(scale), client.FieldOwner("autoscaler")))
	upgrade("autoscaling.enabled=true", 5)
	manifest, err := helm("get", "manifest", "headgate", "--kubeconfig", kubeconfig, "--namespace", restrictedNamespace)
	must(t, err)
	if replicas := get[appsv1.Deployment](t, parse(t, manifest), "Deployment/headgate").Spec.Replicas; replicas != nil {
		t.Errorf("a rollback would fight the autoscaler for %d replicas", *replicas)
	}
}
