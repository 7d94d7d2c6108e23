package chart

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"headgate.dev/headgate/test/rig"
)

const (
	chartDir   = "../../charts/headgate"
	imageValue = "--set=image.repository=localhost/headgate"
	everything = "--values=testdata/everything.yaml"
	external   = "--values=testdata/external.yaml"
	minimal    = "--values=testdata/minimal.yaml"
	defaults   = "--set=replicaCount=2"
)

// variants take every branch of the templates between them.
var variants = []string{defaults, everything, external, minimal}

var must = rig.Must

// statInputs shows Go's test cache the files that only helm opens, so that a change to one reruns the tests.
var statInputs = sync.OnceValue(func() error {
	stat := func(_ string, _ fs.FileInfo, err error) error { return err }
	return errors.Join(filepath.Walk(chartDir, stat), filepath.Walk("testdata", stat))
})

func helm(args ...string) ([]byte, error) {
	if err := statInputs(); err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	cmd := exec.Command("helm", args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("helm: %w\n%s%s", err, stdout, &stderr)
	}
	return stdout, nil
}

func template(values ...string) ([]byte, error) {
	return helm(append([]string{"template", "headgate", chartDir, "--namespace=limits", imageValue}, values...)...)
}

// objects are a render's objects, by "Kind/name".
type objects map[string]*unstructured.Unstructured

func render(t *testing.T, values ...string) objects {
	t.Helper()
	text, err := template(values...)
	must(t, err)
	return parse(t, text)
}

func parse(t *testing.T, text []byte) objects {
	t.Helper()
	found := objects{}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var object *unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return found
		}
		must(t, err)
		if object != nil {
			found[object.GetKind()+"/"+object.GetName()] = object
		}
	}
}

func get[T any](t *testing.T, from objects, key string) (object T) {
	t.Helper()
	if from[key] == nil {
		t.Fatalf("there is no %s", key)
	}
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(from[key].Object, &object))
	return object
}

func (o objects) server(t *testing.T) corev1.PodTemplateSpec {
	t.Helper()
	return get[appsv1.Deployment](t, o, "Deployment/headgate").Spec.Template
}

func (o objects) valkey(t *testing.T) corev1.PodTemplateSpec {
	t.Helper()
	return get[appsv1.StatefulSet](t, o, "StatefulSet/headgate-valkey").Spec.Template
}

func expectArgs(t *testing.T, pod corev1.PodTemplateSpec, want ...string) {
	t.Helper()
	for _, arg := range want {
		if args := pod.Spec.Containers[0].Args; !slices.Contains(args, arg) {
			t.Errorf("want %q in:\n%s", arg, strings.Join(args, "\n"))
		}
	}
}
