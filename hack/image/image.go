package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	binaryName = "headgate"
	// user is a number, as the kubelet cannot tell that a name is not root.
	user = "65532:65532"
)

// A program is a Go main package. Its image holds no time or path, so one source gives one digest.
type program struct{ pkg, version string }

func (p program) image(architecture string) (v1.Image, error) {
	binary, err := p.compile(architecture)
	if err != nil {
		return nil, err
	}
	layer, err := newLayer(binary)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	if base, err = mutate.ConfigFile(base, p.config(architecture)); err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

func (p program) config(architecture string) *v1.ConfigFile {
	return &v1.ConfigFile{
		OS:           "linux",
		Architecture: architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + binaryName},
			Env:        []string{"PATH=/"}, // for kubectl exec POD -- headgate
			User:       user,
			Labels: map[string]string{
				"org.opencontainers.image.title":   "Headgate",
				"org.opencontainers.image.version": p.version,
			},
		},
	}
}

func (p program) compile(architecture string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "headgate-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, binaryName)
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w -X main.version="+p.version, "-o", path, p.pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture)
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling for %q: %w\n%s", architecture, err, output)
	}
	return os.ReadFile(path)
}

func newLayer(binary []byte) (v1.Layer, error) {
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	if err := files.WriteHeader(&tar.Header{Name: binaryName, Mode: 0o555, Size: int64(len(binary))}); err != nil {
		return nil, err
	}
	_, err := files.Write(binary)
	if err := errors.Join(err, files.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

func newIndex(images []v1.Image) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		config, err := image.ConfigFile()
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return index, nil
}
