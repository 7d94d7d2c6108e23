package policy

import (
	"strings"
	"testing"
)

func TestTargets(t *testing.T) {
	targeting := func(name, refs string) *Policy { return compile(t, name, "targetRefs: ["+refs+"]\n"+window(9)) }
	f := newFixture(t, window(1))
	f.Swap([]*Policy{
		targeting("edge/gateway", "{kind: Gateway, name: g}"),
		targeting("edge/listener", "{kind: Gateway, name: g, sectionName: https}"),
		targeting("shop/route", "{kind: HTTPRoute, name: r}, {kind: HTTPRoute, name: r, sectionName: pay}"),
		targeting("shop/rule", "{group: gateway.networking.k8s.io, kind: HTTPRoute, name: r, sectionName: pay}"),
		targeting("shop/grpc", "{kind: GRPCRoute, name: r}"),
		targeting("bank/intruder", "{kind: HTTPRoute, name: r}, {kind: Gateway, name: g}"),
	})
	for _, tc := range []struct {
		gateway, named string
		route          Target
		want           string
	}{
		{"", "", Target{}, ""},
		{"edge/g", "", Target{"HTTPRoute", "shop", "other", ""}, "edge/gateway"},
		{"edge/g/http", "", Target{"HTTPRoute", "shop", "r", "list"}, "edge/gateway shop/route"},
		{"edge/g/https", "shop/grpc,shop/route", Target{"HTTPRoute", "shop", "r", "pay"}, "edge/gateway edge/listener shop/route shop/rule shop/grpc"},
		{"", "", Target{"GRPCRoute", "shop", "r", ""}, "shop/grpc"},
	} {
		var got []string
		for _, p := range f.send(Request{Route: tc.route, Context: []Field{{"gateway", tc.gateway}, {"policy", tc.named}}}).policies {
			got = append(got, p.name)
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}
