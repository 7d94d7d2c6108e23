package main

import (
	"encoding/json"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	sampleLog    = "../../docs/simulate/access.log.gz"
	shadowRecipe = "../../config/recipes/shadow.yaml"
)

func TestSimulatePrintsWhatTheManualShowsAndPlotsIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plot.png")
	stdout, stderr, err := execute("", "simulate", sampleLog, "--policies", shadowRecipe, "--plot", path)
	if err != nil || stderr != "" || !strings.Contains(manual(t)["../../docs/simulate.md"], "```\n"+stdout+"```") {
		t.Fatalf("%v, %q, and the manual does not show:\n%s", err, stderr, stdout)
	}
	plot, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer plot.Close()
	if _, err := png.Decode(plot); err != nil {
		t.Error(err)
	}
}

func TestSimulateAppliesEveryPolicyOrThoseNamed(t *testing.T) {
	log := strings.Repeat(`192.0.2.1 - - [02/Mar/2026:09:00:00 +0000] "GET / HTTP/1.1" 200 1`+"\n", 101)
	for names, refused := range map[string]int{"": 101, "per-ip": 1, "default/per-ip,per-ip,shadow": 1, "shadow": 0} {
		stdout, stderr, err := execute(log, "simulate", "-", "--policies", "../../config/recipes", "--policy="+names, "-o", "json")
		var got map[string]any
		if err == nil {
			err = json.Unmarshal([]byte(stdout), &got)
		}
		if err != nil || got["refused"] != float64(refused) || got["allowed"] != float64(101-refused) {
			t.Errorf("--policy=%s: %v, %s", names, err, stdout)
		}
		if warned := strings.Contains(stderr, "keys on the header x-api-key, which the log lacks"); warned != (names == "") {
			t.Errorf("--policy=%s: the warnings are %q", names, stderr)
		}
	}
}

func TestSimulateSaysWhatIsWrong(t *testing.T) {
	for args, want := range map[string]string{
		"":                          "name one log",
		"missing.log":               "missing.log: no such file",
		".":                         "is a directory",
		"-":                         "the log has no requests; 1 of 1 lines could not be read; the first is line 1",
		"- --policy nope":           `there is no "nope" among default/shadow`,
		"- --plot plot.gif":         "must end in .png or .svg",
		"- -o yaml":                 "must be text or json",
		"- --trusted-proxies x":     "--trusted-proxies",
		"- --renew-every 0s":        "at least 1ms",
		"- --policies missing.yaml": "missing.yaml",
	} {
		_, _, err := execute("nonsense\n", append(strings.Fields("simulate "+args), "--policies", shadowRecipe)...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
}
