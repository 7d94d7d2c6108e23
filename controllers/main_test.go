package controllers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilwait "k8s.io/apimachinery/pkg/util/wait"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/test/rig"
)

const root = "headgate"

// The tests share one API server, and take turns with it.
var (
	environment = &envtest.Environment{CRDDirectoryPaths: []string{"../config/crd"}, ErrorIfCRDPathMissing: true}
	admin       client.Client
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
	environment.UseExistingCluster = new(false)
	config, err := environment.Start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, environment.Stop()) }()
	scheme := runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(scheme), clientscheme.AddToScheme(scheme)); err != nil {
		return err
	}
	if admin, err = client.New(config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	if err := grantRights(); err != nil {
		return err
	}
	m.Run()
	return nil
}

// grantRights gives the user headgate what config/rbac lists, and the user reader only the ClusterRole.
func grantRights() error {
	roles, err := os.ReadFile("../config/rbac/role.yaml")
	if err != nil {
		return err
	}
	documents := "{apiVersion: v1, kind: Namespace, metadata: {name: headgate}}\n" + string(roles) + `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: headgate},
 roleRef: {kind: ClusterRole, name: headgate}, subjects: [{kind: User, name: headgate}, {kind: User, name: reader}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: headgate, namespace: headgate},
 roleRef: {kind: Role, name: headgate}, subjects: [{kind: User, name: headgate}]}`
	for document := range strings.SplitSeq(documents, "\n---\n") {
		var object unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			return err
		}
		if err := admin.Create(context.Background(), &object); err != nil {
			return err
		}
	}
	return utilwait.PollUntilContextTimeout(context.Background(), 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		user, err := client.New(configFor("headgate"), client.Options{Scheme: admin.Scheme()})
		return err == nil && user.List(ctx, &v1alpha1.RateLimitPolicyList{}) == nil &&
			user.List(ctx, &coordinationv1.LeaseList{}, client.InNamespace(root)) == nil, err
	})
}

func configFor(user string) *rest.Config {
	config := rest.CopyConfig(environment.Config)
	config.Impersonate.UserName = user
	return config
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

var must, eventually = rig.Must, rig.Eventually
