package test

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"headgate.dev/headgate/test/rig"
)

const (
	policyFile = "policies.yaml"
	waiters    = "headgate_waiters"
)

func policyDocument(metadata, spec string) string {
	return "---\napiVersion: headgate.dev/v1alpha1\nkind: RateLimitPolicy\nmetadata: " + metadata + "\nspec: " + spec + "\n"
}

// apiPolicy returns the policy default/api with these limits, each in YAML's flow style.
func apiPolicy(limits ...string) string {
	return policyDocument("{name: api}", "{limits: ["+strings.Join(limits, ", ")+"]}")
}

// serveFile starts a gateway on one file of policies.
func serveFile(t *testing.T, policies string, flags []string, edits ...rig.Edit) *gateway {
	t.Helper()
	r := newRig(t)
	return startGateway(t, r, append([]string{"--policies", rigFile(t, r, policyFile, policies)}, flags...), edits...)
}

func (g *gateway) writePolicies(policies string) {
	g.t.Helper()
	rigFile(g.t, g.rig, policyFile, policies)
}

// withHeader returns a request with one header.
func withHeader(name, value string) rig.Request {
	return rig.Request{Headers: http.Header{name: {value}}}
}

// A pending request is one whose reply has not been collected.
type pending struct {
	t       *testing.T
	hangUp  func()
	outcome chan outcome
}

func (g *gateway) start(request rig.Request) pending {
	ctx, cancel := context.WithCancel(g.t.Context())
	p := pending{g.t, cancel, make(chan outcome, 1)}
	go func() { p.outcome <- g.attempt(ctx, request) }()
	return p
}

// occupy returns once a request has reached the backend, where it stays until it hangs up.
func (g *gateway) occupy(request rig.Request) pending {
	g.t.Helper()
	before := g.backend.InFlight()
	p := g.start(endless(request))
	g.awaitInFlight(before + 1)
	return p
}

// enqueue returns once a request is waiting in a queue.
func (g *gateway) enqueue(request rig.Request) pending {
	g.t.Helper()
	before := g.metric(waiters)
	p := g.start(request)
	g.awaitMetric(waiters, before+1)
	return p
}

func endless(request rig.Request) rig.Request {
	request.Order.Hold = time.Hour
	return request
}

func (p pending) expect(status int) rig.Reply {
	p.t.Helper()
	select {
	case got := <-p.outcome:
		if got.Status != status {
			p.t.Fatalf("got %s, want %d", got, status)
		}
		return got.Reply
	case <-time.After(patience):
		p.t.Fatalf("got no reply, want %d", status)
		return rig.Reply{}
	}
}

func (g *gateway) awaitInFlight(n int) {
	g.t.Helper()
	eventually(g.t, "the backend has "+strconv.Itoa(n)+" in flight", func() bool { return g.backend.InFlight() == n })
}

func (g *gateway) awaitLog(text string) {
	g.t.Helper()
	eventually(g.t, "the log says "+text, func() bool { return strings.Contains(g.headgate.Log(), text) })
}

func (g *gateway) metricsPage() string {
	g.t.Helper()
	page, err := rig.Page(g.headgate.Metrics, "/metrics")
	must(g.t, err)
	return page
}

func (g *gateway) metric(series string) int {
	g.t.Helper()
	all, err := g.headgate.Scrape()
	must(g.t, err)
	value, found := all[series]
	if !found {
		g.t.Fatalf("/metrics has no series %s", series)
	}
	return int(value)
}

func (g *gateway) expectMetric(series string, want int) {
	g.t.Helper()
	if got := g.metric(series); got != want {
		g.t.Errorf("%s is %d, want %d", series, got, want)
	}
}

func (g *gateway) awaitMetric(series string, want int) {
	g.t.Helper()
	eventually(g.t, series+" is "+strconv.Itoa(want), func() bool { return g.metric(series) == want })
}

func expectHeader(t *testing.T, reply rig.Reply, name, want string) {
	t.Helper()
	if got := reply.Headers.Get(name); got != want {
		t.Errorf("%s is %q, want %q", name, got, want)
	}
}

func expectContains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}
