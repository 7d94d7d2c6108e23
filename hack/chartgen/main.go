// Command chartgen writes the files under charts/ that follow from those under config/.
// go generate takes packages in order, so it runs after the generators of api/ and controllers/.
package main

//go:generate go run .

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"headgate.dev/headgate/test/rig"
)

// A chart can read only its own files.
var copies = map[string]string{
	"charts/headgate/generated/crd.yaml":     "config/crd/headgate.dev_ratelimitpolicies.yaml",
	"charts/headgate/generated/roles.yaml":   "config/rbac/role.yaml",
	"charts/headgate/generated/webhook.yaml": "config/webhook/manifests.yaml",
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "chartgen:", err)
		os.Exit(1)
	}
}

func run() error {
	for target, source := range copies {
		content, err := rig.ReadFile(source)
		if err != nil {
			return err
		}
		if err := write(target, source, bytes.TrimPrefix(content, []byte("---\n"))); err != nil {
			return err
		}
	}
	manifest, err := envoyManifest()
	if err != nil {
		return err
	}
	return write("charts/examples/envoy.yaml", rig.EnvoyBootstrap, manifest)
}

func write(target, source string, content []byte) error {
	root, err := rig.Root()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(root, target), fmt.Appendf(nil, "# Written by `make generate` from %s.\n%s", source, content), 0o644)
}
