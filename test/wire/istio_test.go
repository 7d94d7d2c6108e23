package wire

import (
	"crypto/tls"
	"encoding/json"
	"slices"
	"testing"

	"headgate.dev/headgate/test/rig"
)

// An envoyFilter is as much of Istio's EnvoyFilter as the command prints.
type envoyFilter struct {
	Spec struct {
		ConfigPatches []struct {
			ApplyTo string
			Match   rig.Object
			Patch   struct {
				Operation string
				Value     rig.Object
			}
		}
	}
}

func (s *stage) sidecar(flags []string, own ...rig.Edit) door {
	s.t.Helper()
	return s.istioProxy("SIDECAR_INBOUND", append([]string{"-n", "shop", "-l", "app=orders", "--policy", "shop/api"}, flags...), own...)
}

// istioProxy runs testdata/unwired.yaml, first with the user's own edits and then with the EnvoyFilter's patches.
func (s *stage) istioProxy(context string, flags []string, own ...rig.Edit) door {
	s.t.Helper()
	listen := s.freeAddr()
	unwired, err := slices.Concat(
		rig.Set(rig.ListenerPath+"/address", rig.SocketAddress(listen)),
		rig.Set(clustersPath+"/-", cluster("backend", s.backend.Addr)),
		slices.Concat(own...),
	).Apply([]byte(testdata(s.t, "unwired.yaml")))
	must(s.t, err)
	bootstrap := decode[rig.Object](s.t, string(unwired))
	decode[envoyFilter](s.t, s.wire("", "istio", flags...)).apply(s.t, context, bootstrap)
	wired, err := json.Marshal(bootstrap)
	must(s.t, err)
	return s.runEnvoy(wired, listen)
}

// apply does what Istio would do with the patches, for a proxy in this context.
func (f envoyFilter) apply(t *testing.T, context string, bootstrap rig.Object) {
	t.Helper()
	const managerName = "envoy.filters.network.http_connection_manager"
	var manager rig.Object
	walk(bootstrap, func(part rig.Object) {
		if part["name"] == managerName {
			manager = part
		}
	})
	config := at(manager, "typed_config")
	for _, p := range f.Spec.ConfigPatches {
		filterMatch := at(p.Match, "listener", "filterChain", "filter")
		if p.Match["context"] != context || filterMatch != nil && filterMatch["name"] != managerName {
			t.Fatalf("a patch would not apply: %v", p.Match)
		}
		switch kind := p.ApplyTo + " " + p.Patch.Operation; kind {
		case "CLUSTER ADD":
			merge(at(bootstrap, "static_resources"), rig.Object{"clusters": []any{p.Patch.Value}})
		case "HTTP_FILTER INSERT_BEFORE":
			filters := config["http_filters"].([]any)
			i := slices.IndexFunc(filters, func(f any) bool { return f.(rig.Object)["name"] == at(filterMatch, "subFilter")["name"] })
			config["http_filters"] = slices.Insert(filters, i, any(p.Patch.Value))
		case "NETWORK_FILTER MERGE":
			merge(manager, p.Patch.Value)
		case "ROUTE_CONFIGURATION MERGE":
			merge(at(config, "route_config"), p.Patch.Value)
		default:
			t.Fatalf("the test does not know the patch %s", kind)
		}
	}
}

// merge works as it does on protocol buffers: lists grow, objects merge and the rest is replaced.
func merge(into, from rig.Object) {
	for name, value := range from {
		switch existing := into[name].(type) {
		case rig.Object:
			merge(existing, value.(rig.Object))
		case []any:
			into[name] = append(existing, value.([]any)...)
		default:
			into[name] = value
		}
	}
}

func TestASidecarLimitsByMTLSPrincipal(t *testing.T) {
	t.Parallel()
	orders, cart, search, billing := newCertificate(t, "orders"), newCertificate(t, "cart"), newCertificate(t, "search"), newCertificate(t, "billing")
	s := newStage(t, policy("api", `exempt: [{principals: ["spiffe://cluster.local/ns/shop/sa/billing"]}],
  limits: [{name: caller, by: [{principal: {}}], ifMissing: Deny, fixedWindow: {limit: 1, window: 1h}}]`))
	mutualTLS := typed("tls", "transport_sockets.tls.v3.DownstreamTlsContext", rig.Object{
		"require_client_certificate": true,
		"common_tls_context": rig.Object{
			"tls_certificates":   []rig.Object{orders.forEnvoy()},
			"validation_context": rig.Object{"trusted_ca": rig.Object{"inline_bytes": slices.Concat(cart.chain, search.chain, billing.chain)}},
		},
	})
	d := s.sidecar(nil, rig.Set(rig.ListenerPath+"/filter_chains/0/transport_socket", mutualTLS))

	from := func(caller certificate) rig.Request {
		pair, err := tls.X509KeyPair(caller.chain, caller.key)
		must(t, err)
		request := orders.request("rig.test")
		request.TLS.Certificates = []tls.Certificate{pair}
		return request
	}
	d.expect(from(cart), 200, 429)
	d.expect(from(search), 200, 429)
	d.expect(from(billing), 200, 200, 200)
}

func TestASidecarKeepsItsOwnAuthentication(t *testing.T) {
	t.Parallel()
	expectLimitsByIdentity(newStage(t, policy("api", identityLimits)).sidecar(nil, authentication(t)))
}

func TestAnIstioGatewayIsLimitedByTargetRefs(t *testing.T) {
	t.Parallel()
	s := newStage(t, policy("api", target("kind: Gateway, name: public")+onePerHour))
	d := s.istioProxy("GATEWAY", []string{"--ingress", "-n", "shop", "-l", "gateway.networking.k8s.io/gateway-name=public"})
	d.expect(rig.Request{}, 200, 429)
}
