package pods

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

func pod(namespace, name, release, container string, phase corev1.PodPhase, args ...string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app.kubernetes.io/component": "server", releaseLabel: release}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "sidecar"}, {Name: container, Args: args}}},
		Status:     corev1.PodStatus{Phase: phase},
	}
}

func TestFind(t *testing.T) {
	client := fake.NewClientset(
		pod("edge", "a", "main", containerName, corev1.PodRunning),
		pod("edge", "b", "main", containerName, corev1.PodRunning, "--admin-listen=127.0.0.1:1", "--admin-listen", "127.0.0.1:2"),
		pod("edge", "pending", "main", containerName, corev1.PodPending),
		pod("shop", "stranger", "argo", "server", corev1.PodRunning),
		pod("lab", "c", "one", containerName, corev1.PodRunning),
		pod("lab", "d", "two", containerName, corev1.PodRunning, "--admin-listen=:3"),
	)
	expect := func(q Query, want string) {
		t.Helper()
		if got := fmt.Sprint(Find(t.Context(), client.CoreV1(), q)); !strings.Contains(got, want) {
			t.Errorf("%+v: got %s, want %s", q, got, want)
		}
	}
	const edge = "[{edge a main 9003} {edge b main 2}] <nil>"
	expect(Query{Namespace: "edge"}, edge)
	expect(Query{Namespace: "edge", Elsewhere: true}, edge)
	expect(Query{Namespace: "shop", Elsewhere: true, Release: "main"}, edge)
	expect(Query{Namespace: "lab", Release: "two"}, "[{lab d two 3}] <nil>")
	expect(Query{Namespace: "lab"}, "choose one with -n lab --release one, or -n lab --release two")
	expect(Query{Namespace: "shop", Elsewhere: true}, "choose one with -n edge --release main, or")
	expect(Query{Namespace: "shop", Release: "main"}, `"shop" is not; try -n edge --release main`)
	expect(Query{Namespace: "edge", Release: "typo"}, `no running Pod of the release "typo"`)

	client.PrependReactor("list", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return action.GetNamespace() != "edge", nil, apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no such right"))
	})
	expect(Query{Namespace: "edge"}, edge)
	expect(Query{Namespace: "shop", Elsewhere: true}, "name Headgate's with -n (cannot list Pods: pods is forbidden")
}
