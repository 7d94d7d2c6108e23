package controllers

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"headgate.dev/headgate/api/v1alpha1"
)

// The tests share one API server, and take turns with it.
var (
	cluster = &envtest.Environment{CRDDirectoryPaths: []string{"../config/crd"}, ErrorIfCRDPathMissing: true}
	admin   client.Client
)

func TestMain(m *testing.M) {
	if err := runWithCluster(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithCluster(m *testing.M) (err error) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		return errors.New("run `make test`, or set KUBEBUILDER_ASSETS to a folder with etcd and kube-apiserver")
	}
	cluster.UseExistingCluster = new(false)
	config, err := cluster.Start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return err
	}
	if admin, err = client.New(config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	m.Run()
	return nil
}

// newObject returns a policy in the default namespace, with a spec given as YAML.
func newObject(t *testing.T, name, spec string) *unstructured.Unstructured {
	t.Helper()
	return parseObject(t, fmt.Appendf(nil,
		"{apiVersion: headgate.dev/v1alpha1, kind: RateLimitPolicy, metadata: {name: %s, namespace: default}, spec: {%s}}", name, spec))
}

func parseObject(t *testing.T, text []byte) *unstructured.Unstructured {
	t.Helper()
	var object unstructured.Unstructured
	must(t, yaml.Unmarshal(text, &object))
	return &object
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
