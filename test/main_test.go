package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

const testVersion = "v0.0.0-test"

// headgateBinary is the program under test. TestMain builds it.
var headgateBinary string

func TestMain(m *testing.M) {
	if err := installAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func installAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "headgate-bin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	install := exec.Command("go", "install", fmt.Sprint("-race=", raceEnabled()),
		"-ldflags", "-X main.version="+testVersion, "../cmd/headgate")
	install.Env = append(os.Environ(), "GOBIN="+dir)
	if output, err := install.CombinedOutput(); err != nil {
		return fmt.Errorf("installing headgate: %w\n%s", err, output)
	}
	headgateBinary = filepath.Join(dir, "headgate")
	m.Run()
	return nil
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
