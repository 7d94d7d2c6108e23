package test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"headgate.dev/headgate/internal/admin"
	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/test/rig"
)

// explainDice makes policies in which no permit returns while a test runs, and requests that fit them.
type explainDice struct{ *rand.Rand }

func (d explainDice) oneOf(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d explainDice) match() string {
	return d.oneOf("{methods: [POST]}", "{pathPrefixes: [/a]}", "{paths: [/b/c]}", "{hasHeaders: [key]}", "{headers: {key: [two]}}",
		"{clientIPs: [127.0.0.3, 203.0.113.0/24]}", "{hosts: ['*.example']}", `{cel: 'request.query["q"] == "1"'}`)
}

func (d explainDice) algorithm() string {
	return fmt.Sprintf(d.oneOf("fixedWindow: {limit: %d, window: 24h}", "slidingWindow: {limit: %d, window: 24h}",
		"tokenBucket: {limit: %d, tokensPerPeriod: 1, period: 24h}"), 4+d.IntN(30))
}

func (d explainDice) limit(name int) string {
	return fmt.Sprintf("{name: l%d, %s%s%s%s%s}", name, d.algorithm(),
		d.oneOf("", ", when: "+d.match(), ", when: "+d.match()),
		d.oneOf("", ", by: [{clientIP: {}}]", ", by: [{pathSegment: 1}, {query: q}]", ", by: [{cookie: id}]",
			", by: [{header: key}], ifMissing: "+d.oneOf("Share", "Skip", "Deny")),
		d.oneOf("", "", ", mode: Shadow", ", cost: 2", ", costExpression: 'size(request.path)'"),
		d.oneOf("", ", overrides: [{name: o, when: "+d.match()+", "+d.oneOf("unlimited: {}", d.algorithm())+"}]"))
}

func (d explainDice) policy(metadata, settings string) string {
	return policyDocument(metadata, fmt.Sprintf("{%s%s%slimits: [%s, %s]}", settings,
		d.oneOf("", "exempt: ["+d.match()+"], "), d.oneOf("", "trustedProxies: [127.0.0.2], "), d.limit(1), d.limit(2)))
}

func (d explainDice) request() rig.Request {
	request := rig.Request{
		Method: d.oneOf("GET", "POST"), From: d.oneOf("127.0.0.2", "127.0.0.3", "127.0.0.4"),
		Path:    d.oneOf("/", "/a", "/a/b", "/b/c", "/b/%63") + d.oneOf("", "?q=1", "?q=2", "?q=1&q=2"),
		Headers: http.Header{"Host": {d.oneOf("shop.example", "Shop.Example:8080", "other.test")}},
	}
	for range d.IntN(4) {
		name, value, _ := strings.Cut(d.oneOf("Key=one", "Key=two", "Cookie=id=1", "Cookie=id=2", "X-Forwarded-For=203.0.113.7"), "=")
		request.Headers.Add(name, value)
	}
	return request
}

func toExplain(request rig.Request) admin.Request {
	r := admin.Request{
		Method: request.Method, Host: request.Headers.Get("Host"), Path: request.Path, Peer: request.From,
		Context: map[string]string{"policy": "default/api"},
	}
	for name, values := range request.Headers {
		for _, value := range values {
			r.Headers = append(r.Headers, policy.Field{Name: name, Value: value})
		}
	}
	return r
}

func asCurl(request rig.Request) []string {
	args := []string{"explain", request.Path, "-X", request.Method, "--client-ip", request.From, "--policy", "api"}
	for _, header := range toExplain(request).Headers {
		args = append(args, "-H", header.Name+": "+header.Value)
	}
	return args
}

func TestExplainGivesTheVerdictThatTheServerThenGives(t *testing.T) {
	t.Parallel()
	statuses := map[int]int{}
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := explainDice{rand.New(rand.NewPCG(seed, 0))}
			policies := d.policy("{name: api}", "") + d.policy("{name: all}", "global: true, response: {status: 403}, ")
			g := serveFile(t, policies, nil, longTimeout())
			replicas := admin.Fleet{admin.ReplicaAt(g.headgate.Admin.String(), patience)}
			for i := range 80 {
				request, report := d.request(), &admin.ExplainReport{}
				if i%40 == 39 {
					fleet{g}.operateJSON(report, asCurl(request)...)
				} else {
					report = replicas.Explain(t.Context(), toExplain(request))
				}
				must(t, report.Err())
				reply := g.send(request)
				statuses[reply.Status]++
				if cmp.Or(report.Status, http.StatusOK) != reply.Status || report.Limit != "" && !strings.Contains(reply.Body, `"limit":"`+report.Limit) ||
					(report.RetryAfterSeconds > 0) != (reply.Headers.Get("Retry-After") != "") {
					t.Fatalf("%s\n%+v\ngot %+v after:\n%s", policies, request, reply, report.Text())
				}
			}
		})
	}
	for _, status := range []int{200, 400, 403, 429} {
		if statuses[status] == 0 {
			t.Errorf("no request got %d: %v", status, statuses)
		}
	}
}
