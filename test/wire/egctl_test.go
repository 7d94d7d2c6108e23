package wire

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"

	"headgate.dev/headgate/test/rig"
)

// The HTTP ports of testdata/gateway.yaml.
const webPort, internalPort, securePort = 8080, 8081, 8443

// A translation is what Envoy Gateway would send to the Gateway's Envoy.
type translation struct {
	listeners, clusters []rig.Object
	routeTables         map[string]rig.Object
}

// translate wires testdata/gateway.yaml, and puts it through Envoy Gateway's own translator.
func (s *stage) translate(server certificate, flags []string, moreManifests ...string) translation {
	s.t.Helper()
	encode := base64.StdEncoding.EncodeToString
	secret := fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: certificate, namespace: shop}\n"+
		"type: kubernetes.io/tls\ndata: {tls.crt: %s, tls.key: %s}\n", encode(server.chain), encode(server.key))
	manifests := strings.Join(append(moreManifests, testdata(s.t, "gateway.yaml"), secret), "---\n")
	manifests += "---\n" + s.wire(manifests, "envoy-gateway", append(flags, "-")...)
	dump := decode[configDump](s.t, run(s.t, manifests, "egctl", "x", "translate", "--to", "xds", "--output", "json", "--file", "-"))
	return dump.translation()
}

type configDump struct {
	XDS map[string]struct {
		Configs []struct {
			DynamicListeners      []struct{ ActiveState struct{ Listener rig.Object } }
			DynamicActiveClusters []struct{ Cluster rig.Object }
			DynamicRouteConfigs   []struct{ RouteConfig rig.Object }
		}
	}
}

func (d configDump) translation() translation {
	bare := func(resource rig.Object) rig.Object {
		delete(resource, "@type")
		return resource
	}
	result := translation{routeTables: map[string]rig.Object{}}
	for _, config := range d.XDS["shop/public"].Configs {
		for _, l := range config.DynamicListeners {
			result.listeners = append(result.listeners, bare(l.ActiveState.Listener))
		}
		for _, c := range config.DynamicActiveClusters {
			result.clusters = append(result.clusters, bare(c.Cluster))
		}
		for _, r := range config.DynamicRouteConfigs {
			result.routeTables[r.RouteConfig["name"].(string)] = bare(r.RouteConfig)
		}
	}
	return result
}

// A gateway is an Envoy that runs a translation.
type gateway struct {
	// ports has a door for each of the Gateway's HTTP ports.
	ports       map[int]door
	certificate certificate
}

// envoyGateway runs the translated listeners and routes, and Headgate's clusters. It moves the
// listeners and the user's clusters to loopback, and puts in place what would come over xDS.
func (s *stage) envoyGateway(flags []string, moreManifests ...string) gateway {
	s.t.Helper()
	g := gateway{ports: map[int]door{}, certificate: newCertificate(s.t, "gateway")}
	translated := s.translate(g.certificate, flags, moreManifests...)
	addrs := map[int]netip.AddrPort{webPort: s.freeAddr(), internalPort: s.freeAddr(), securePort: s.freeAddr()}
	bootstrap, err := json.Marshal(rig.Object{"static_resources": rig.Object{
		"listeners": translated.staticListeners(addrs),
		"clusters":  translated.staticClusters(s.backend.Addr, startAuthenticator(s.t)),
		"secrets":   []rig.Object{{"name": "shop/certificate", "tls_certificate": g.certificate.forEnvoy()}},
	}})
	must(s.t, err)
	process := s.runEnvoy(bootstrap, addrs[webPort]).envoy.Process
	for port, addr := range addrs {
		eventually(s.t, "every listener is open", rig.Accepts(addr))
		g.ports[port] = door{s.t, &rig.Envoy{Process: process, Addr: addr}}
	}
	return g
}

func (x translation) staticListeners(addrs map[int]netip.AddrPort) (listeners []rig.Object) {
	for _, listener := range x.listeners {
		addr, wanted := addrs[int(at(listener, "address", "socketAddress")["portValue"].(float64))]
		if !wanted {
			continue
		}
		listener["address"] = rig.SocketAddress(addr)
		walk(listener, func(part rig.Object) {
			if name, ok := at(part, "rds")["routeConfigName"].(string); ok {
				part["routeConfig"] = x.routeTables[name]
			}
			delete(part, "rds")
			delete(part, "sdsConfig")
		})
		listeners = append(listeners, listener)
	}
	return listeners
}

func (x translation) staticClusters(backend, authenticator netip.AddrPort) (clusters []rig.Object) {
	for _, c := range x.clusters {
		switch name := c["name"].(string); {
		case strings.HasPrefix(name, "headgate-"):
			clusters = append(clusters, c)
		case strings.HasPrefix(name, "securitypolicy/"):
			clusters = append(clusters, grpcCluster(name, authenticator))
		default:
			clusters = append(clusters, cluster(name, backend))
		}
	}
	return clusters
}
