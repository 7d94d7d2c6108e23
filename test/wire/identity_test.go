package wire

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"headgate.dev/headgate/test/rig"
)

const (
	issuer    = "https://id.test"
	issuerKey = "a secret of at least thirty-two bytes"
)

var (
	base64URL = base64.RawURLEncoding.EncodeToString
	jwks      = `{"keys": [{"kty": "oct", "alg": "HS256", "k": "` + base64URL([]byte(issuerKey)) + `"}]}`
)

// identityLimits lets a user make one request, and a tenant two. Headgate has no key with which to
// verify a token, and no header holds the tenant, so both must come from Envoy's metadata.
const identityLimits = `jwt: {issuer: "` + issuer + `", verifiedByEnvoy: true}, limits: [
  {name: user, by: [{jwtClaim: sub}], ifMissing: Deny, fixedWindow: {limit: 1, window: 1h}},
  {name: tenant, by: [{cel: "metadata['envoy.filters.http.ext_authz'].tenant"}], fixedWindow: {limit: 2, window: 1h}}]`

// expectLimitsByIdentity tests identityLimits behind both kinds of authentication.
func expectLimitsByIdentity(d door) {
	d.t.Helper()
	as := func(user, signingKey, apiKey string) rig.Request {
		return withHeaders("Authorization", "Bearer "+token(user, signingKey), "X-Api-Key", apiKey)
	}
	// Neither refusal may be charged to ann or to acme.
	d.expect(as("ann", "a forger's key", "key-of-acme"), 401, 401, 401)
	d.expect(as("ann", issuerKey, "no such key"), 403, 403, 403)

	d.expect(as("ann", issuerKey, "key-of-acme"), 200, 429)
	d.expect(as("bob", issuerKey, "key-of-acme"), 200, 429)
	d.expect(as("cat", issuerKey, "key-of-acme"), 429)
	d.expect(as("cat", issuerKey, "key-of-zenith"), 200, 429)
}

func token(subject, key string) string {
	claims := fmt.Appendf(nil, `{"iss": %q, "sub": %q, "exp": %d}`, issuer, subject, time.Now().Add(time.Hour).Unix())
	signed := base64URL([]byte(`{"alg": "HS256"}`)) + "." + base64URL(claims)
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(signed))
	return signed + "." + base64URL(mac.Sum(nil))
}

// An authenticator is the user's own ext_authz server. It turns an API key into a tenant.
type authenticator struct{}

func (authenticator) Check(_ context.Context, request *authv3.CheckRequest) (*authv3.CheckResponse, error) {
	tenant, known := strings.CutPrefix(request.GetAttributes().GetRequest().GetHttp().GetHeaders()["x-api-key"], "key-of-")
	if !known {
		return &authv3.CheckResponse{Status: status.New(codes.PermissionDenied, "").Proto()}, nil
	}
	metadata, err := structpb.NewStruct(map[string]any{"tenant": tenant})
	return &authv3.CheckResponse{DynamicMetadata: metadata}, err
}

func startAuthenticator(t *testing.T) netip.AddrPort {
	t.Helper()
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(rig.Loopback(0)))
	must(t, err)
	server := grpc.NewServer()
	authv3.RegisterAuthorizationServer(server, authenticator{})
	go server.Serve(listener) //nolint:errcheck // it returns when the test stops it
	t.Cleanup(server.Stop)
	return listener.Addr().(*net.TCPAddr).AddrPort()
}

// authentication puts the user's ext_authz and jwt_authn first, as Istio orders and configures them.
func authentication(t *testing.T) rig.Edit {
	t.Helper()
	return slices.Concat(
		rig.Set(clustersPath+"/-", grpcCluster("authenticator", startAuthenticator(t))),
		rig.Set(filtersPath+"/0", typed("envoy.filters.http.ext_authz", "filters.http.ext_authz.v3.ExtAuthz", rig.Object{
			"grpc_service": rig.Object{"envoy_grpc": rig.Object{"cluster_name": "authenticator"}, "timeout": "30s"},
		})),
		rig.Set(filtersPath+"/1", typed("envoy.filters.http.jwt_authn", "filters.http.jwt_authn.v3.JwtAuthentication", rig.Object{
			"providers": rig.Object{"shop": rig.Object{
				"issuer": issuer, "local_jwks": rig.Object{"inline_string": jwks}, "payload_in_metadata": "payload",
			}},
			"rules": []rig.Object{{"match": rig.Object{"prefix": "/"}, "requires": rig.Object{"provider_name": "shop"}}},
		})),
	)
}

// A certificate is self-signed, for the tests' hosts and for a service account of a mesh.
type certificate struct{ chain, key []byte }

func newCertificate(t *testing.T, account string) certificate {
	t.Helper()
	signed := rig.Sign(t, nil, &x509.Certificate{
		Subject:  pkix.Name{CommonName: account},
		DNSNames: []string{"rig.test", "secure.test", "admin.test"},
		URIs:     []*url.URL{{Scheme: "spiffe", Host: "cluster.local", Path: "/ns/shop/sa/" + account}},
	})
	return certificate{chain: []byte(rig.CertificatePEM(signed)), key: []byte(rig.KeyPEM(t, signed))}
}

func (c certificate) forEnvoy() rig.Object {
	return rig.Object{"certificate_chain": rig.Object{"inline_bytes": c.chain}, "private_key": rig.Object{"inline_bytes": c.key}}
}

// request returns a request to a host that has this certificate.
func (c certificate) request(host string) rig.Request {
	request := withHeaders("Host", host)
	request.TLS = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: host}
	request.TLS.RootCAs.AppendCertsFromPEM(c.chain)
	return request
}
