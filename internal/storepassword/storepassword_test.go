package storepassword

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"headgate.dev/headgate/test/rig"
)

var must = rig.Must

func startAPIServer(t *testing.T) corev1client.SecretInterface {
	t.Helper()
	cluster := &envtest.Environment{UseExistingCluster: new(false)}
	config, err := cluster.Start()
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Stop()) })
	client, err := corev1client.NewForConfig(config)
	must(t, err)
	return client.Secrets(metav1.NamespaceDefault)
}

func TestEnsure(t *testing.T) {
	secrets := startAPIServer(t)
	create := func(t *testing.T, name string, data map[string]string) {
		t.Helper()
		_, err := secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: data}, metav1.CreateOptions{})
		must(t, err)
	}
	expectStored := func(t *testing.T, name, password string) {
		t.Helper()
		secret, err := secrets.Get(t.Context(), name, metav1.GetOptions{})
		must(t, err)
		hash := fmt.Sprintf(" #%x ", sha256.Sum256([]byte(password)))
		if string(secret.Data[passwordKey]) != password || !strings.Contains(string(secret.Data[configKey]), hash) {
			t.Errorf("want %q and its hash, got %q", password, secret.Data)
		}
	}

	t.Run("replicas that race agree", func(t *testing.T) {
		create(t, "empty", nil)
		var replicas errgroup.Group
		passwords := make([][]byte, 8)
		for i := range passwords {
			replicas.Go(func() (err error) {
				passwords[i], err = Ensure(t.Context(), secrets, "empty")
				return err
			})
		}
		must(t, replicas.Wait())
		for _, password := range passwords {
			if len(password) < 20 {
				t.Errorf("%q is too short", password)
			}
			expectStored(t, "empty", string(password))
		}
	})

	t.Run("a password that was put there is kept", func(t *testing.T) {
		const own = `my "own" password`
		create(t, "own", map[string]string{passwordKey: own + "\n", configKey: "for an earlier one"})
		password, err := Ensure(t.Context(), secrets, "own")
		if err != nil || string(password) != own {
			t.Errorf("got %q, %v", password, err)
		}
		expectStored(t, "own", own)
	})

	t.Run("a missing Secret is named", func(t *testing.T) {
		if _, err := Ensure(t.Context(), secrets, "absent"); err == nil || !strings.Contains(err.Error(), "Secret absent") {
			t.Errorf("got %v", err)
		}
	})
}
