//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"headgate.dev/headgate/test/rig"
)

// The paths of testdata/policy.yaml. Once scarce is spent, it stays so for the rest of the test.
const (
	scarce      = "/scarce"
	scarceLimit = 20
	plenty      = "/plenty"
)

var client = &http.Client{Timeout: 30 * time.Second}

// gateway is the address of the example Envoy's Service.
type gateway string

func findGateway(t *testing.T) gateway {
	t.Helper()
	return gateway(net.JoinHostPort(kubectl(t, "-n", "default", "get", "service", "example-envoy", "-o", "jsonpath={.spec.clusterIP}"), "8080"))
}

type reply struct {
	status  int
	headers http.Header
	err     error
}

func (g gateway) get(path string) reply {
	response, err := client.Get("http://" + string(g) + path)
	if err != nil {
		return reply{err: err}
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return reply{response.StatusCode, response.Header, err}
}

func (g gateway) expect(t *testing.T, path string, status, times int) (last reply) {
	t.Helper()
	for i := range times {
		if last = g.get(path); last.status != status {
			t.Fatalf("request %d for %s: want %d, got %+v", i+1, path, status, last)
		}
	}
	return last
}

// expectStillSpent asks often enough to hear from every replica.
func (g gateway) expectStillSpent(t *testing.T) {
	t.Helper()
	g.expect(t, scarce, http.StatusTooManyRequests, 6)
}

// awaitReplicas returns once the release's Pods are two, and both use the store and hear from Envoy.
func (g gateway) awaitReplicas(t *testing.T) {
	t.Helper()
	eventually(t, "the old Pods are gone", func() bool { return len(podFields(t, release, ".metadata.name")) == 2 })
	kubectl(t, "rollout", "status", "deployment/headgate", timeout)
	for _, ip := range podFields(t, release, ".status.podIP") {
		awaitStore(t, ip)
		before := metric(t, ip, allowedChecks)
		eventually(t, "Envoy asks "+ip, func() bool { return g.get(plenty).err == nil && metric(t, ip, allowedChecks) > before })
	}
}

// underLoad keeps asking for each path while change runs. Every answer must have that path's status.
func (g gateway) underLoad(t *testing.T, want map[string]int, change func()) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for path, status := range want {
		for range 2 {
			clients.Go(func() { g.keepAsking(ctx, t, path, status) })
		}
	}
	change()
}

func (g gateway) keepAsking(ctx context.Context, t *testing.T, path string, status int) {
	pace := time.Tick(20 * time.Millisecond)
	sent := 0
	for ; ctx.Err() == nil; sent++ {
		if got := g.get(path); got.status != status {
			t.Errorf("request %d for %s under load: want %d, got %+v", sent+1, path, status, got)
			return
		}
		<-pace
	}
	if sent < 50 {
		t.Errorf("only %d requests for %s were sent", sent, path)
	}
}

const allowedChecks = `headgate_checks_total{verdict="allowed"}`

func metric(t *testing.T, podIP, series string) float64 {
	t.Helper()
	_, page, err := rig.Get(netip.AddrPortFrom(netip.MustParseAddr(podIP), 9002), "/metrics")
	must(t, err)
	line := regexp.MustCompile(fmt.Sprintf(`(?m)^%s (\S+)$`, regexp.QuoteMeta(series))).FindStringSubmatch(page)
	if line == nil {
		t.Fatalf("%s has no %s", podIP, series)
	}
	value, err := strconv.ParseFloat(line[1], 64)
	must(t, err)
	return value
}

func awaitStore(t *testing.T, podIP string) {
	t.Helper()
	eventually(t, podIP+" uses the store", func() bool { return metric(t, podIP, "headgate_store_up") == 1 })
}
