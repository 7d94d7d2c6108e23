//go:build cluster

package cluster

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"headgate.dev/headgate/test/rig"
)

// patience is only used up when something is wrong.
const patience = 3 * time.Minute

var timeout = "--timeout=" + patience.String()

var must = rig.Must

// try runs a program at the top of the clone, and returns its standard output.
func try(input, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = "../..", strings.NewReader(input), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout)), err
}

func pipe(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	output, err := try(input, program, args...)
	must(t, err)
	return output
}

// kubectl works in Headgate's namespace, unless args name another.
func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return pipe(t, "", "kubectl", append([]string{"-n", namespace}, args...)...)
}

func helm(t *testing.T, args ...string) string {
	t.Helper()
	return pipe(t, "", "helm", append([]string{"-n", namespace}, args...)...)
}

func apply(t *testing.T, manifest string) {
	t.Helper()
	pipe(t, manifest, "kubectl", "apply", "-f", "-")
}

// podFields returns a field of each of a release's server Pods, including those that are stopping.
func podFields(t *testing.T, release, path string) []string {
	t.Helper()
	selector := "app.kubernetes.io/component=server,app.kubernetes.io/instance=" + release
	return strings.Fields(kubectl(t, "get", "pods", "-l", selector, "-o", "jsonpath={.items[*]"+path+"}"))
}

func eventually(t *testing.T, claim string, holds func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, patience, true,
		func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		t.Fatalf("waiting until %s: %v", claim, err)
	}
}

func expectContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func describeCluster(t *testing.T) {
	t.Helper()
	for _, command := range []string{
		"get pods,pvc,leases -A -o wide",
		"get hgp -A -o yaml",
		"get events -A --field-selector type=Warning",
		"logs -n headgate -l app.kubernetes.io/name=headgate --all-containers --prefix --tail 40 --ignore-errors",
		"logs -n default -l app=example-envoy --tail 20",
	} {
		output, err := try("", "kubectl", strings.Fields(command)...)
		if err != nil {
			output = err.Error()
		}
		t.Logf("kubectl %s\n%s", command, output)
	}
}
