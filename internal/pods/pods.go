// Package pods finds Headgate's replicas in a cluster, and reaches their admin ports through the API server.
package pods

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// These are the chart's. Its name label will not do, as nameOverride changes it.
const (
	serverSelector = "app.kubernetes.io/component=server"
	releaseLabel   = "app.kubernetes.io/instance"
	containerName  = "headgate"
	adminFlag      = "--admin-listen"
	defaultPort    = "9003"
)

// Pod is a replica that is running.
type Pod struct{ Namespace, Name, Release, AdminPort string }

// Query says which installation is meant.
type Query struct {
	Namespace string
	// Elsewhere allows the only installation of another namespace, if Namespace has none.
	Elsewhere bool
	// Release may be empty if there is only one.
	Release string
}

// Find returns the Pods of one installation. Those that are stopping or not ready are among them, as they may still decide requests.
func Find(ctx context.Context, client corev1client.PodsGetter, q Query) ([]Pod, error) {
	found, err := list(ctx, client, q.Namespace, q.Release)
	if err != nil && (!q.Elsewhere || !apierrors.IsForbidden(err)) {
		return nil, err
	}
	if len(found) == 0 {
		if found, err = findElsewhere(ctx, client, q); err != nil {
			return nil, err
		}
	}
	if choices := installations(found); len(choices) > 1 {
		return nil, fmt.Errorf("there are several installations of Headgate; choose one with %s", strings.Join(choices, ", or "))
	}
	return found, nil
}

func findElsewhere(ctx context.Context, client corev1client.PodsGetter, q Query) ([]Pod, error) {
	found, err := list(ctx, client, metav1.NamespaceAll, q.Release)
	switch {
	case err != nil:
		return nil, fmt.Errorf("found no running Pod of Headgate in the namespace %q; name Headgate's with -n (%w)", q.Namespace, err)
	case len(found) == 0 && q.Release != "":
		return nil, fmt.Errorf("found no running Pod of the release %q in the cluster", q.Release)
	case len(found) == 0:
		return nil, fmt.Errorf("found no running Pod of Headgate in the cluster: none has the label %s and a container named %s", serverSelector, containerName)
	case !q.Elsewhere:
		return nil, fmt.Errorf("-n is the namespace that Headgate runs in, and %q is not; try %s, and name a policy as NAMESPACE/NAME",
			q.Namespace, strings.Join(installations(found), ", or "))
	}
	return found, nil
}

func list(ctx context.Context, client corev1client.PodsGetter, namespace, release string) (found []Pod, err error) {
	all, err := client.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: serverSelector})
	if err != nil {
		return nil, fmt.Errorf("cannot list Pods: %w", err)
	}
	for _, pod := range all.Items {
		i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == containerName })
		if i >= 0 && pod.Status.Phase == corev1.PodRunning && (release == "" || release == pod.Labels[releaseLabel]) {
			found = append(found, Pod{pod.Namespace, pod.Name, pod.Labels[releaseLabel], adminPort(pod.Spec.Containers[i].Args)})
		}
	}
	return found, nil
}

// adminPort follows the last flag, as the server does.
func adminPort(args []string) string {
	port := defaultPort
	for i, arg := range args {
		address, ok := strings.CutPrefix(arg, adminFlag+"=")
		if i > 0 && args[i-1] == adminFlag {
			address, ok = arg, true
		}
		if _, given, err := net.SplitHostPort(address); ok && err == nil {
			port = given
		}
	}
	return port
}

// installations returns the flags that pick each.
func installations(pods []Pod) (choices []string) {
	for _, pod := range pods {
		choices = append(choices, fmt.Sprintf("-n %s --release %s", pod.Namespace, pod.Release))
	}
	slices.Sort(choices)
	return slices.Compact(choices)
}
