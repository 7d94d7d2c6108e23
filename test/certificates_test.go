package test

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/url"
	"testing"

	"headgate.dev/headgate/test/rig"
)

func selfSigned(t *testing.T, name string) tls.Certificate { return issue(t, name, nil) }

// issue returns a certificate for a name, its SPIFFE id and loopback. With no issuer it signs itself.
func issue(t *testing.T, name string, issuer *tls.Certificate) tls.Certificate {
	t.Helper()
	return rig.Sign(t, issuer, &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{name},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		URIs:        []*url.URL{{Scheme: "spiffe", Host: "test", Path: "/" + name}},
	})
}

func authority(t *testing.T, name string) tls.Certificate {
	t.Helper()
	return rig.Sign(t, nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}
