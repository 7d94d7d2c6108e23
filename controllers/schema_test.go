package controllers

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/internal/identity/identitytest"
	"headgate.dev/headgate/internal/policy"
)

const (
	anyLimits = "limits: [{name: l, unlimited: {}}]"
	withJWT   = "jwt: {issuer: i, verifiedByEnvoy: true}, "
)

func limitWith(fields string) string { return "limits: [{name: l, " + fields + "}]" }

func windowWith(fields string) string {
	return limitWith("fixedWindow: {limit: 1, window: 1s}, " + fields)
}

// judge returns what the API server and Compile each find wrong with a spec.
func judge(t *testing.T, spec string) (bySchema, byCompile error) {
	t.Helper()
	object := newObject(t, "judged", spec)
	var typed v1alpha1.RateLimitPolicy
	text, err := yaml.Marshal(object)
	must(t, err)
	if byCompile = yaml.UnmarshalStrict(text, &typed); byCompile == nil {
		_, faults := policy.Compile(&typed, "default")
		byCompile = faults.ToAggregate()
	}
	return admin.Create(t.Context(), object, client.DryRunAll), byCompile
}

func expectValid(t *testing.T, spec string, want bool) {
	t.Helper()
	if bySchema, byCompile := judge(t, spec); (bySchema == nil) != want || (byCompile == nil) != want {
		t.Errorf("%.150s\nwant valid: %t\nschema: %.300v\nCompile: %.300v", spec, want, bySchema, byCompile)
	}
}

func TestSchemaDefaults(t *testing.T) {
	object := newObject(t, "defaults", `response: {}, trustedProxies: [], limits: [
		{name: a, by: [{clientIP: {}}], slidingWindow: {limit: 1, window: 1m}, queue: {limit: 1},
		 overrides: [{name: o, when: {methods: [GET]}, by: [], concurrency: {limit: 0}}]}]`)
	want := newObject(t, "defaults", `mode: Enforce, global: false, onStoreFailure: Local, response: {status: 429, rateLimitHeaders: true}, trustedProxies: [], limits: [
		{name: a, mode: Enforce, ifMissing: Share, by: [{clientIP: {ipv4Prefix: 32, ipv6Prefix: 64}}],
		 slidingWindow: {limit: 1, window: 1m, segments: 10}, queue: {limit: 1, order: OldestFirst, maxWait: 10s},
		 overrides: [{name: o, when: {methods: [GET]}, by: [], concurrency: {limit: 0, leaseTimeout: 1m, retryAfter: 1s}}]}]`)

	// Going through the Go types shows that they keep an empty list and a zero.
	var typed, wantTyped v1alpha1.RateLimitPolicy
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed))
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(want.Object, &wantTyped))
	must(t, admin.Create(t.Context(), &typed, client.DryRunAll))
	if !reflect.DeepEqual(typed.Spec, wantTyped.Spec) {
		got, _ := yaml.Marshal(typed.Spec)
		t.Errorf("got:\n%s", got)
	}
}

func TestSchemaRules(t *testing.T) {
	for spec, want := range map[string]string{
		"":            "spec.limits: Required",
		limitWith(""): "needs exactly one of tokenBucket",
		"limits: [{name: l, unlimited: {}}, {name: l, unlimited: {}}]":                "Duplicate value",
		"limits: [{name: -l, unlimited: {}}]":                                         "spec.limits[0].name",
		"mode: shadow, " + anyLimits:                                                  `supported values: "Enforce", "Shadow"`,
		"exempt: [{}], " + anyLimits:                                                  "at least 1 properties",
		limitWith("fixedWindow: {window: 1s}"):                                        "fixedWindow.limit: Required",
		limitWith("fixedWindow: {limit: 1}"):                                          "fixedWindow.window: Required",
		limitWith("fixedWindow: {limit: 1, window: 1 min}"):                           "must be a duration such as",
		windowWith("unlimited: {}"):                                                   "needs exactly one of tokenBucket",
		windowWith("overrides: [{name: o, when: {methods: [GET]}}]"):                  "needs exactly one of tokenBucket",
		windowWith("overrides: [{name: o, unlimited: {}}]"):                           "when: Required",
		windowWith("by: [{}]"):                                                        "needs exactly one of header",
		windowWith("by: [{header: a, cookie: b}]"):                                    "needs exactly one of header",
		windowWith("cost: 1, costExpression: '1'"):                                    "not both",
		limitWith("quota: {}"):                                                        "quota.limit: Required",
		limitWith("quota: {limit: 1, per: Decade}"):                                   `supported values: "Minute"`,
		windowWith("quota: {limit: 1}"):                                               "needs exactly one of tokenBucket",
		withJWT + windowWith("by: [{header: a, jwtClaim: b}]"):                        "needs exactly one of header",
		"jwt: {verifiedByEnvoy: true}, " + anyLimits:                                  "jwt.issuer: Required",
		"jwt: {issuer: i, verifiedByEnvoy: false}, " + anyLimits:                      "needs exactly one of jwksURI",
		"jwt: {issuer: i, verifiedByEnvoy: true, jwksURI: 'https://i'}, " + anyLimits: "needs exactly one of jwksURI",
		"targetRefs: [{kind: Gateway}], " + anyLimits:                                 "targetRefs[0].name: Required",
		"targetRefs: [{kind: Service, name: s}], " + anyLimits:                        `supported values: "Gateway"`,
		"targetRefs: [{group: apps, kind: Gateway, name: g}], " + anyLimits:           "targetRefs[0].group",
		windowWith("queue: {}"):                                                       "queue.limit: Required",
	} {
		bySchema, byCompile := judge(t, spec)
		if bySchema == nil || !strings.Contains(bySchema.Error(), want) || byCompile == nil {
			t.Errorf("%s\nschema: %v; want %q in it\nCompile: %v", spec, bySchema, want, byCompile)
		}
	}
}

func TestSchemaAndCompileAgreeOnNumbers(t *testing.T) {
	for format, bounds := range map[string][2]int64{
		limitWith("tokenBucket: {limit: %d, tokensPerPeriod: 1, period: 1s}"): {0, v1alpha1.MaxCount},
		limitWith("tokenBucket: {limit: 1, tokensPerPeriod: %d, period: 1s}"): {1, v1alpha1.MaxCount},
		limitWith("fixedWindow: {limit: %d, window: 1ms}"):                    {0, v1alpha1.MaxCount},
		limitWith("slidingWindow: {limit: %d, window: 3650d}"):                {0, v1alpha1.MaxCount},
		limitWith("slidingWindow: {limit: 1, window: 1.5d, segments: %d}"):    {1, v1alpha1.MaxSegments},
		limitWith("concurrency: {limit: %d}"):                                 {0, v1alpha1.MaxCount},
		limitWith("quota: {limit: %d}"):                                       {0, v1alpha1.MaxCount},
		windowWith("cost: %d"):                                                {0, v1alpha1.MaxCount},
		windowWith("queue: {limit: %d}"):                                      {0, v1alpha1.MaxCount},
		windowWith("by: [{pathSegment: %d}]"):                                 {1, math.MaxInt32},
		windowWith("by: [{clientIP: {ipv4Prefix: %d}}]"):                      {0, 32},
		windowWith("by: [{clientIP: {ipv6Prefix: %d}}]"):                      {0, 128},
		"response: {status: %d}, " + anyLimits:                                {400, 599},
	} {
		for _, n := range []int64{bounds[0] - 1, bounds[0], bounds[1], bounds[1] + 1} {
			expectValid(t, fmt.Sprintf(format, n), bounds[0] <= n && n <= bounds[1])
		}
	}
}

func TestSchemaAndCompileAgreeOnLists(t *testing.T) {
	const address = `"2001:db8::%x"`
	for _, test := range []struct {
		format, item string
		least, most  int
	}{
		{"limits: [%s]", "{name: l%d, unlimited: {}}", 1, v1alpha1.MaxLimits},
		{"exempt: [%s], " + anyLimits, "{paths: [/%d]}", 0, v1alpha1.MaxExemptions},
		{"targetRefs: [%s], " + anyLimits, "{kind: HTTPRoute, name: r%d}", 0, v1alpha1.MaxTargets},
		{"jwt: {issuer: i, verifiedByEnvoy: true, audiences: [%s]}, " + anyLimits, "a%d", 0, v1alpha1.MaxAudiences},
		{withJWT + windowWith("when: {claims: {%s}}"), "c%d: [v]", 1, v1alpha1.MaxListItems},
		{"trustedProxies: [%s], " + anyLimits, address, 0, v1alpha1.MaxListItems},
		{"response: {headers: {%s}}, " + anyLimits, "x-%d: v", 0, v1alpha1.MaxResponseHeaders},
		{windowWith("overrides: [%s]"), "{name: o%d, when: {methods: [GET]}, fixedWindow: {limit: 1, window: 1s}}", 0, v1alpha1.MaxOverrides},
		{windowWith("by: [%s]"), "{header: x-%d}", 0, v1alpha1.MaxKeys},
		{windowWith("overrides: [{name: o, when: {methods: [GET]}, unlimited: {}, by: [%s]}]"), "{query: q%d}", 0, v1alpha1.MaxKeys},
		{windowWith("when: {methods: [%s]}"), "M%d", 1, v1alpha1.MaxListItems},
		{windowWith("when: {hosts: [%s]}"), "h%d.example", 1, v1alpha1.MaxListItems},
		{windowWith("when: {paths: [%s]}"), "/%d", 1, v1alpha1.MaxListItems},
		{windowWith("when: {pathPrefixes: [%s]}"), "/%d", 1, v1alpha1.MaxListItems},
		{windowWith("when: {headers: {%s}}"), "x-%d: [v]", 1, v1alpha1.MaxListItems},
		{windowWith("when: {hasHeaders: [%s]}"), "x-%d", 1, v1alpha1.MaxListItems},
		{windowWith("when: {missingHeaders: [%s]}"), "x-%d", 1, v1alpha1.MaxListItems},
		{windowWith("when: {clientIPs: [%s]}"), address, 1, v1alpha1.MaxListItems},
		{windowWith("when: {principals: [%s]}"), "p%d", 1, v1alpha1.MaxListItems},
	} {
		for _, n := range []int{0, 1, test.most, test.most + 1} {
			items := make([]string, n)
			for i := range items {
				items[i] = fmt.Sprintf(test.item, i)
			}
			expectValid(t, fmt.Sprintf(test.format, strings.Join(items, ", ")), test.least <= n && n <= test.most)
		}
	}
}

func TestSchemaAndCompileAgreeOnLengths(t *testing.T) {
	for _, test := range []struct {
		format, start, filler string
		most                  int
	}{
		{"limits: [{name: %s, unlimited: {}}]", "", "a", v1alpha1.MaxNameLength},
		{windowWith("overrides: [{name: %s, when: {methods: [GET]}, unlimited: {}}]"), "", "a", v1alpha1.MaxNameLength},
		{"response: {body: %s}, " + anyLimits, "", "a", v1alpha1.MaxBodyLength},
		{windowWith("when: {pathRegex: %s}"), "/", "a", v1alpha1.MaxRegexLength},
		{windowWith("when: {cel: %q}"), "true", " ", v1alpha1.MaxExpressionLength},
		{windowWith("by: [{cel: %q}]"), "request.path", " ", v1alpha1.MaxExpressionLength},
		{windowWith("finalCostExpression: %q"), "1", " ", v1alpha1.MaxExpressionLength},
		{"jwt: {issuer: %s, verifiedByEnvoy: true}, " + anyLimits, "", "a", v1alpha1.MaxURILength},
		{"jwt: {issuer: i, jwksURI: %q}, " + anyLimits, "https://id.example/", "a", v1alpha1.MaxURILength},
		{"jwt: {issuer: i, jwks: %q}, " + anyLimits, identitytest.JWKS(t, identitytest.NewKey(t, "k")), " ", v1alpha1.MaxJWKSLength},
		{"targetRefs: [{kind: Gateway, name: %s}], " + anyLimits, "", "a", validation.DNS1123SubdomainMaxLength},
		{"targetRefs: [{kind: Gateway, name: g, sectionName: %s}], " + anyLimits, "", "a", validation.DNS1123SubdomainMaxLength},
		{windowWith("costExpression: %q"), "1", " ", v1alpha1.MaxExpressionLength},
	} {
		longest := test.start + strings.Repeat(test.filler, test.most-len(test.start))
		expectValid(t, fmt.Sprintf(test.format, longest), true)
		expectValid(t, fmt.Sprintf(test.format, longest+test.filler), false)
	}
}
