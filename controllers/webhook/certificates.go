package webhook

// +kubebuilder:rbac:groups="",namespace=headgate,resources=secrets,resourceNames=headgate-webhook,verbs=get;update
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingwebhookconfigurations,resourceNames=headgate,verbs=get;patch

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	admissionapply "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	lifetime    = 365 * 24 * time.Hour
	renewBefore = 90 * 24 * time.Hour
	clockSkew   = time.Hour

	bundleKey = "ca.crt"
)

// Client is as much of a clientset as the webhook needs.
type Client interface {
	CoreV1() coreclient.CoreV1Interface
	AdmissionregistrationV1() admissionclient.AdmissionregistrationV1Interface
}

// certificates keeps one certificate for all replicas in a Secret, and has the API server trust it.
// Every replica does this; of two that write at once, one gets a conflict and reads again.
//
// It uses the rotator's certificates and not its controller, which needs a mounted Secret and
// the right to list every Secret in the namespace.
type certificates struct {
	Options
	issuer         rotator.CertRotator
	secrets        coreclient.SecretInterface
	configurations admissionclient.ValidatingWebhookConfigurationInterface
	current        atomic.Pointer[tls.Certificate]
}

func newCertificates(options Options, client Client, namespace string) *certificates {
	return &certificates{
		Options: options,
		issuer: rotator.CertRotator{
			CAName:         "headgate-webhook-ca",
			CAOrganization: "Headgate",
			DNSName:        options.Service + "." + namespace + ".svc",
			ExtKeyUsages:   &[]x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		},
		secrets:        client.CoreV1().Secrets(namespace),
		configurations: client.AdmissionregistrationV1().ValidatingWebhookConfigurations(),
	}
}

func (c *certificates) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := c.current.Load(); certificate != nil {
		return certificate, nil
	}
	return nil, errors.New("the webhook has no certificate yet")
}

// refresh serves a certificate only once the API server trusts it. It reads the configuration
// before the Secret, so that it can never replace a newer bundle with an older one.
func (c *certificates) refresh(ctx context.Context, now time.Time) error {
	configuration, err := c.configurations.Get(ctx, c.Configuration, metav1.GetOptions{})
	if err != nil {
		return err
	}
	secret, err := c.validSecret(ctx, now)
	if err != nil {
		return err
	}
	if err := c.trust(ctx, configuration, secret.Data[bundleKey]); err != nil {
		return err
	}
	certificate, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err == nil {
		c.current.Store(&certificate)
	}
	return err
}

func (c *certificates) validSecret(ctx context.Context, now time.Time) (*corev1.Secret, error) {
	secret, err := c.secrets.Get(ctx, c.Secret, metav1.GetOptions{})
	if err != nil || c.validAt(secret.Data, now.Add(renewBefore)) {
		return secret, err
	}
	if secret.Data, err = c.issue(now, secret.Data[bundleKey]); err != nil {
		return nil, fmt.Errorf("make a certificate: %w", err)
	}
	return c.secrets.Update(ctx, secret, metav1.UpdateOptions{})
}

func (c *certificates) validAt(data map[string][]byte, at time.Time) bool {
	valid, _ := rotator.ValidCert(data[bundleKey], data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey], c.issuer.DNSName, c.issuer.ExtKeyUsages, at)
	return valid // Whatever the fault, a new certificate mends it.
}

// issue makes an authority for this one certificate, and keeps no key to it. The last authority
// stays in the bundle, for the replicas that have yet to read the new certificate.
func (c *certificates) issue(now time.Time, lastBundle []byte) (map[string][]byte, error) {
	begin, end := now.Add(-clockSkew), now.Add(lifetime)
	authority, err := c.issuer.CreateCACert(begin, end)
	if err != nil {
		return nil, err
	}
	certificate, key, err := c.issuer.CreateCertPEM(authority, begin, end)
	bundle := authority.CertPEM
	if last, _ := pem.Decode(lastBundle); last != nil {
		bundle = append(bundle, pem.EncodeToMemory(last)...)
	}
	return map[string][]byte{bundleKey: bundle, corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key}, err
}

func (c *certificates) trust(ctx context.Context, configuration *admissionv1.ValidatingWebhookConfiguration, bundle []byte) error {
	change := admissionapply.ValidatingWebhookConfiguration(c.Configuration).WithResourceVersion(configuration.ResourceVersion)
	for _, hook := range configuration.Webhooks {
		if !bytes.Equal(hook.ClientConfig.CABundle, bundle) {
			change.WithWebhooks(admissionapply.ValidatingWebhook().WithName(hook.Name).
				WithClientConfig(admissionapply.WebhookClientConfig().WithCABundle(bundle...)))
		}
	}
	if len(change.Webhooks) == 0 {
		return nil
	}
	patch, err := json.Marshal(change)
	if err == nil {
		_, err = c.configurations.Patch(ctx, c.Configuration, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}
