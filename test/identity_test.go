package test

import (
	"crypto/tls"
	"crypto/x509"
	"testing"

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

// mutualTLS makes Envoy ask for, but not insist on, one of the clients' certificates.
func mutualTLS(t *testing.T, server tls.Certificate, clients ...tls.Certificate) rig.Edit {
	t.Helper()
	var trusted string
	for _, client := range clients {
		trusted += rig.CertificatePEM(client)
	}
	return rig.Set(rig.ListenerPath+"/filter_chains/0/transport_socket", rig.Object{"name": "tls", "typed_config": rig.Object{
		"@type": "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext",
		"common_tls_context": rig.Object{
			"tls_certificates": []rig.Object{{
				"certificate_chain": rig.Object{"inline_string": rig.CertificatePEM(server)},
				"private_key":       rig.Object{"inline_string": rig.KeyPEM(t, server)},
			}},
			"validation_context": rig.Object{"trusted_ca": rig.Object{"inline_string": trusted}},
		},
	}})
}
