package webhook

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"headgate.dev/headgate/test/rig"
)

func TestRotationLeavesNoGap(t *testing.T) {
	client := fake.NewClientset(
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "root", Name: "secret"}},
		&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "hooks"}, Webhooks: []admissionv1.ValidatingWebhook{{Name: "hook"}}},
	)
	options := Options{Service: "service", Secret: "secret", Configuration: "hooks"}
	one, two := newCertificates(options, client, "root"), newCertificates(options, client, "root")
	refresh := func(c *certificates, at time.Time) *tls.Certificate {
		t.Helper()
		must(t, c.refresh(t.Context(), at))
		certificate, err := c.get(nil)
		must(t, err)
		return certificate
	}
	trusted := func(certificate *tls.Certificate, at time.Time) bool {
		configuration, err := one.configurations.Get(t.Context(), "hooks", metav1.GetOptions{})
		must(t, err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(configuration.Webhooks[0].ClientConfig.CABundle)
		_, err = certificate.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "service.root.svc", CurrentTime: at})
		return err == nil
	}

	now := time.Now()
	first := refresh(one, now)
	client.ClearActions()
	if shared := refresh(two, now); !shared.Leaf.Equal(first.Leaf) || len(client.Actions()) != 2 || !trusted(first, now) {
		t.Fatalf("the second replica should only read the first's certificate, and did %v", client.Actions())
	}

	now = now.Add(lifetime - renewBefore + time.Minute)
	second := refresh(one, now)
	if second.Leaf.Equal(first.Leaf) || !trusted(second, now) || !trusted(first, now) {
		t.Errorf("after a rotation: new %t, trusted %t, the earlier one trusted %t", !second.Leaf.Equal(first.Leaf), trusted(second, now), trusted(first, now))
	}
	if !refresh(two, now).Leaf.Equal(second.Leaf) {
		t.Error("the second replica does not follow")
	}
}

var must = rig.Must
