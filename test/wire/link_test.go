package wire

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"headgate.dev/headgate/test/rig"
)

// onEveryPlatform runs a test on each platform that is given Headgate's own filter, log and clusters.
// The limits apply to every request, by name or by targetRefs, and start runs an Envoy
// that also has an access log of the user's.
func onEveryPlatform(t *testing.T, limits string, test func(t *testing.T, s *stage, start func(flags ...string) door)) {
	t.Parallel()
	for name, start := range map[string]func(*stage, []string) door{
		"envoy":         func(s *stage, flags []string) door { return s.plainEnvoy(flags, usersLog()) },
		"envoy-gateway": func(s *stage, flags []string) door { return s.envoyGateway(flags).ports[webPort] },
		"istio":         func(s *stage, flags []string) door { return s.sidecar(flags, usersLog()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, policy("api", target("kind: Gateway, name: public")+limits))
			test(t, s, func(flags ...string) door { return start(s, flags) })
		})
	}
}

const (
	onePerHour = "limits: [{name: all, fixedWindow: {limit: 1, window: 1h}}]"
	oneAtATime = "limits: [{name: busy, concurrency: {limit: 1, leaseTimeout: 1h}, queue: {limit: 1, maxWait: 1m}}]"
)

// finalCostFrom has more room than a test can use up at a cost of 1.
func finalCostFrom(part string) string {
	return `limits: [{name: tokens, finalCostExpression: "int(response.` + part + `['x-used'])", fixedWindow: {limit: 1000000, window: 1h}}]`
}

func TestTheEndOfARequestServesTheNextInTheQueue(t *testing.T) {
	onEveryPlatform(t, oneAtATime, func(t *testing.T, s *stage, start func(...string) door) {
		d := start("--timeout", "2m")
		hangUp := s.occupy(d, rig.Request{})
		waiter := make(chan int, 1)
		go func() { waiter <- d.status(rig.Request{}) }()
		s.awaitWaiter()
		d.expect(rig.Request{}, 429)

		hangUp()
		if status := <-waiter; status != http.StatusOK {
			t.Errorf("the queued request got %d", status)
		}
	})
}

func TestALeaseComesBackWithoutWaitingForABuffer(t *testing.T) {
	onEveryPlatform(t, oneAtATime, func(t *testing.T, _ *stage, start func(...string) door) {
		d, passed := start(), 0
		// With a buffer, each would take a second.
		eventually(t, "60 requests have passed, one after another", func() bool {
			d.expect(rig.Request{}, 200)
			passed++
			return passed == 60
		})
	})
}

// Envoy's default timeout would end these waits after 200 ms, and its default for a try after 50 ms.
func TestARequestCanQueueForASecond(t *testing.T) {
	const limits = "limits: [{name: slow, tokenBucket: {limit: 1, tokensPerPeriod: 1, period: 1s}, queue: {limit: 1}}]"
	onEveryPlatform(t, limits, func(_ *testing.T, _ *stage, start func(...string) door) {
		start().expect(rig.Request{}, 200, 200, 200)
	})
}

func TestALongRequestKeepsItsLeaseAndTheUsersLogStaysOn(t *testing.T) {
	const limits = "limits: [{name: busy, concurrency: {limit: 1, leaseTimeout: 3s}}]"
	onEveryPlatform(t, limits, func(t *testing.T, s *stage, start func(...string) door) {
		d := start("--renew-every", "200ms")
		s.occupy(d, rig.Request{Path: "/long"})
		eventually(t, "the user's log has 4 s of periodic entries", func() bool { return strings.Count(d.envoy.Log(), "/long") >= 20 })
		d.expect(rig.Request{}, 429)
	})
}

func TestAFinalCostSeesTheNamedHeader(t *testing.T) {
	onEveryPlatform(t, finalCostFrom("headers"), func(t *testing.T, _ *stage, start func(...string) door) {
		d := start("--response-header", "X-Used")
		d.expect(rig.Request{Order: rig.Order{Headers: map[string]string{"X-Used": "1000000"}}}, 200)
		eventually(t, "the final cost is charged", func() bool { return d.status(rig.Request{}) == http.StatusTooManyRequests })
	})
}

func TestWhileHeadgateIsDown(t *testing.T) {
	onEveryPlatform(t, onePerHour, func(_ *testing.T, s *stage, start func(...string) door) {
		open, closed := start("--fail-closed=false"), start()
		open.expect(rig.Request{}, 200, 429)
		closed.expect(rig.Request{}, 429)

		s.headgate.Kill()
		open.expect(rig.Request{}, 200, 200)
		closed.expect(rig.Request{}, 503, 503)
	})
}

// Checks that run at once take turns in the rotation, so a retry can be dealt the dead replica again.
func TestADeadReplicaFailsNoCheck(t *testing.T) {
	const limits = "limits: [{name: all, fixedWindow: {limit: 1000, window: 1h}}]"
	onEveryPlatform(t, limits, func(t *testing.T, s *stage, start func(...string) door) {
		d := start("--address", s.freeAddr().String())
		var clients sync.WaitGroup
		for range 20 {
			clients.Go(func() {
				for range 10 {
					if status := d.status(rig.Request{}); status != http.StatusOK {
						t.Errorf("got status %d", status)
					}
				}
			})
		}
		clients.Wait()
	})
}
