package test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"headgate.dev/headgate/test/rig"
)

// output runs a command that must succeed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, printed)
	}
	return string(printed)
}

// Like every test here, this runs the binary that `go install` wrote, from outside the clone.
func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	expectContains(t, output(t, headgateCommand("--version")), testVersion)
	expectContains(t, output(t, headgateCommand("--help")), "serve", "validate")
	expectContains(t, output(t, headgateCommand("serve", "--help")),
		"--policies", "--kubernetes", "--trusted-proxies", "127.0.0.1:9001", "127.0.0.1:9002", "127.0.0.1:9003")
}

func TestServeExplainsABadFlag(t *testing.T) {
	t.Parallel()
	policies := filepath.Join(t.TempDir(), policyFile)
	writeFile(t, policies, apiPolicy(hourly(1)))
	for _, c := range []struct {
		flags []string
		says  string
	}{
		{nil, "--policies"},
		{[]string{"--policies", policies + ".missing"}, ".missing"},
		{[]string{"--policies", policies, "--trusted-proxies", "nonsense"}, "trusted-proxies"},
		{[]string{"--policies", policies, "--on-unknown-policy", "nonsense"}, "on-unknown-policy"},
		{[]string{"--policies", policies, "--store", "nonsense"}, "store"},
	} {
		_, err := newRig(t).StartHeadgate(t.Context(), headgateCommand(append([]string{"serve"}, c.flags...)...))
		if err == nil {
			t.Fatalf("serve %v became ready", c.flags)
		}
		expectContains(t, err.Error(), "exit status", c.says)
	}
}

const importer = `package main

import (
	_ "headgate.dev/headgate/limiters"
	_ "headgate.dev/headgate/limiters/httplimit"
)

func main() {}
`

func TestAnotherModuleImportsTheLibraryWithoutKubernetesOrGRPC(t *testing.T) {
	root, err := rig.Root()
	must(t, err)
	sums, err := rig.ReadFile("go.sum")
	must(t, err)
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "main.go"), importer)
	writeFile(t, filepath.Join(dir, "go.sum"), string(sums))
	writeFile(t, filepath.Join(dir, "go.mod"), fmt.Sprintf(
		"module importer\nrequire headgate.dev/headgate v0.0.0\nreplace headgate.dev/headgate => %q\n", root))

	output(t, exec.Command("go", "-C", dir, "build", "-mod=mod", "."))
	compiled := output(t, exec.Command("go", "-C", dir, "list", "-deps", "."))
	expectContains(t, compiled, "headgate.dev/headgate/limiters/httplimit")
	for _, heavy := range []string{"k8s.io", "google.golang.org", "envoyproxy", "cel-go", "prometheus"} {
		if strings.Contains(compiled, heavy) {
			t.Errorf("the library compiles %s:\n%s", heavy, compiled)
		}
	}
}
