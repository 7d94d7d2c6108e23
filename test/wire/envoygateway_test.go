package wire

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"headgate.dev/headgate/test/rig"
)

func target(fields string) string {
	return "targetRefs: [{group: gateway.networking.k8s.io, " + fields + "}], "
}

func TestEnvoyGatewayLimitsWhatTargetRefsName(t *testing.T) {
	t.Parallel()
	// Each policy counts only the requests that name it in a header, so that one Envoy serves for all.
	targets := map[string]struct{ ref, limits string }{
		"gateway":        {"kind: Gateway, name: public", "web partners internal secure admin list export stock"},
		"first-on-port":  {"kind: Gateway, name: public, sectionName: web", "web list export stock"},
		"second-on-port": {"kind: Gateway, name: public, sectionName: partners", "partners"},
		"alone-on-port":  {"kind: Gateway, name: public, sectionName: internal", "internal"},
		"first-https":    {"kind: Gateway, name: public, sectionName: secure", "secure"},
		"second-https":   {"kind: Gateway, name: public, sectionName: admin", "admin"},
		"route":          {"kind: HTTPRoute, name: orders", "list export"},
		"rule":           {"kind: HTTPRoute, name: orders, sectionName: export", "export"},
		"grpc-route":     {"kind: GRPCRoute, name: stock", "stock"},
		"other-gateway":  {"kind: Gateway, name: private", ""},
	}
	var policies []string
	for name, test := range targets {
		policies = append(policies, policy(name, target(test.ref)+
			"limits: [{name: none, when: {headers: {x-policy: ["+name+"]}}, fixedWindow: {limit: 0, window: 1h}}]"))
	}
	g := newStage(t, policies...).envoyGateway(nil)

	for place, way := range map[string]struct {
		port       int
		host, path string
	}{
		"web": {webPort, "rig.test", "/"}, "partners": {webPort, "partners.test", "/"}, "internal": {internalPort, "rig.test", "/"},
		"secure": {securePort, "secure.test", "/"}, "admin": {securePort, "admin.test", "/"},
		"list": {webPort, "rig.test", "/orders"}, "export": {webPort, "rig.test", "/export"}, "stock": {webPort, "rig.test", "/shop.Stock/Count"},
	} {
		request := g.certificate.request(way.host)
		if request.Path = way.path; way.port != securePort {
			request.TLS = nil
		}
		for name, test := range targets {
			want := 200
			if slices.Contains(strings.Fields(test.limits), place) {
				want = 429
			}
			request.Headers.Set("X-Policy", name)
			if got := g.ports[way.port].status(request); got != want {
				t.Errorf("a policy for {%s} gave %d at %s, want %d", test.ref, got, place, want)
			}
		}
	}
}

func TestEnvoyGatewayKeepsTheUsersSecurityPolicies(t *testing.T) {
	t.Parallel()
	s := newStage(t,
		policy("home", target("kind: HTTPRoute, name: home")+identityLimits),
		policy("orders", target("kind: HTTPRoute, name: orders")+onePerHour))
	web := s.envoyGateway(nil, strings.ReplaceAll(testdata(t, "security.yaml"), "$JWKS", jwks)).ports[webPort]
	expectLimitsByIdentity(web)
	web.expect(rig.Request{Path: "/orders"}, 200, 429)
}

func TestEnvoyGatewayFreesLeasesWhenTheUserHasNoAccessLog(t *testing.T) {
	t.Parallel()
	s := newStage(t, policy("api", target("kind: Gateway, name: public")+"limits: [{name: busy, concurrency: {limit: 1, leaseTimeout: 1h}}]"))
	web := s.envoyGateway(nil, testdata(t, "no-log.yaml")).ports[webPort]
	hangUp := s.occupy(web, rig.Request{})
	web.expect(rig.Request{}, 429)
	hangUp()
	eventually(t, "the permit is back", func() bool { return web.status(rig.Request{}) == http.StatusOK })
	if log := web.envoy.Log(); log != "" {
		t.Errorf("Envoy was to log nothing, and printed:\n%s", log)
	}
}

func TestEnvoyGatewayChecksHTTP3OnceOnEachFilterChain(t *testing.T) {
	t.Parallel()
	s := newStage(t, policy("api", onePerHour))
	translated := s.translate(newCertificate(t, "gateway"), []string{"--http3"}, testdata(t, "http3.yaml"))
	checks := map[any]int{}
	for _, listener := range translated.listeners {
		walk(listener, func(part rig.Object) {
			if part["clusterName"] == "headgate-checks" {
				checks[listener["name"]]++
			}
		})
	}
	want := map[any]int{"shop/public/web": 1, "shop/public/internal": 1, "shop/public/secure": 2, "shop/public/secure-quic": 2}
	if !maps.Equal(checks, want) {
		t.Errorf("the listeners have these checks: %v, want %v", checks, want)
	}
}
