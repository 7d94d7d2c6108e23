package admin

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/internal/policyfile"
	"headgate.dev/headgate/limiters"
)

const perIP = "limits: [{name: per-ip, by: [{clientIP: {}}], quota: {limit: 9}}]"

func newMemory() *limiters.Memory { return limiters.NewMemory(limiters.MemoryOptions{}) }

// engineWith has a policy for each spec, named p0, p1 and so on.
func engineWith(t *testing.T, store limiters.Store, specs ...string) *policy.Engine {
	t.Helper()
	var documents strings.Builder
	for i, spec := range specs {
		fmt.Fprintf(&documents, "---\n{apiVersion: headgate.dev/v1alpha1, kind: RateLimitPolicy, metadata: {name: p%d}, spec: {%s}}\n", i, spec)
	}
	path := filepath.Join(t.TempDir(), "policies.yaml")
	if err := os.WriteFile(path, []byte(documents.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	policies, err := policyfile.Load([]string{path}, "default")
	if err != nil {
		t.Fatal(err)
	}
	engine := policy.NewEngine(policy.Options{Store: store, RootNamespace: "default", MaxWaiters: 1, Log: slog.New(slog.DiscardHandler)})
	engine.Swap(policies)
	return engine
}

func explained(t *testing.T, engine *policy.Engine, r Request) string {
	t.Helper()
	explanation, err := Explain(t.Context(), engine, r)
	if err != nil {
		t.Fatal(err)
	}
	return (&ExplainReport{Explanation: explanation}).Text()
}

// expectSaid ignores how columns are spaced.
func expectSaid(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func TestExplainWithNoRouteNamesThePoliciesThatWereNotTried(t *testing.T) {
	engine := engineWith(t, newMemory(), "global: true, "+perIP, perIP, perIP, perIP, perIP, perIP, perIP, perIP)
	expectSaid(t, explained(t, engine, Request{Path: "/"}),
		"Verdict: allowed Not tried, as no route was described: default/p1, ", "default/p5 and 2 more.", "--policy default/p1")
	if text := explained(t, engine, Request{Path: "/", Context: map[string]string{"policy": "p1"}}); strings.Contains(text, "Not tried") {
		t.Errorf("the route was described:\n%s", text)
	}
}

func TestExplainSaysThatARequestRanOutOfSteps(t *testing.T) {
	engine := engineWith(t, newMemory(), `global: true, limits: [{name: l, when: {pathRegex: '.*a.{99}b'}, fixedWindow: {limit: 1, window: 1m}}]`)
	text := explained(t, engine, Request{Path: "/" + strings.Repeat("a", 1<<20)})
	if expectSaid(t, text, "Verdict: denied", "l: the request takes too many steps to read"); strings.Contains(text, "expression") {
		t.Errorf("the policy has no expression:\n%.2000s", text)
	}
}

func TestExplainRemarksOnAnIgnoredForwardedFor(t *testing.T) {
	request := Request{Path: "/", Peer: "10.0.0.1", Headers: []policy.Field{{Name: "X-Forwarded-For", Value: "203.0.113.7"}}}
	expectSaid(t, explained(t, engineWith(t, newMemory(), "global: true, "+perIP), request),
		"203.0.113.7 was ignored, as 10.0.0.1 is not a trusted proxy", "--trusted-proxies")
	if text := explained(t, engineWith(t, newMemory(), "global: true, trustedProxies: [10.0.0.1], "+perIP), request); strings.Contains(text, "ignored") {
		t.Errorf("the proxy is trusted:\n%s", text)
	}
}

func serve(t *testing.T, engine *policy.Engine) Fleet {
	server := httptest.NewServer(Handler(engine, ""))
	t.Cleanup(server.Close)
	return Fleet{ReplicaAt(server.Listener.Addr().String(), 0)}
}

type failedStore struct{ limiters.Store }

func (failedStore) Do(context.Context, limiters.Op, []limiters.Claim) (bool, error) {
	return false, limiters.ErrStoreFailed
}

func TestAnOutageShowsAShareOrNoFigures(t *testing.T) {
	store := limiters.NewFallback(failedStore{}, newMemory(), func() int { return 3 })
	engine := engineWith(t, store, perIP, "onStoreFailure: Allow, "+perIP, "onStoreFailure: Deny, "+perIP)
	for name, want := range map[string]string{"p0": "Enforce 0 3 3 ", "p1": "Enforce - - - - ", "p2": "Enforce - - - - "} {
		expectSaid(t, serve(t, engine).Inspect(t.Context(), Selector{Policy: name}).Text(), want)
	}
	for names, want := range map[string]string{"p0": "admits 1 3/3 ", "p1": "admits 1 - - ", "p2": "refuses 1 - - ", "p0,p2": "admits 1 - - "} {
		expectSaid(t, explained(t, engine, Request{Path: "/", Peer: "192.0.2.1", Context: map[string]string{"policy": names}}), want)
	}
}

const mixedKeys = `limits: [
  {name: all, quota: {limit: 9}},
  {name: net, by: [{clientIP: {ipv4Prefix: 24}}], quota: {limit: 9}, overrides: [{name: gold, when: {hasHeaders: [gold]}, quota: {limit: 99}}]},
  {name: token, by: [{header: key}], quota: {limit: 9}},
  {name: pair, by: [{header: key}, {clientIP: {}}], quota: {limit: 9}}]`

func TestLimitsThatAKeyDoesNotFitAreNamed(t *testing.T) {
	fleet := serve(t, engineWith(t, newMemory(), mixedKeys))
	for key, want := range map[string]string{
		"192.0.2.0/24": "Left out pair: it takes one key for each of header:key, clientIP.",
		"192.0.2.":     "Left out net: it counts by clientIP, and the key is not an address.",
		"192.0.2.0/x":  "Left out net/gold: it counts by clientIP, and the key is not an address.",
	} {
		s := Selector{Policy: "p0", Key: []string{key}}
		expectSaid(t, fleet.Inspect(t.Context(), s).Note(), want)
		expectSaid(t, fleet.Reset(t.Context(), s).Note(), want)
	}
}

func TestAPrefixWiderThanTheLimitsIsRefused(t *testing.T) {
	fleet, s := serve(t, engineWith(t, newMemory(), mixedKeys)), Selector{Policy: "p0", Key: []string{"127.0.0.0/8"}}
	for _, err := range []error{fleet.Inspect(t.Context(), s).Err(), fleet.Reset(t.Context(), s).Err()} {
		expectSaid(t, fmt.Sprint(err), "all: it has no key", "net: the key's prefix is wider", "each of header:key, clientIP")
	}
}

func TestAnOverrideIsPickedAsItIsPrinted(t *testing.T) {
	fleet := serve(t, engineWith(t, newMemory(), mixedKeys))
	if got := fleet.Inspect(t.Context(), Selector{Policy: "p0", Limit: "net/gold"}); len(got.Counters) != 1 || got.Counters[0].Size != 99 {
		t.Errorf("want the override alone, got %+v", got)
	}
	expectSaid(t, fmt.Sprint(fleet.Reset(t.Context(), Selector{Policy: "p0", Limit: "net/typo"}).Err()), `"net/typo" was not found`)
}
