package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"headgate.dev/headgate/internal/admin"
	"headgate.dev/headgate/internal/identity/identitytest"
)

const explainedPolicies = `apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: api, namespace: shop}
spec:
  exempt: [{paths: [/healthz]}]
  limits:
  - {name: per-ip, by: [{clientIP: {}}], fixedWindow: {limit: 9, window: 1m}}
  - {name: writes, when: {methods: [POST]}, by: [{header: key}], ifMissing: Deny, cost: 2, fixedWindow: {limit: 1, window: 1m}}
  - name: tenant
    by: [{pathSegment: 1}, {cookie: id}]
    ifMissing: Skip
    fixedWindow: {limit: 9, window: 1m}
    overrides: [{name: staff, when: {hosts: [staff.example]}, unlimited: {}}]
---
apiVersion: headgate.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: targeted, namespace: shop}
spec:
  targetRefs: [{kind: HTTPRoute, name: orders}, {kind: GRPCRoute, name: rpc}, {kind: Gateway, name: edge, sectionName: https}]
  limits: [{name: plan, mode: Shadow, by: [{cel: 'context["tier"] + metadata["f"]["plan"]'}], fixedWindow: {limit: 0, window: 1m}}]
`

// runOperator returns all that a command says, with one space between words. In line, ~ is a space within an argument.
func runOperator(line string) (said string, err error) {
	var output strings.Builder
	args := strings.Fields(line)
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "~", " ")
	}
	cmd := newRootCommand()
	cmd.SetOut(&output)
	cmd.SetErr(&output)
	cmd.SetArgs(args)
	err = cmd.Execute()
	return strings.Join(strings.Fields(output.String()), " "), err
}

func inFolderWith(t *testing.T, policies string) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("p.yaml", []byte(policies), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestExplainOnFiles(t *testing.T) {
	inFolderWith(t, explainedPolicies)
	for args, wanted := range map[string][]string{
		"/": {"shop/api applies, as it is in the files", "shop/targeted applies", "per-ip Enforce admits 1 9/9 0s clientIP=192.0.2.1",
			"writes: when.methods does not hold", "not the override staff, as its when.hosts does not hold; the key is missing, and ifMissing is Skip",
			"plan Shadow refuses", "an expression failed", "Verdict: allowed"},
		"/healthz":                           {"exempt, by exempt[0]"},
		"/ -X POST -H key:":                  {"ifMissing is Deny", "Verdict: denied with 400, as it lacks the key of the limit writes of shop/api"},
		"/ -X POST -H Key:~k":                {"writes Enforce refuses 2 1/1 0s header:key=k", "denied with 429 by the limit writes of shop/api; it can never pass"},
		"https://u:p@Staff.Example:8443?x":   {"tenant/staff Enforce unlimited"},
		"/ -H Host:staff.example":            {"tenant/staff Enforce unlimited"},
		"shop.example/x/../%61%zz#y -b id=7": {"pathSegment:1=a%zz,cookie:id=7"},
		"/a -b id=7 -b id=8":                 {"the key has several values"},
		"/ --client-ip 2001:db8::1":          {"clientIP=2001:db8::/64"},
		"/ --client-ip 10.0.0.1 --trusted-proxies 10.0.0.0/8 -H X-Forwarded-For:203.0.113.7": {"The client IP is 203.0.113.7."},
		"/ --policy api --root-namespace shop":                                               {"shop/api applies, as the route names it"},
		"/ --policy api":                                                                     {"api is not a policy that the route may use", "denied with 500"},
		"/ --route shop/other":                                                               {"No policy applies"},
		"/ --grpc-route shop/rpc":                                                            {"as its targetRefs name"},
		"/ --gateway shop/edge/https":                                                        {"as its targetRefs name"},
		`/ --route shop/orders --extension tier=a --metadata {"f":{"plan":"b"}} -o json`: {`"value": "ab"`, `"verdict": "allowed"`},
	} {
		said, err := runOperator("explain --policies p.yaml " + args)
		for _, want := range wanted {
			if err != nil || !strings.Contains(said, want) {
				t.Errorf("%s: want %q, got %v in: %s", args, want, err, said)
			}
		}
	}
}

func TestExplainOnFilesWaitsForAnIssuersKeys(t *testing.T) {
	key := identitytest.NewKey(t, "k")
	jwks := identitytest.JWKS(t, key)
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, jwks) }))
	defer issuer.Close()
	inFolderWith(t, `{apiVersion: headgate.dev/v1alpha1, kind: RateLimitPolicy, metadata: {name: api}, spec: {
  jwt: {issuer: id, jwksURI: "`+issuer.URL+`"}, limits: [{name: user, by: [{jwtClaim: sub}], fixedWindow: {limit: 1, window: 1m}}]}}`)
	said, err := runOperator("explain / --policies p.yaml -H Authorization:Bearer~" + key.Token(t, "id", map[string]any{"sub": "ada"}))
	if err != nil || !strings.Contains(said, "jwtClaim:sub=ada") {
		t.Errorf("got %v in: %s", err, said)
	}
}

func TestAnOperatorsMistakesAreExplainedBeforeAnyServerIsAsked(t *testing.T) {
	inFolderWith(t, explainedPolicies)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was asked", r.URL) }))
	defer server.Close()
	for line, want := range map[string]string{
		"explain":                               "give one URL",
		"explain ftp://shop.example":            "the URL must be like",
		"explain / -H no-colon":                 "-H must be",
		"explain / --client-ip me":              "must be an IP address",
		"explain / --route orders":              "must be NAMESPACE/NAME",
		"explain / --extension policy=api":      "use --policy",
		"explain / --metadata []":               "must be a JSON object",
		"explain / --trusted-proxies 10.0.0.1":  "--trusted-proxies goes with --policies",
		"explain / --policies p.yaml":           "cannot go with --server",
		"inspect":                               "name one policy",
		"inspect api --partition abc":           "32 hexadecimal digits",
		"inspect api --partition abc --key k":   "not both",
		"reset api":                             "say what to reset",
		"reset api --limit per-ip --partition=": "32 hexadecimal digits",
		"reset api --key \xff":                  "not UTF-8",
		"reset api --key=":                      "give the --partition",
		"reset api --key k -o yaml":             "must be text or json",
		"reset api --key k -n edge":             "--server names a server and --namespace a cluster",
		"top --server no-port":                  "must be HOST:PORT",
		"top --rows -1":                         "must not be negative",
		"top --request-timeout 0":               "must be above 0",
	} {
		if _, err := runOperator(line + " --server " + server.URL); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestWithNoLocalServerTheErrorLeadsToTheCluster(t *testing.T) {
	var f replicaFlags
	f.define(newRootCommand(), defaultRequestTimeout)
	if err := f.withHint(admin.ErrUnreachable); !strings.Contains(err.Error(), "for a cluster, add -k") {
		t.Errorf("got %v", err)
	}
}
