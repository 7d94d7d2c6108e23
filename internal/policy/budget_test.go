package policy

import (
	"fmt"
	"strings"
	"testing"
)

// costly is a request of under 60 KiB, Envoy's default bound, that is made to be slow to read.
var costly = get("/"+strings.Repeat("a", 15_000), "a: "+strings.Repeat("a", 20_000), "b: "+strings.Repeat("a", 10_000)+"b",
	"list: "+strings.Repeat("1,2,", 2500))

// costlyMatches would each take long on that request, or much memory, unless they are stopped.
var costlyMatches = map[string]string{
	"path regex":   `pathRegex: '.*[a-z]{1000}[a-y]{1000}[a-x]{1000}b'`,
	"CEL regex":    `cel: 'request.headers.a.matches("[a-z]{1000}[a-y]{1000}[a-x]{1000}b")'`,
	"search":       `cel: 'request.headers.a.indexOf(request.headers.b) > 0'`,
	"replace":      `cel: 'request.headers.a.replace("a", request.headers.b) == ""'`,
	"join":         `cel: 'request.headers.a.split("").join(request.headers.b) == ""'`,
	"nested loops": `cel: '[request.path.split("")].exists(l, l.exists(a, l.exists(b, false)))'`,
	"long items":   `cel: '[request.headers.a].exists(a, a.split("").map(x, a) == [""])'`,
	"time zones":   `cel: 'request.path.split("").exists(x, timestamp(size(x)).getHours("Europe/Berlin") < 0)'`,
	"wide regex":   `pathRegex: '(.*a){200}b'`,
}

func TestARequestThatIsTooCostlyToReadGainsNothing(t *testing.T) {
	const roomy = "fixedWindow: {limit: 100, window: 1m}"
	for name, match := range costlyMatches {
		specs := []string{
			"limits: [{name: l, when: {%s}, " + roomy + "}]",
			"limits: [{name: l, unlimited: {}, overrides: [{name: strict, when: {%s}, " + roomy + "}]}]",
			"exempt: [{%s}, {methods: [GET]}]\nlimits: [{name: l, " + roomy + "}]",
		}
		if expression, ok := strings.CutPrefix(match, "cel: "); ok {
			cost := "'(" + strings.Trim(expression, "'") + ") ? 1 : 50'"
			specs = append(specs, "limits: [{name: l, by: [{%s}], ifMissing: Skip, "+roomy+"}]", "limits: [{name: l, costExpression: "+cost+", "+roomy+"}] # %s")
		}
		for _, spec := range specs {
			f := newFixture(t, fmt.Sprintf(spec, match))
			if c := f.send(costly); c.Verdict != Denied || c.RetryAfter != 0 || !strings.Contains(f.log.String(), "too many steps") {
				t.Errorf("%s in %s: %s, logged %q", name, spec, Verdicts[c.Verdict], &f.log)
			}
			if c := f.send(get("/a?p=1&p=2", "a: a", "b: b")); c.Verdict != Allowed {
				t.Errorf("%s in %s: an ordinary request is %s", name, spec, Verdicts[c.Verdict])
			}
		}
	}
}

func TestACostWithTooManyReadingsIsRefused(t *testing.T) {
	f := newFixture(t, `limits: [{name: l, costExpression: 'int(request.query.p) + int(request.query.q)', fixedWindow: {limit: 1000, window: 1m}}]`)
	if c := f.expect(get("/?"+series(30, "&p=#&q=#&")), Allowed); c.claims[0].Cost != 58 {
		t.Errorf("cost %d, want the highest", c.claims[0].Cost)
	}
	f.expect(get("/?"+series(40, "&p=#&q=#&")), Denied)
}

func TestTooManyFieldsAreRefusedUnparsed(t *testing.T) {
	fields := func(text string) string { return strings.Repeat(text, maxSteps/fieldSteps+1) }
	for key, r := range map[string]Request{"query: k": get("/?" + fields("a&")), "cookie: k": get("/", "cookie: "+fields("a=;"))} {
		f := newFixture(t, fmt.Sprintf("limits: [{name: l, by: [{%s}], ifMissing: Skip, %s}]", key, endless))
		if c := f.expect(r, Denied); c.query.done || c.jar.done {
			t.Errorf("%s: parsed them", key)
		}
	}
}

func TestAParameterMayBeNamedAsInAURL(t *testing.T) {
	f := newFixture(t, "limits: [{name: l, by: [{query: '?k='}], "+endless+"}]")
	if c := f.send(get("/?k=1")); c.claims[0].Partition != partitionOf("1") {
		t.Error("the parameter was not found")
	}
}

func TestShadowLimitsCannotSpendTheOthersSteps(t *testing.T) {
	match := costlyMatches["search"]
	f := newFixture(t, window(1))
	f.Swap([]*Policy{
		compile(t, "trial", fmt.Sprintf("{global: true, mode: Shadow, exempt: [{%s}], %s}", match, window(9))),
		compile(t, "api", fmt.Sprintf("limits: [{name: s, mode: Shadow, when: {%s}, %s}, {name: l, by: [{header: a}], ifMissing: Deny, fixedWindow: {limit: 1, window: 1h}}]", match, refuseAll)),
	})
	if c := f.expect(costly, Allowed); c.ShadowDenial.Policy != "default/trial" {
		t.Errorf("the shadow denial is %+v", c.ShadowDenial)
	}
	f.expect(costly, Denied)
}

func TestStepsAreBoundedOverAllLimits(t *testing.T) {
	overrides := series(1000, "{name: o#, when: {headers: {list: ['1', '2']}, pathRegex: x*}, unlimited: {}}")
	f := newFixture(t, fmt.Sprintf("limits: [{name: l, fixedWindow: {limit: 9, window: 1m}, overrides: [%s]}]", overrides))
	f.expect(costly, Denied)
	f.expect(get("/", "list: 1,2", "a: 1"), Allowed)

	var policies []*Policy
	for i := range 70 {
		policies = append(policies, compile(t, fmt.Sprint("p", i), "{global: true, limits: ["+series(64, "{name: l#, concurrency: {limit: 9}}")+"]}"))
	}
	f.Swap(policies[:31])
	if c := f.expect(routed(""), Allowed); f.Release(t.Context(), string(c.Ticket), 0) != nil {
		t.Error("cannot release the largest ticket")
	}
	f.Swap(policies)
	if c := f.expect(routed(""), Denied); len(c.claims) != maxSteps/claimSteps+1 {
		t.Errorf("made %d claims", len(c.claims))
	}
}

func TestRealPoliciesAffordLargeRequests(t *testing.T) {
	large := get("/api/"+strings.Repeat("segment/", 250)+"?"+series(500, "&id=#"), "cookie: "+strings.Repeat("a=0123456789; ", 2000),
		"user-agent: "+strings.Repeat("Mozilla/5.0 ", 100), "x-key: "+strings.Repeat("k", 16_000))
	for _, limits := range []string{
		series(64, "{name: l#, by: [{header: x-key}, {cookie: a}], %[1]s}"),
		"{name: l, %[1]s, overrides: [" + series(1000, "{name: o#, when: {pathRegex: '/(api|v1)/[a-z]+/t#(/.*)?'}, %[1]s}") + "]}",
		"{name: l, %[1]s, overrides: [" + series(1000, `{name: o#, when: {cel: 'request.headers["user-agent"].startsWith("b#")'}, %[1]s}`) + "]}",
		`{name: l, when: {cel: 'request.headers["user-agent"].matches("(?i)` + strings.ReplaceAll(series(100, "crawler#"), ",", "|") + `")'}, %[1]s}`,
		`{name: l, when: {cel: 'request.query.id == "x"'}, %[1]s}`,
		`{name: l, when: {cel: 'request.headers.cookie.split(";").exists(c, c.trim().contains("beta="))'}, %[1]s}`,
	} {
		spec := "limits: [" + fmt.Sprintf(limits, "fixedWindow: {limit: 1, window: 1m}") + "]"
		if c := newFixture(t, spec).send(large); c.Verdict != Allowed {
			t.Errorf("%.150s: took %d steps", spec, c.account().steps)
		}
	}
}

func TestMetersChangeNoResult(t *testing.T) {
	for _, expression := range []string{
		`request.headers[request.query.name] == "1"`,
		`request.headers[request.query.name.upperAscii()] + "2" == "12"`,
		`{"a": 1, "b": 2}[request.query.name] == 1 && [1, 2][int(request.headers.a)] == 2`,
		`(request.method == "GET" ? request.headers : request.query).a in ["1", "2"]`,
		`request.path.split("/").filter(s, s != "").map(s, s + s).join("-") == "xx-yy"`,
		`request.path.split("/").exists_one(s, [s, "z"].all(t, t in ["x", "z"]))`,
		`"%s:%d".format([request.path.replace("/", "", 1), 2]) == "x/y:2" && strings.quote(request.host).size() == 13`,
		`matches(request.path, "^/x") && !request.path.matches("^x") && request.path.lastIndexOf("/") == 2`,
		`type(request.query) == map && request.headers.map(name, name).join() == "abc"`,
		`(int(request.path) > 0 || true) && duration(request.headers.a + "h") == duration("60m")`,
		`timestamp(int(request.headers.a)).getHours("Europe/Berlin") == 1 && size(bytes(request.path)) == 4`,
	} {
		newFixture(t, fmt.Sprintf("exempt: [{cel: %q}]\n%s", expression, window(0))).expect(get("/x/y?name=a", "c: 1", "a: 1", "b: 1", "c: 1"), Allowed)
	}
}

// BenchmarkCostly shows how long the budget lasts.
func BenchmarkCostly(b *testing.B) {
	for name, match := range costlyMatches {
		b.Run(name, func(b *testing.B) {
			decideAll(b, newFixture(b, fmt.Sprintf("limits: [{name: l, when: {%s}, %s}]", match, refuseAll)), costly, Denied)
		})
	}
}

// signedIn is what Chrome sends to a site that has tracing, analytics and single sign-on.
var signedIn = get("/api/v1/tenants/"+strings.Repeat("0123456789abcdef", 16)+"/orders",
	"accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7",
	"accept-language: de-CH,de;q=0.9,en-US;q=0.8,en;q=0.7", "x-forwarded-for: 192.0.2.7,10.0.0.1,10.0.0.2",
	"baggage: environment=production,release=1.2.3,public_key=0123,trace_id=4567,sample_rate=1,sampled=true",
	"user-agent: "+strings.Repeat("Mozilla/5.0 ", 25), "cookie: "+strings.Repeat("_ga=GA1.2.0123456789; ", 300),
	"authorization: Bearer "+strings.Repeat("eyJh", 240), "x-token: "+strings.Repeat("eyJh", 1500))

func TestRealPoliciesAffordABrowser(t *testing.T) {
	overrides := func(n int, when string) string {
		return "{name: l, %[1]s, overrides: [" + series(n, "{name: o#, when: {"+when+"}, "+refuseAll+"}") + "]}"
	}
	bots := strings.ReplaceAll(series(300, "b#crawler"), ",", "|")
	for name, limits := range map[string]string{
		"a search of all headers": `{name: l, when: {cel: 'request.headers.exists(h, request.headers[h].contains("${jndi:"))'}, %[1]s}`,
		"a search of the cookies": overrides(500, `cel: 'request.headers.cookie.contains("experiment_#=on")'`),
		"comparing a token":       overrides(1000, `cel: 'request.headers["x-token"].startsWith("key#")'`),
		"a bounded repeat":        series(3, `{name: l#, when: {cel: 'request.headers.authorization.matches("^Bearer [\\w.-]{20,1000}$")'}, %[1]s}`),
		"lists of bots":           series(8, `{name: l#, when: {cel: 'request.headers["user-agent"].matches("(?i)`+bots+`")'}, %[1]s}`),
		"a regex for each route":  overrides(1000, `pathRegex: '/api/v1/tenants/[^/]+/report#'`),
	} {
		f := newFixture(t, "limits: ["+fmt.Sprintf(limits, "fixedWindow: {limit: 1, window: 1m}")+"]")
		if c := f.send(signedIn); c.Verdict != Allowed {
			t.Errorf("%s: took %d steps", name, c.account().steps)
		}
	}
}

func TestReadingsThatAreLeftOutWidenNoAccess(t *testing.T) {
	const never = `cel: 'request.query.p + request.query.q == "x"'`
	const always = `cel: 'request.query.p + request.query.q != "x"'`
	many := get("/?" + series(40, "&p=#&q=#&"))
	for _, spec := range []string{
		"limits: [{name: l, when: {" + never + "}, fixedWindow: {limit: 1, window: 1m}}]",
		"limits: [{name: l, by: [{" + never + "}], ifMissing: Skip, fixedWindow: {limit: 1, window: 1m}}]",
		"exempt: [{" + always + "}]\n" + window(1),
		"limits: [{name: l, fixedWindow: {limit: 1, window: 1m}, overrides: [{name: o, when: {" + always + "}, unlimited: {}}]}]",
	} {
		newFixture(t, spec).expect(many, Allowed, Denied)
	}
}
