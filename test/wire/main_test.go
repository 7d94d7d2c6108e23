// Package wire runs what `headgate wire` prints through each platform's own tools and a real Envoy.
package wire

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// headgateBinary is the program under test. TestMain builds it.
var headgateBinary string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "headgate-bin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	headgateBinary = filepath.Join(dir, "headgate")
	if output, err := exec.Command("go", "build", "-o", headgateBinary, "../../cmd/headgate").CombinedOutput(); err != nil {
		return fmt.Errorf("building headgate: %w\n%s", err, output)
	}
	m.Run()
	return nil
}
