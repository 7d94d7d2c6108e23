package test

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"headgate.dev/headgate/test/rig"
)

// These tests are not parallel: each builds a program, which takes both cores of a small machine.

func buildTool(t *testing.T, name string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), name)
	output(t, exec.Command("go", "build", fmt.Sprint("-race=", raceEnabled()), "-o", binary, "../hack/"+name))
	return binary
}

// demoAddrs returns the addresses of Envoy and Headgate, from what the demo has printed.
func demoAddrs(t *testing.T, printed string) (envoy, headgate netip.AddrPort) {
	t.Helper()
	match := regexp.MustCompile(`Envoy is on (\S+), Headgate on (\S+) `).FindStringSubmatch(printed)
	if match == nil {
		t.Fatalf("the demo named no addresses:\n%s", printed)
	}
	return netip.MustParseAddrPort(match[1]), netip.MustParseAddrPort(match[2])
}

func expectNothingLeft(t *testing.T, printed string) {
	t.Helper()
	if envoy, headgate := demoAddrs(t, printed); rig.Accepts(envoy)() || rig.Accepts(headgate)() {
		t.Errorf("%s or %s is still served", envoy, headgate)
	}
}

func TestDemo(t *testing.T) {
	binary, r, dir := buildTool(t, "demo"), newRig(t), t.TempDir()
	squatter, err := r.StartBackend()
	must(t, err)
	args := []string{"-headgate", headgateBinary, "-dir", dir, "-port", fmt.Sprint(squatter.Addr.Port())}

	t.Run("ends by itself, though its port is busy", func(t *testing.T) {
		printed := output(t, exec.Command(binary, args...))
		if !regexp.MustCompile(`(?s)200 OK.*429 Too Many Requests.*Retry-After: \d.*Waiting.*200 OK`).MatchString(printed) {
			t.Errorf("want passes, a 429 and a pass, got:\n%s", printed)
		}
		expectNothingLeft(t, printed)
	})

	t.Run("keeps running, and follows edits until Ctrl-C", func(t *testing.T) {
		demo, err := r.Start(t.Context(), "demo", exec.Command(binary, append(args, "-keep")...), func() bool { return true })
		must(t, err)
		eventually(t, "the demo says how to go on", func() bool { return regexp.MustCompile(`curl -i`).MatchString(demo.Log()) })
		envoy, _ := demoAddrs(t, demo.Log())
		writeFile(t, filepath.Join(dir, "policy.yaml"), policyDocument("{name: api}", "{response: {status: 418}, limits: ["+hourly(0)+"]}"))
		eventually(t, "the edit is in force", func() bool {
			status, _, err := rig.Get(envoy, "/")
			return err == nil && status == http.StatusTeapot
		})
		must(t, demo.Signal(os.Interrupt))
		must(t, demo.Wait(t.Context()))
		expectNothingLeft(t, demo.Log())
	})
}

// The benchmark checks every verdict itself. Its figures mean nothing under the race detector.
func TestBenchmarkRunsEachKindOfRow(t *testing.T) {
	rows := []string{"one", "shared-flood", "lib-one", "lease", "final-surplus", "envoy-few-headers"}
	printed := output(t, exec.Command(buildTool(t, "bench"),
		"-headgate", headgateBinary, "-rows", strings.Join(rows, ","), "-rounds", "1", "-duration", "100ms", "-keys", "1000", "-in-flight", "8"))
	for _, row := range rows {
		if !regexp.MustCompile(`(?m)^` + row + ` +(Headgate|limiters\.New) +\d`).MatchString(printed) {
			t.Errorf("the row %s is missing from:\n%s", row, printed)
		}
	}
	expectContains(t, printed, "stock grpc-go", "x/time/rate", "envoy-no-filter")
}
