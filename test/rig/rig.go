// Package rig runs Headgate, Envoy, Valkey and a backend on loopback, for the tests, the demo, the
// benchmark and the soak. It starts real programs, and leaves none behind.
package rig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	valkeygo "github.com/valkey-io/valkey-go"
)

// A Rig owns a temporary folder and everything started through it. Its methods are for one goroutine.
type Rig struct {
	// Dir holds configuration and logs. Close removes it.
	Dir string

	processes []*Process
	backends  []*Backend
	clients   []valkeygo.Client
}

// New returns an empty Rig, which the caller must close.
func New() (*Rig, error) {
	dir, err := os.MkdirTemp("", "headgate-")
	if err != nil {
		return nil, err
	}
	return &Rig{Dir: dir}, nil
}

// Close kills the processes, newest first, and removes Dir.
func (r *Rig) Close() error {
	var err error
	for _, p := range slices.Backward(r.processes) {
		p.Kill()
	}
	for _, c := range r.clients {
		c.Close()
	}
	for _, b := range r.backends {
		err = errors.Join(err, b.server.Close())
	}
	return errors.Join(err, os.RemoveAll(r.Dir))
}

// Logs returns what each process has printed, under its name.
func (r *Rig) Logs() string {
	var logs strings.Builder
	for _, p := range r.processes {
		fmt.Fprintf(&logs, "--- %s\n%s", p.name, p.Log())
	}
	return logs.String()
}

// WriteFile replaces a file in Dir in one step, so that a watcher never reads half of it,
// and returns its path.
func (r *Rig) WriteFile(name string, content []byte) (string, error) {
	path, next := filepath.Join(r.Dir, name), filepath.Join(r.Dir, ".next")
	if err := os.WriteFile(next, content, 0o600); err != nil {
		return "", err
	}
	return path, os.Rename(next, path)
}

// Root returns the top folder of the clone that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("found no go.mod: run this from a clone of Headgate")
}

// ReadFile reads a file of the clone, given its path from the top.
func ReadFile(path string) ([]byte, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(root, path))
}
