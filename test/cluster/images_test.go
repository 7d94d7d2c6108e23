//go:build cluster

package cluster

import (
	"archive/tar"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const programDir = "/usr/local/bin"

func loadImage(t *testing.T, archive string) {
	t.Helper()
	pipe(t, "", "ctr", "-n", "k8s.io", "images", "import", archive)
}

// loadImages gives the node every image, as it can pull none. Valkey's and Envoy's are stand-ins
// under the names that the manifests use, so those need no change.
func loadImages(t *testing.T) {
	t.Helper()
	loadImage(t, "bin/headgate-"+runtime.GOARCH+".tar")
	manifests := helm(t, "template", chartDir, imageValue) + kubectl(t, "create", "--dry-run=client", "-o", "yaml", "-n", "default", "-f", exampleEnvoy)
	for program, repository := range map[string]string{"valkey-server": "valkey/valkey", "envoy": "envoyproxy/envoy"} {
		tag, err := name.NewTag(regexp.MustCompile(repository + `:[\w.-]+`).FindString(manifests))
		must(t, err)
		archive := filepath.Join(t.TempDir(), "image.tar")
		must(t, tarball.WriteToFile(archive, tag, standIn(t, program)))
		loadImage(t, archive)
	}
}

// standIn holds a program from PATH, the libraries that it links, and no shell.
func standIn(t *testing.T, program string) v1.Image {
	t.Helper()
	path, err := exec.LookPath(program)
	must(t, err)
	path, err = filepath.EvalSymlinks(path)
	must(t, err)

	var layer bytes.Buffer
	files := tar.NewWriter(&layer)
	addFile(t, files, path, filepath.Join(programDir, program))
	for _, line := range regexp.MustCompile(`(?m)^\s*(\S+ => )?(/\S+)`).FindAllStringSubmatch(pipe(t, "", "ldd", path), -1) {
		library, target := line[2], line[2]
		if isLoader := line[1] == ""; !isLoader {
			target = filepath.Join("/libraries", filepath.Base(library))
		}
		addFile(t, files, library, target)
	}
	must(t, files.Close())

	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=" + programDir, "LD_LIBRARY_PATH=/libraries"}},
	})
	must(t, err)
	image, err = mutate.AppendLayers(image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer))
	must(t, err)
	return image
}

func addFile(t *testing.T, files *tar.Writer, source, target string) {
	t.Helper()
	content, err := os.ReadFile(source)
	must(t, err)
	must(t, files.WriteHeader(&tar.Header{Name: target[1:], Mode: 0o555, Size: int64(len(content))}))
	_, err = files.Write(content)
	must(t, err)
}
