package simulate

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"headgate.dev/headgate/internal/accesslog"
	"headgate.dev/headgate/internal/admin"
	"headgate.dev/headgate/internal/policyfile"
	"headgate.dev/headgate/test/rig"
)

var morning = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

var must = rig.Must

// optionsFor returns the command's defaults, for the policy default/api with this spec.
func optionsFor(t testing.TB, spec string) Options {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	must(t, os.WriteFile(path, []byte("apiVersion: headgate.dev/v1alpha1\nkind: RateLimitPolicy\nmetadata: {name: api}\nspec: "+spec), 0o600))
	policies, err := policyfile.Load([]string{path}, "default")
	must(t, err)
	return Options{
		Policies: policies, RootNamespace: "default", MaxPartitions: 1 << 20, MaxWaiters: 500,
		Timeout: 20 * time.Second, RenewEvery: 20 * time.Second, Reorder: 100_000, Top: 10,
	}
}

// line is a request that begins some seconds into the morning. Its fields replace the usual ones.
func line(seconds float64, fields ...any) string {
	object := map[string]any{
		"start_time": morning.Add(time.Duration(seconds * float64(time.Second))),
		"method":     "GET", "path": "/", "response_code": 200, "downstream_remote_address": "192.0.2.1:555",
	}
	for pair := range slices.Chunk(fields, 2) {
		object[pair[0].(string)] = pair[1]
	}
	text, _ := json.Marshal(object)
	return string(text) + "\n"
}

func run(t *testing.T, options Options, lines ...string) *Report {
	t.Helper()
	report, err := Run(strings.NewReader(strings.Join(lines, "")), options)
	must(t, err)
	return report
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestVerdicts(t *testing.T) {
	const user = `{"iss": "https://id.example", "sub": "%d"}`
	for name, c := range map[string]struct {
		spec  string
		lines []string
		want  Counts
	}{
		"a window refills": {
			"{limits: [{name: a, fixedWindow: {limit: 1, window: 10s}}]}",
			[]string{line(0), line(9.999), line(10)}, Counts{2, 1, 0},
		},
		"a quota follows the log's calendar": {
			"{limits: [{name: a, quota: {limit: 1, per: Day}}]}",
			[]string{line(0), line(15*3600 - 1), line(15 * 3600)}, Counts{2, 1, 0},
		},
		"a lease is renewed, and ends with its request": {
			"{limits: [{name: a, concurrency: {limit: 1, leaseTimeout: 30s}}]}",
			[]string{line(0, "duration", 100_000), line(99), line(100)}, Counts{2, 1, 0},
		},
		"a final cost is settled at the end": {
			`{limits: [{name: a, fixedWindow: {limit: 10, window: 1h}, finalCostExpression: 'int(response.headers["n"])'}]}`,
			[]string{line(0, "duration", 5000, "response_headers", map[string]int{"n": 50}), line(4), line(5)}, Counts{2, 1, 0},
		},
		"a wait ends at nine tenths of Envoy's timeout": {
			"{limits: [{name: a, fixedWindow: {limit: 1, window: 30s}, queue: {limit: 9, maxWait: 1m}}]}",
			[]string{line(0), line(11), line(13)}, Counts{2, 1, 0},
		},
		"shadow refusals stand apart": {
			"{limits: [{name: a, fixedWindow: {limit: 3, window: 1h}}, {name: b, mode: Shadow, fixedWindow: {limit: 1, window: 1h}}]}",
			[]string{line(0), line(1), line(2), line(3)}, Counts{3, 1, 2},
		},
		"claims come from the log, and never from a token": {
			`{jwt: {issuer: "https://id.example", jwksURI: "http://127.0.0.1:1/"}, limits: [{name: a, by: [{jwtClaim: sub}], ifMissing: Deny, quota: {limit: 1}}]}`,
			[]string{
				line(0, "jwt", fmt.Sprintf(user, 1)), line(1, "jwt", json.RawMessage(fmt.Sprintf(user, 1))),
				line(2, "jwt", fmt.Sprintf(user, 2)), line(3, "authorization", "Bearer a.b.c"),
			}, Counts{2, 2, 0},
		},
		"a trusted proxy is seen through": {
			"{trustedProxies: [192.0.2.1], limits: [{name: a, by: [{clientIP: {}}], quota: {limit: 1}}]}",
			[]string{line(0, "x-forwarded-for", "203.0.113.1"), line(1, "x-forwarded-for", "203.0.113.2")}, Counts{2, 0, 0},
		},
	} {
		t.Run(name, func(t *testing.T) { expect(t, run(t, optionsFor(t, c.spec), c.lines...).Counts, c.want) })
	}
}

func TestLinesAreReorderedAsFarAsIsAsked(t *testing.T) {
	for reorder, want := range map[int]struct{ refused, late int64 }{2: {0, 0}, 1: {1, 1}} {
		options := optionsFor(t, "{limits: [{name: a, fixedWindow: {limit: 1, window: 10s}}]}")
		options.Reorder = reorder
		report := run(t, options, line(10), line(20), line(0))
		expect(t, []int64{report.Refused, report.Log.Late, int64(len(report.Warnings))}, []int64{want.refused, want.late, want.late})
	}
}

func TestTheReportSaysWhoByWhichLimitAndWhen(t *testing.T) {
	report := run(t, optionsFor(t, `{limits: [
  {name: path, by: [{pathSegment: 1}, {clientIP: {}}], quota: {limit: 1}},
  {name: key, by: [{header: x-api-key}], quota: {limit: 2}},
  {name: trial, mode: Shadow, quota: {limit: 1}}]}`),
		line(0, "path", "/%1b[2J%c2%9b", "x_api_key", "hush"), line(1, "path", "/b", "x_api_key", "hush"),
		line(2, "path", "/%1b[2J%c2%9b", "x_api_key", "hush"), line(3, "path", "/c", "x_api_key", "hush"))
	var text, encoded strings.Builder
	must(t, report.WriteText(&text))
	expect(t, text.String(), `4 requests, from 2026-03-02 09:00:00 to 09:00:03 UTC

Allowed             2   50.0%
Refused             2   50.0%
Refused in shadow   1   25.0%, counted as allowed

POLICY        LIMIT   REFUSED   FIRST      LAST       KEY
default/api   key     2         09:00:02   09:00:03   (all)
default/api   key     2         09:00:02   09:00:03   *** (partition `+report.Partitions[0].ID+`)
default/api   path    1         09:00:02   09:00:02   (all)
default/api   path    1         09:00:02   09:00:02   "\x1b[2J\u009b", 192.0.2.1

POLICY        LIMIT   IN SHADOW   FIRST      LAST       KEY
default/api   trial   1           09:00:01   09:00:01   (all)
default/api   trial   1           09:00:01   09:00:01   (shared)
`)
	must(t, admin.WriteJSON(&encoded, report))
	if strings.Contains(encoded.String(), "hush") || strings.ContainsAny(encoded.String(), "\x1b\u009b") {
		t.Errorf("the JSON has a secret or a control character: %q", encoded.String())
	}
	var decoded Report
	must(t, json.Unmarshal([]byte(encoded.String()), &decoded))
	expect(t, &decoded, report)
}

func TestWarningsNameWhatTheLogLacks(t *testing.T) {
	report := run(t, optionsFor(t, `{jwt: {issuer: i, verifiedByEnvoy: true}, exempt: [{principals: [p]}], limits: [
  {name: fine, when: {methods: [GET], headers: {x-plan: [a]}, cel: 'request.headers["X-Plan"] != "c"'}, by: [{header: x-plan}, {clientIP: {}}], quota: {limit: 9}},
  {name: keys, by: [{header: x-api-key}, {cookie: c}, {jwtClaim: sub}, {cel: request.host}], concurrency: {limit: 9}},
  {name: matches, when: {hasHeaders: [x-staff], cel: 'request.method == "GET" || "x-debug" in request.headers'}, quota: {limit: 9}},
  {name: costs, quota: {limit: 9}, finalCostExpression: 'response.code == 200 ? int(response.trailers["n"]) : 0'}]}`),
		line(0, "x-plan", "b"), line(1), "\x1b[2Jnonsense\n")
	expect(t, strings.Join(report.Warnings, "\n"), `1 of 3 lines could not be read; the first is line 3, as it is in none of the known formats: \u001b[2Jnonsense
default/api: an exemption matches on the mTLS principal, which the log lacks
default/api: the limit "keys" keys on the header x-api-key, which the log lacks
default/api: the limit "keys" keys on cookies, which the log lacks
default/api: the limit "keys" keys on a token's claims, which the log lacks
default/api: the limit "keys" keys on the host, which the log lacks
default/api: the limit "keys" holds a permit for the request's duration, which the log lacks
default/api: the limit "matches" matches on the header x-staff, which the log lacks
default/api: the limit "matches" matches on the header x-debug, which the log lacks
default/api: the limit "costs" takes its final cost from the trailer n, which the log lacks
default/api: the limit "costs" has an expression that fails (errors: 1)`)
}

func TestAFloodOfKeysLeavesTheHeaviestInBoundedMemory(t *testing.T) {
	var log strings.Builder
	for i := range maxRanked + 10 {
		fmt.Fprintf(&log, "192.0.2.1 - - [02/Mar/2026:09:00:00 +0000] \"GET /%d HTTP/1.1\" 200 1\n", max(i-2, 0))
	}
	counts := newTally()
	_, err := newReplay(optionsFor(t, "{limits: [{name: a, by: [{pathSegment: 1}], quota: {limit: 0}}]}"), counts.add).play(strings.NewReader(log.String()))
	must(t, err)
	report := counts.report(1)
	expect(t, []int64{report.Limits[0].Refused, report.Partitions[0].Refused, int64(len(report.Warnings))}, []int64{maxRanked + 10, 3, 1})
	if len(counts.partitions) > maxRanked {
		t.Errorf("%d partitions are kept", len(counts.partitions))
	}
}

func TestATimelineOfAnyLengthKeepsEveryRequestAndCanBePlotted(t *testing.T) {
	for _, seconds := range []float64{0, 299, 300, 86400, 40 * 365 * 86400} {
		report := run(t, optionsFor(t, "{limits: [{name: a, quota: {limit: 1}}]}"), line(0), line(seconds/2), line(seconds))
		var sum Counts
		for _, step := range report.Timeline.Steps {
			sum.add(step)
		}
		if steps := len(report.Timeline.Steps); sum != report.Counts || steps > maxSteps || steps-1 != report.Timeline.index(report.To) {
			t.Errorf("over %v s, %d steps hold %+v", seconds, steps, sum)
		}
		path := filepath.Join(t.TempDir(), "plot.svg")
		must(t, report.WritePlot(path))
		if svg, err := os.ReadFile(path); err != nil || !strings.Contains(string(svg), fmt.Sprint(report.Allowed, " allowed")) {
			t.Errorf("over %v s, the plot has no legend: %v", seconds, err)
		}
	}
}

func TestAnUntrustedLoadBalancerIsWarnedOf(t *testing.T) {
	var lines []string
	for i := range 10 {
		lines = append(lines, line(0, "downstream_remote_address", "10.0.0.1", "x-forwarded-for", fmt.Sprintf("203.0.113.%d,10.0.0.1", i)))
	}
	const limits = "limits: [{name: a, by: [{clientIP: {}}], quota: {limit: 1}}]"
	got := strings.Join(run(t, optionsFor(t, "{"+limits+"}"), lines...).Warnings, "\n")
	if !strings.Contains(got, "if 10.0.0.1 is your load balancer, add its address range to --trusted-proxies") {
		t.Errorf("the warnings are %q", got)
	}
	expect(t, run(t, optionsFor(t, "{trustedProxies: [10.0.0.1], "+limits+"}"), lines...).Warnings, []string{})
}

func TestAWarningNamesWhatMostLinesLack(t *testing.T) {
	const spec = "{limits: [{name: a, by: [{clientIP: {}}], quota: {limit: 1}}]}"
	without := line(0, "downstream_remote_address", "")
	expect(t, run(t, optionsFor(t, spec), line(0), without, without).Warnings,
		[]string{`default/api: the limit "a" keys on the client's address, which most of the log's lines lack`})
	expect(t, run(t, optionsFor(t, spec), line(0), without).Warnings, []string{})
}

func TestAWarningNamesWhatOnlySeemsToBeThere(t *testing.T) {
	const spec = "{limits: [{name: a, by: [{clientIP: {}}, {query: key}], quota: {limit: 1}}]}"
	for log, want := range map[string]string{
		line(0, "path", "/?a") + line(1):                               "",
		line(0, "path", "/?a", "downstream_remote_address", "[::1]:5"): "",
		line(0): "keys on the query, which the log lacks",
		line(0, "path", "/?a", "downstream_remote_address", "192.0.2.x"): "keys on the client's address, which the log lacks",
		`{"level":"info","ts":1772442000,"request":{"uri":"/"}}`:         "1 of 1 lines were skipped",
	} {
		if got := strings.Join(run(t, optionsFor(t, spec), log).Warnings, "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: the warnings are %q, want %q", log, got, want)
		}
	}
}

func TestMoreLimitsThanOneRequestCanHaveAreWarnedOf(t *testing.T) {
	const spec, next = "{limits: [{name: a, quota: {limit: 1}}]}", "\n---\napiVersion: headgate.dev/v1alpha1\nkind: RateLimitPolicy\nmetadata: {name: p%d}\nspec: "
	var specs strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&specs, spec+next, i)
	}
	report := run(t, optionsFor(t, specs.String()+spec), line(0))
	if got := strings.Join(report.Warnings, "\n"); report.Refused != 1 || !strings.Contains(got, "--policy") || !strings.Contains(got, "too many steps") {
		t.Errorf("%d were refused, and the warnings are %q", report.Refused, got)
	}
}

func TestLongLinesMakeShortBatches(t *testing.T) {
	reader, err := accesslog.NewReader(strings.NewReader(strings.Repeat(line(0, "path", strings.Repeat("a", batchBytes/2)), 5)))
	must(t, err)
	f := newFeed(reader, 0)
	go f.run()
	var sizes []int
	for batch := range f.batches {
		sizes = append(sizes, len(batch))
	}
	expect(t, sizes, []int{2, 2, 1})
}

func TestOneRequestIsSingular(t *testing.T) {
	var text strings.Builder
	must(t, run(t, optionsFor(t, "{limits: [{name: a, quota: {limit: 1}}]}"), line(0)).WriteText(&text))
	first, _, _ := strings.Cut(text.String(), ",")
	expect(t, first, "1 request")
}
