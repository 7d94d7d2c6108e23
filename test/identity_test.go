package test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net/url"
	"testing"
	"time"

	"headgate.dev/headgate/test/rig"
)

func TestTheClientIPIsTheConnectionsPeer(t *testing.T) {
	t.Parallel()
	g := serveFile(t, apiPolicy("{name: ip, by: [{clientIP: {}}], fixedWindow: {limit: 1, window: 1h}}"), nil)
	g.expect(rig.Request{From: "127.0.0.2"}, 200, 429)
	forged := withHeader("X-Envoy-External-Address", "127.0.0.2")
	forged.Headers.Set("X-Forwarded-For", "127.0.0.2")
	forged.From = "127.0.0.3"
	g.expect(forged, 200, 429)
}

func TestThePrincipalIsTheClientCertificatesIdentity(t *testing.T) {
	t.Parallel()
	server := selfSigned(t, "envoy")
	alice, bob, admin := selfSigned(t, "alice"), selfSigned(t, "bob"), selfSigned(t, "admin")
	const spec = `{exempt: [{principals: ["spiffe://test/admin"]}], limits: [` +
		`{name: caller, by: [{principal: {}}], ifMissing: Deny, fixedWindow: {limit: 1, window: 1h}}]}`
	g := serveFile(t, policyDocument("{name: api}", spec), nil, mutualTLS(t, server, alice, bob, admin))

	roots := x509.NewCertPool()
	roots.AddCert(server.Leaf)
	as := func(client ...tls.Certificate) rig.Request {
		return rig.Request{TLS: &tls.Config{RootCAs: roots, ServerName: "envoy", Certificates: client}}
	}
	g.expect(as(alice), 200, 429)
	g.expect(as(bob), 200, 429)
	g.expect(as(admin), 200, 200, 200)
	g.expect(as(), 400)
}

func selfSigned(t *testing.T, name string) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: name},
		DNSNames: []string{name},
		URIs:     []*url.URL{{Scheme: "spiffe", Host: "test", Path: "/" + name}},
		NotAfter: time.Now().Add(time.Hour), NotBefore: time.Now().Add(-time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	leaf, err := x509.ParseCertificate(der)
	must(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

// mutualTLS makes Envoy ask for, but not insist on, one of the clients' certificates.
func mutualTLS(t *testing.T, server tls.Certificate, clients ...tls.Certificate) rig.Edit {
	t.Helper()
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	key, err := x509.MarshalPKCS8PrivateKey(server.PrivateKey)
	must(t, err)
	var trusted string
	for _, client := range clients {
		trusted += encode("CERTIFICATE", client.Leaf.Raw)
	}
	return rig.Set(rig.ListenerPath+"/filter_chains/0/transport_socket", rig.Object{"name": "tls", "typed_config": rig.Object{
		"@type": "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext",
		"common_tls_context": rig.Object{
			"tls_certificates": []rig.Object{{
				"certificate_chain": rig.Object{"inline_string": encode("CERTIFICATE", server.Leaf.Raw)},
				"private_key":       rig.Object{"inline_string": encode("PRIVATE KEY", key)},
			}},
			"validation_context": rig.Object{"trusted_ca": rig.Object{"inline_string": trusted}},
		},
	}})
}
