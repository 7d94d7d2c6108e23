// Package selftest is what `helm test` runs. It applies a policy of its own, and then plays
// Envoy's part against every replica.
package selftest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"headgate.dev/headgate/api/v1alpha1"
)

// stepTimeout allows for DNS caches, and for a store that has only just started.
const stepTimeout = time.Minute

// Options says what to test.
type Options struct {
	// Namespace and Policy name the policy that the test applies and deletes.
	Namespace, Policy string
	// Webhook says that an invalid policy must be refused.
	Webhook bool
	// Service is the HOST:PORT of the headless Service. Without it no checks are sent.
	Service string
	// TLS is nil for plain text.
	TLS *tls.Config
}

// Run prints each thing that it has proved, and returns the first that it cannot.
func Run(ctx context.Context, client dynamic.Interface, o Options, out io.Writer) (err error) {
	policies := client.Resource(v1alpha1.GroupVersion.WithResource("ratelimitpolicies")).Namespace(o.Namespace)
	policy := testPolicy{policies, o.Policy}
	defer func() { err = errors.Join(err, policy.delete(context.WithoutCancel(ctx))) }()
	replicas := replicas{service: o.Service, tls: o.TLS, policy: o.Namespace + "/" + o.Policy}

	for _, step := range []struct {
		claim   string
		applies bool
		try     func(context.Context) error
	}{
		{"the webhook refuses an invalid policy", o.Webhook, policy.expectInvalidRefused},
		{"a valid policy becomes Enforced", true, policy.applyAndExpectEnforced},
		{"the replicas admit exactly the limit between them, and then answer 429", o.Service != "", replicas.expectOneLimit},
	} {
		if !step.applies {
			fmt.Fprintln(out, "not tested:", step.claim)
			continue
		}
		if err := untilItHolds(ctx, step.try); err != nil {
			return fmt.Errorf("cannot show that %s: %w", step.claim, err)
		}
		fmt.Fprintln(out, "ok:", step.claim)
	}
	return nil
}

// untilItHolds returns the last try's error, which says more than the timeout.
func untilItHolds(ctx context.Context, try func(context.Context) error) (err error) {
	_ = wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, stepTimeout, true, func(context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		err = try(ctx)
		return err == nil, nil
	})
	return err
}
