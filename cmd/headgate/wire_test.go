package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

const (
	aGateway = `{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: public, namespace: edge},
  spec: {listeners: [{name: web, protocol: HTTP, port: 80}]}}`
	anHTTPProxy = `{apiVersion: projectcontour.io/v1, kind: HTTPProxy, metadata: {name: web, namespace: shop},
  spec: {virtualhost: {fqdn: shop.test, tls: {secretName: certificate}}}}`
)

func runWire(stdin string, args ...string) (string, error) {
	stdout, _, err := execute(stdin, append([]string{"wire"}, args...)...)
	return stdout, err
}

func TestTheBootstrapOfTheDemoAndTheTestsIsWhatWirePrints(t *testing.T) {
	file, err := os.ReadFile("../../config/envoy/envoy.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if printed, err := runWire("", "envoy"); err != nil || printed != string(file) {
		t.Errorf("config/envoy/envoy.yaml is stale: run `make generate` (error: %v)", err)
	}
}

func TestWireFlagsReachTheOutput(t *testing.T) {
	for _, test := range []struct{ args, want, unwanted string }{
		{"envoy --address 10.0.0.1:1 --address [::2]:2", `(?s)"10.0.0.1", port_value: 1}.*"::2", port_value: 2}`, "9001|DNS"},
		{"envoy --backend Shop.Internal:80", `(?s)STRICT_DNS.*"shop.internal", port_value: 80}`, "8000"},
		{"envoy --policy a/b --policy c,d/e", `policy: "a/b,c,d/e"`, "default/api"},
		{"envoy --policy=", `context_extensions: \{\}`, "default/api"},
		{"envoy --timeout 1m0.25s --renew-every 0", `timeout: 60.25s`, "flush_interval"},
		{"envoy --metadata envoy.filters.http.lua", `(?s)jwt_authn".*"envoy.filters.http.lua"`, "STRICT_DNS"},
		{"envoy --send-header X-Key,:scheme --send-header x-key", `(?s)":scheme,content-type,x-forwarded-for,x-key".*exact: "x-key"`, "X-Key"},
		{"envoy-gateway -", `"headgate-headless.headgate.svc", port_value: 9001`, "failure_mode_allow: false"},
		{"istio -n shop -l app=orders --ingress", "context: GATEWAY", "SIDECAR"},
		{"contour - --service limits/gate --port 1 --fail-closed", `(?s)403.*"gate", port: 1}.*namespace: limits.*failOpen: false`, "9001"},
	} {
		t.Run(test.args, func(t *testing.T) {
			output, err := runWire(aGateway+"\n---\n"+anHTTPProxy, strings.Fields(test.args)...)
			if err != nil || !regexp.MustCompile(test.want).MatchString(output) || regexp.MustCompile(test.unwanted).MatchString(output) {
				t.Errorf("want %s and no %s, got error %v and:\n%s", test.want, test.unwanted, err, output)
			}
		})
	}
}

func TestWirePrintsNothingButTheFault(t *testing.T) {
	for args, want := range map[string]string{
		"":                             "name a platform",
		"nginx":                        "name a platform",
		"envoy extra":                  "unknown command",
		"envoy --address headgate":     "want HOST:PORT",
		"envoy --address headgate:0":   "from 1 to 65535",
		"envoy --backend a}b:80":       "an IP address or a DNS name",
		"envoy --listen localhost:80":  "--listen localhost:80",
		"envoy --policy Shop/api":      `--policy "Shop/api"`,
		"envoy --policy a/b/c":         `--policy "a/b/c"`,
		"envoy --timeout 0":            "--timeout 0s",
		"envoy --timeout 6m":           "--timeout 6m0s",
		"envoy --renew-every -1s":      "--renew-every -1s",
		"envoy --response-header a:b":  `--response-header "a:b"`,
		"envoy --response-trailer [a]": `--response-trailer "[a]"`,
		"envoy --metadata é":           `--metadata "é"`,
		"envoy --send-header a:b":      `--send-header "a:b"`,
		"envoy --send-header x-*":      `--send-header "x-*"`,
		"envoy --send-header " + strings.Repeat("x", 2048): "more than 2048 bytes",
		"envoy --send-headers-of absent.yaml":              "no such file",
		"contour --send-header x-key":                      "Contour always sends every header",
		"contour --send-headers-of policies":               "Contour always sends every header",
		"envoy-gateway":                                    "kubectl get gateway",
		"envoy-gateway absent.yaml":                        "no such file",
		"envoy-gateway -":                                  "holds no Gateway",
		"istio -l app=orders":                              "--namespace",
		"istio -n shop":                                    "--selector",
		"istio -n shop -l app={orders}":                    "not a valid label",
		"contour --service headgate":                       "want NAMESPACE/NAME",
		"contour --port 0":                                 "--port",
		"contour --response-header x-used":                 "unknown flag",
		"contour - --policy shop/api":                      "holds no HTTPProxy",
		"istio -n shop -l app=a --policy a/b#":             "--policy",
	} {
		t.Run(args, func(t *testing.T) {
			if output, err := runWire("", strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) || output != "" {
				t.Errorf("got error %v and output %q, want only %q", err, output, want)
			}
		})
	}
}

func TestWireWorksTheHeadersOutFromPolicies(t *testing.T) {
	t.Chdir(t.TempDir())
	const head = "apiVersion: headgate.dev/v1alpha1\nkind: RateLimitPolicy\nmetadata: {name: api, namespace: headgate}\n"
	for name, content := range map[string]string{
		"global.yaml":   head + `spec: {global: true, limits: [{name: l, by: [{header: X-Key}, {cookie: id}], quota: {limit: 1}}]}`,
		"computed.yaml": head + `spec: {limits: [{name: l, by: [{cel: "request.headers[request.host]"}], quota: {limit: 1}}]}`,
		"empty.yaml":    "",
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for args, want := range map[string]string{
		"istio -n shop -l a=b --send-headers-of global.yaml --send-header x-next": `"content-type,cookie,x-forwarded-for,x-key,x-next"`,
		"envoy --send-headers-of global.yaml --root-namespace headgate":           `"content-type,cookie,x-forwarded-for,x-key"`,
		"envoy --send-headers-of computed.yaml":                                   `the limit "l" keys on an expression that reads request.headers other than by a constant name`,
		"envoy --send-headers-of empty.yaml":                                      "found no RateLimitPolicy",
	} {
		if output, err := runWire("", strings.Fields(args)...); !strings.Contains(fmt.Sprint(output, err), want) {
			t.Errorf("%s: want %s, got error %v and:\n%s", args, want, err, output)
		}
	}
}

func TestTheExamplesInWiresHelpRun(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("gateway.yaml", []byte(aGateway), 0o600); err != nil {
		t.Fatal(err)
	}
	examples := newWireCommand().Example
	for _, platform := range newWireCommand().Commands() {
		examples += "\n" + strings.ReplaceAll(platform.Example, "\\\n", "")
	}
	lines := regexp.MustCompile(`headgate wire ([^|>\n]*)`).FindAllStringSubmatch(examples, -1)
	if len(lines) < 8 {
		t.Errorf("found only %d examples", len(lines))
	}
	for _, line := range lines {
		if _, err := runWire(aGateway+"\n---\n"+anHTTPProxy, strings.Fields(line[1])...); err != nil {
			t.Errorf("%s: %v", line[0], err)
		}
	}
}
