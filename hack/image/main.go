// Command image builds Headgate's container image, with no Docker and no base image.
// Run it from the top of the clone, as `make image` does.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"sigs.k8s.io/yaml"
)

// archiveRepository is on localhost so that a node which lacks the image never pulls a stranger's.
const archiveRepository = "localhost/headgate"

type options struct {
	program
	architectures []string
	// push is a repository. Without one, archives go to dir.
	push, dir string
	tag       string
}

func main() {
	o := options{program: program{pkg: "./cmd/headgate"}}
	architectures := flag.String("arch", "amd64,arm64", "the architectures, separated by commas")
	flag.StringVar(&o.push, "push", "", "push to this `repository`, and write no archives")
	flag.StringVar(&o.dir, "dir", "bin", "the `folder` for the archives")
	flag.StringVar(&o.tag, "tag", "", "the image's tag (default the chart's appVersion)")
	flag.StringVar(&o.version, "version", "dev", "what headgate --version prints")
	flag.Parse()
	o.architectures = strings.Split(*architectures, ",")
	if err := run(o, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(o options, out io.Writer) (err error) {
	if o.tag == "" {
		if o.tag, err = appVersion("charts/headgate/Chart.yaml"); err != nil {
			return err
		}
	}
	repository, deliver := o.push, push
	if o.push == "" {
		repository, deliver = archiveRepository, o.writeArchives
	}
	// Strict, so that a repository with no host does not go to a default registry.
	tag, err := name.NewTag(repository+":"+o.tag, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("the repository must be HOST/PATH, with the tag given apart: %w", err)
	}
	images := make([]v1.Image, len(o.architectures))
	for i, architecture := range o.architectures {
		fmt.Fprintf(out, "Building for linux/%s\n", architecture)
		if images[i], err = o.image(architecture); err != nil {
			return err
		}
	}
	return deliver(tag, images, out)
}

func appVersion(chartFile string) (string, error) {
	text, err := os.ReadFile(chartFile)
	if err != nil {
		return "", err
	}
	var chart struct{ AppVersion string }
	err = yaml.Unmarshal(text, &chart)
	return chart.AppVersion, err
}

// writeArchives writes one for each architecture, as not every tool can load an index.
func (o options) writeArchives(tag name.Tag, images []v1.Image, out io.Writer) error {
	if err := os.MkdirAll(o.dir, 0o755); err != nil {
		return err
	}
	for i, image := range images {
		path := filepath.Join(o.dir, "headgate-"+o.architectures[i]+".tar")
		if err := tarball.WriteToFile(path, tag, image); err != nil {
			return err
		}
		fmt.Fprintf(out, "Wrote %s\n", path)
	}
	fmt.Fprintf(out, "Load one into your nodes, and give Helm:\n  --set image.repository=%s --set-string image.tag=%s\n", tag.Repository, tag.TagStr())
	return nil
}

func push(tag name.Tag, images []v1.Image, out io.Writer) error {
	index, err := newIndex(images)
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", tag, err)
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Pushed %s. Give Helm:\n  --set image.repository=%s --set image.digest=%s\n", tag, tag.Repository, digest)
	return nil
}
