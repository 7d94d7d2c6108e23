package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"headgate.dev/headgate/test/rig"
)

const testVersion = "v1.2.3-test"

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

func hello(t *testing.T) options {
	return options{
		program:       program{pkg: "./testdata/hello", version: testVersion},
		architectures: []string{"amd64", "arm64"},
		dir:           t.TempDir(),
		tag:           "test",
	}
}

var must = rig.Must

func expectStaticAndNonRoot(t *testing.T, image v1.Image, architecture string) {
	t.Helper()
	must(t, validate.Image(image))
	config, err := image.ConfigFile()
	must(t, err)
	if config.Architecture != architecture || config.Config.User != "65532:65532" {
		t.Errorf("the image for %s has the config %+v", architecture, config)
	}
	root := mutate.Extract(image)
	defer root.Close()
	files := tar.NewReader(root)
	header, err := files.Next()
	must(t, err)
	if "/"+header.Name != config.Config.Entrypoint[0] || header.Mode&0o001 == 0 {
		t.Errorf("the entry point is %v, but the file is %+v", config.Config.Entrypoint, header)
	}
	content, err := io.ReadAll(files)
	must(t, err)
	binary, err := elf.NewFile(bytes.NewReader(content))
	must(t, err)
	dynamic := slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if versioned := bytes.Contains(content, []byte(testVersion)); binary.Machine != machines[architecture] || dynamic || !versioned {
		t.Errorf("the binary for %s: machine %v, dynamic %v, versioned %v", architecture, binary.Machine, dynamic, versioned)
	}
}

func TestArchivesAreStaticNonRootAndReproducible(t *testing.T) {
	first, second := hello(t), hello(t)
	must(t, run(first, io.Discard))
	must(t, run(second, io.Discard))
	tag, err := name.NewTag("localhost/headgate:test")
	must(t, err)
	for architecture := range machines {
		file := "headgate-" + architecture + ".tar"
		image, err := tarball.ImageFromPath(filepath.Join(first.dir, file), &tag)
		must(t, err)
		expectStaticAndNonRoot(t, image, architecture)

		a, err := os.ReadFile(filepath.Join(first.dir, file))
		must(t, err)
		b, err := os.ReadFile(filepath.Join(second.dir, file))
		must(t, err)
		if !bytes.Equal(a, b) {
			t.Errorf("two builds of %s differ", file)
		}
	}
}

func TestPushGivesOneTagForBothArchitectures(t *testing.T) {
	t.Setenv("HOME", t.TempDir()) // no logins
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	o := hello(t)
	o.push = server.Listener.Addr().String() + "/team/headgate"
	var printed strings.Builder
	must(t, run(o, &printed))

	tag, err := name.NewTag(o.push + ":test")
	must(t, err)
	for architecture := range machines {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
		must(t, err)
		expectStaticAndNonRoot(t, image, architecture)
	}
	pushed, err := remote.Head(tag)
	must(t, err)
	if want := "--set image.repository=" + o.push + " --set image.digest=" + pushed.Digest.String(); !strings.Contains(printed.String(), want) {
		t.Errorf("want %s in:\n%s", want, &printed)
	}
}

func TestABadRepositoryIsRefusedBeforeAnyBuild(t *testing.T) {
	for _, repository := range []string{"headgate", "team/headgate", "localhost:1/headgate:v1", "localhost:1/Headgate"} {
		o := hello(t)
		o.push, o.pkg = repository, "./testdata/missing" // so that nothing could be pushed
		if err := run(o, io.Discard); err == nil || !strings.Contains(err.Error(), "HOST/PATH") {
			t.Errorf("%s: got %v", repository, err)
		}
	}
}
