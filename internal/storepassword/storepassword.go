// Package storepassword makes the password of the chart's Valkey. A template cannot: it
// would make a new one at each render, or need a cluster to look the old one up.
package storepassword

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
)

// The Secret's keys.
const (
	passwordKey = "password"
	configKey   = "valkey.conf"
)

// Ensure returns the password in the named Secret, which must exist. It makes one if there is
// none, and keeps Valkey's configuration beside it in step. Callers that race get the same password.
func Ensure(ctx context.Context, secrets corev1client.SecretInterface, name string) (password []byte, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		var changed bool
		if password, changed = fill(secret); changed {
			_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot keep Valkey's password in the Secret %s: %w", name, err)
	}
	return password, nil
}

func fill(secret *corev1.Secret) (password []byte, changed bool) {
	// The store's client drops a final newline too.
	if password = bytes.TrimRight(secret.Data[passwordKey], "\r\n"); len(password) == 0 {
		password = []byte(rand.Text())
	}
	// A hash needs no quoting, and keeps the password out of Valkey's Pod.
	config := fmt.Appendf(nil, "user default on #%x ~* &* +@all\n", sha256.Sum256(password))
	if bytes.Equal(secret.Data[configKey], config) {
		return password, false
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[passwordKey], secret.Data[configKey] = password, config
	return password, true
}
