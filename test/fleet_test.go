package test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"

	"headgate.dev/headgate/test/rig"
)

const (
	storeUp        = "headgate_store_up"
	storeFallbacks = "headgate_store_fallbacks_total"
	storeReplicas  = "headgate_store_replicas"

	// patientStore keeps a busy machine from looking like a store that has failed.
	patientStore = "--store-timeout=20s"
	// byKey counts by the key of a check.
	byKey = "by: [{header: key}]"
	// counterKeys matches the counters in a store, and not the roll of replicas.
	counterKeys = "*}?*"
)

func storeErrors(cause string) string { return `headgate_store_errors_total{cause="` + cause + `"}` }

// namedPolicy returns a policy with this onStoreFailure and these limits, each in YAML's flow style.
func namedPolicy(name, onStoreFailure string, limits ...string) string {
	return policyDocument("{name: "+name+"}", "{onStoreFailure: "+onStoreFailure+", limits: ["+strings.Join(limits, ", ")+"]}")
}

// A fleet is the replicas that share a store.
type fleet []*gateway

// startFleet returns once every replica is using the store.
func startFleet(t *testing.T, r *rig.Rig, replicas int, policies, storeURL string, flags ...string) (f fleet) {
	t.Helper()
	for range replicas {
		f = append(f, startReplica(t, r, serveCommand(storeFlags(t, r, policies, storeURL, flags...)...)))
	}
	f.awaitMetric(storeUp, 1)
	return f
}

func storeFlags(t *testing.T, r *rig.Rig, policies, storeURL string, flags ...string) []string {
	t.Helper()
	return slices.Concat([]string{"--policies", rigFile(t, r, policyFile, policies), "--store", storeURL, patientStore}, flags)
}

func rigFile(t *testing.T, r *rig.Rig, name, content string) string {
	t.Helper()
	path, err := r.WriteFile(name, []byte(content))
	must(t, err)
	return path
}

func (f fleet) awaitMetric(series string, want int) {
	f[0].t.Helper()
	for _, g := range f {
		g.awaitMetric(series, want)
	}
}

func (f fleet) total(series string) (sum int) {
	f[0].t.Helper()
	for _, g := range f {
		sum += g.metric(series)
	}
	return sum
}

func (f fleet) expectNoFallback() {
	f[0].t.Helper()
	if n := f.total(storeFallbacks); n != 0 {
		f[0].t.Errorf("%d decisions were made without the store", n)
	}
}

// A check is what Envoy would ask: the route's policies, and the request's headers "key" and "other".
type check struct{ policies, key, other string }

// ask makes a check as Envoy does, and returns the status that the client would get. It is for any goroutine.
func (g *gateway) ask(c check) (status int) {
	ctx, cancel := context.WithTimeout(g.t.Context(), patience)
	defer cancel()
	reply, err := g.checks.Check(ctx, &authv3.CheckRequest{Attributes: &authv3.AttributeContext{
		ContextExtensions: map[string]string{"policy": c.policies},
		Request: &authv3.AttributeContext_Request{Http: &authv3.AttributeContext_HttpRequest{
			Method: http.MethodGet, Path: "/", Headers: map[string]string{"key": c.key, "other": c.other},
		}},
	}})
	switch {
	case err != nil:
		g.t.Errorf("%+v got no verdict: %v", c, err)
		return 0
	case reply.GetStatus().GetCode() == 0:
		return http.StatusOK
	}
	return int(reply.GetDeniedResponse().GetStatus().GetCode())
}

// expect makes a check once for each status, of each replica in turn.
func (f fleet) expect(c check, statuses ...int) {
	f[0].t.Helper()
	for i, want := range statuses {
		if got := f[i%len(f)].ask(c); got != want {
			f[0].t.Fatalf("check %d of %d, %+v: got %d, want %d", i+1, len(statuses), c, got, want)
		}
	}
}

// flood makes n checks, many at a time over all replicas, and returns those that passed. The rest must get 429.
func (f fleet) flood(n int, nth func(int) check) (passed []check) {
	const clients = 96
	var mu sync.Mutex
	var running sync.WaitGroup
	for client := range clients {
		running.Go(func() {
			g := f[client%len(f)]
			for i := client; i < n && !g.t.Failed(); i += clients {
				switch status := g.ask(nth(i)); status {
				case http.StatusOK:
					mu.Lock()
					passed = append(passed, nth(i))
					mu.Unlock()
				case http.StatusTooManyRequests:
				default:
					g.t.Errorf("%+v got %d", nth(i), status)
				}
			}
		})
	}
	running.Wait()
	return passed
}

func startValkey(t *testing.T, r *rig.Rig, args ...string) *rig.Valkey {
	t.Helper()
	v, err := r.StartValkey(t.Context(), rig.ValkeyOptions{Args: args})
	must(t, err)
	return v
}

func startShards(t *testing.T, r *rig.Rig) *rig.ValkeyCluster {
	t.Helper()
	c, err := r.StartValkeyCluster(t.Context(), 3, rig.ValkeyOptions{})
	must(t, err)
	return c
}

// command runs a command that must succeed.
func command(t *testing.T, v *rig.Valkey, words ...string) {
	t.Helper()
	must(t, v.Do(t.Context(), words...).Error())
}

// query returns the text of a command's reply.
func query(t *testing.T, v *rig.Valkey, words ...string) string {
	t.Helper()
	reply, err := v.Do(t.Context(), words...).ToString()
	must(t, err)
	return reply
}

func keys(t *testing.T, v *rig.Valkey, pattern string) []string {
	t.Helper()
	found, err := v.Keys(t.Context(), pattern)
	must(t, err)
	return found
}

// disconnect closes every client's connection but the test's own.
func disconnect(t *testing.T, v *rig.Valkey) {
	t.Helper()
	command(t, v, "CLIENT", "KILL", "TYPE", "normal")
}
