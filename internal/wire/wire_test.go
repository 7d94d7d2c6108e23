package wire

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"
)

var link = Link{Check: Check{Timeout: time.Second}, Headgate: []Address{{"127.0.0.1", 9001}}}

func gatewayYAML(metadata, listeners string) string {
	return "apiVersion: gateway.networking.k8s.io/v1\nkind: Gateway\nmetadata: {" + metadata + "}\nspec: {listeners: [" + listeners + "]}\n"
}

func proxyYAML(spec string) string {
	return "apiVersion: projectcontour.io/v1\nkind: HTTPProxy\nmetadata: {name: web, namespace: shop}\nspec: {" + spec + "}\n"
}

func expectFault(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func TestTheUsersTextStaysText(t *testing.T) {
	istio := Istio{Link: link, Namespace: "123", Policies: Policies{"null"}, Selector: map[string]string{"on": "true", "0": "1e3"}}
	istio.ResponseHeaders, istio.Metadata = []string{"*a", "#b", "&c'"}, []string{`{{.}}"]\`}
	output, err := istio.Render()
	expectFault(t, err, "")
	parsed, err := yaml.YAMLToJSONStrict([]byte(output))
	expectFault(t, err, "")
	for _, want := range []string{`"namespace":"123"`, `"policy":"null"`, `{"0":"1e3","on":"true"}`, `["*a","#b","\u0026c'"]`, `"{{.}}\"]\\"]`} {
		if !strings.Contains(string(parsed), want) {
			t.Errorf("%s is missing from %s", want, parsed)
		}
	}
}

func TestAnEnvoyFilterIsNamedAfterItsWorkloadAlone(t *testing.T) {
	name := func(selector map[string]string, policies ...string) string {
		return Istio{Selector: selector, Policies: policies}.Name()
	}
	orders := map[string]string{"app": "orders"}
	// A new name would leave the old EnvoyFilter in place, and every request would be charged twice.
	if got := name(orders, "shop/api"); got != "headgate-orders-83294da2" {
		t.Errorf("the name has changed to %s", got)
	}
	if name(orders) == name(map[string]string{"app": "orders", "version": "v2"}) {
		t.Error("two workloads share a name")
	}
}

func TestEnvoyGatewaysNamesForWhatIsPatched(t *testing.T) {
	manifest := gatewayYAML("name: g, namespace: ns", `{name: tcp, protocol: TCP, port: 1}, {name: a, protocol: HTTP, port: 80},
  {name: b, protocol: HTTPS, port: 443}, {name: c, protocol: HTTP, port: 80}, {name: d, protocol: HTTPS, port: 443}`)
	for _, test := range []struct {
		options                EnvoyGateway
		listeners, routeTables string
	}{
		{EnvoyGateway{Link: link}, "ns/g/a ns/g/b", "ns/g/a ns/g/b ns/g/d"},
		{EnvoyGateway{Link: link, HTTP3: true}, "ns/g/a ns/g/b ns/g/b-quic", "ns/g/a ns/g/b ns/g/d"},
		{EnvoyGateway{Link: link, HTTP3: true, NameSchemeV2: true}, "tcp-80 tcp-443 udp-443", "http-80 ns/g/b ns/g/d"},
	} {
		output, err := test.options.Render(strings.NewReader(manifest))
		expectFault(t, err, "")
		for kind, want := range map[string]string{"Listener": test.listeners, "RouteConfiguration": test.routeTables} {
			var names []string
			for _, match := range regexp.MustCompile(kind+`\n +name: "(.*)"`).FindAllStringSubmatch(output, -1) {
				names = append(names, match[1])
			}
			if got := strings.Join(slices.Compact(names), " "); got != want {
				t.Errorf("%s: got %s, want %s", kind, got, want)
			}
		}
	}
}

func TestGatewaysAreFoundInDocumentsAndLists(t *testing.T) {
	const item = `{"apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway", "metadata": {"name": %q, "namespace": "ns"},
  "spec": {"listeners": [{"name": "web", "protocol": "HTTP", "port": 80}]}}`
	list := fmt.Sprintf(`{"apiVersion": "v1", "kind": "List", "items": [`+item+`, `+item+`]}`, "a", "b")
	documents := fmt.Sprintf("# Nothing.\n---\n"+item+"\n---\n---\napiVersion: networking.istio.io/v1\nkind: Gateway\n---\n"+item, "a", "b")
	for _, input := range []string{list, documents} {
		output, err := EnvoyGateway{Link: link}.Render(strings.NewReader(input))
		if got := regexp.MustCompile(`"headgate-."`).FindAllString(output, -1); err != nil || len(got) != 2 {
			t.Errorf("got %v and error %v from:\n%s", got, err, input)
		}
	}
}

func TestGatewaysThatCannotBeWired(t *testing.T) {
	const named, web = "name: g, namespace: ns", "{name: web, protocol: HTTP, port: 80}"
	for input, want := range map[string]string{
		gatewayYAML("name: g", web):                                       "no namespace",
		gatewayYAML(`name: "g\nkind: x", namespace: ns`, web):             "not valid",
		gatewayYAML(named, "{name: db, protocol: TCP, port: 1}"):          "no HTTP or HTTPS listener",
		gatewayYAML(named, `{name: "a')]", protocol: HTTP, port: 80}`):    "valid name and port",
		gatewayYAML(named, "{name: web, protocol: HTTP}"):                 "valid name and port",
		gatewayYAML(named, "{name: web, protocol: HTTP, port: [eighty]}"): `Gateway "g"`,
		"just text": "not a Kubernetes object",
		"a: [":      "reading the input",
	} {
		_, err := EnvoyGateway{Link: link}.Render(strings.NewReader(input))
		expectFault(t, err, want)
	}
}

func TestContourNeverTakesAHostsOwnAuthorization(t *testing.T) {
	const tls = "virtualhost: {tls: {secretName: s}"
	contour := Contour{Check: link.Check, Namespace: "limits", Service: "headgate", Port: 9001}
	for spec, want := range map[string]string{
		tls + "}": "",
		tls + ", authorization: {extensionRef: {name: headgate, namespace: limits}}}": "",
		tls + ", authorization: {extensionRef: {name: headgate}}}":                    "its own authorization",
		tls + ", authorization: {extensionRef: {name: login, namespace: limits}}}":    "its own authorization",
		tls + ", authorization: {authPolicy: {context: {for: globalExtAuth}}}}":       "its own authorization",
		"virtualhost: {fqdn: plain.test}":                                             "does not terminate TLS",
		"virtualhost: {tls: {passthrough: true}}":                                     "does not terminate TLS",
		"virtualhost: {tls: {secretName: s, enableFallbackCertificate: true}}":        "enableFallbackCertificate",
		"routes: []": "give the root",
	} {
		_, err := contour.Render(strings.NewReader(proxyYAML(spec)))
		expectFault(t, err, want)
	}
}

func TestWiringAContourHostAgainWeakensNothing(t *testing.T) {
	const wired = `virtualhost: {tls: {secretName: s}, authorization: {extensionRef: {name: headgate, namespace: limits},
		failOpen: false, authPolicy: {context: {policy: shop/web, tier: gold}}}}`
	contour := Contour{Check: Check{Timeout: link.Timeout}, Namespace: "limits", Service: "headgate", Port: 9001}
	printed, err := contour.Render(strings.NewReader(proxyYAML(strings.ReplaceAll(wired, "\n\t\t", " "))))
	expectFault(t, err, "")
	for _, want := range []string{"failOpen: false", "policy: shop/web", "tier: gold"} {
		if !strings.Contains(printed, want) {
			t.Errorf("%q is gone from:\n%s", want, printed)
		}
	}
}
