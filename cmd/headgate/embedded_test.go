package main

import (
	"crypto/x509"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// A process reads the system's roots once, so the test runs itself again with none to read.
func TestTheBinaryHasCARootsOfItsOwn(t *testing.T) {
	if os.Getenv("SSL_CERT_FILE") == os.DevNull {
		if roots, err := x509.SystemCertPool(); err != nil || roots.Equal(x509.NewCertPool()) {
			t.Fatalf("found no roots: %v", err)
		}
		return
	}
	again := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), "SSL_CERT_FILE="+os.DevNull, "SSL_CERT_DIR="+t.TempDir())
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

// No setting hides the system's zones from the time package, so this looks at what is linked.
func TestTheBinaryHasTimeZonesOfItsOwn(t *testing.T) {
	linked, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !slices.Contains(strings.Fields(string(linked)), "time/tzdata") {
		t.Errorf("time/tzdata is not linked: %v", err)
	}
}
