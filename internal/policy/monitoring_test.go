package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func newLiveFixture(t testing.TB, spec string) *fixture {
	f := newFixture(t, spec)
	f.options.Live = true
	return f
}

func (f *fixture) sendTimes(n int, nth func(i int) Request) {
	for i := range n {
		f.send(nth(i))
	}
}

func visitor(i int) string { return fmt.Sprint("198.51.100.", i%200) }

func forwarded(peer string, entries ...string) Request {
	return from(peer, "x-forwarded-for: "+strings.Join(entries, ", "))
}

func balanced(i int) Request { return forwarded("10.0.0.1", visitor(i), "10.0.0.1") }

const limitByIP = "limits: [{name: l, by: [{clientIP: {}}], fixedWindow: {limit: 1000000, window: 1h}}]"

func TestAnUntrustedProxyIsNoticed(t *testing.T) {
	sometimes := func(every int, usual, odd func(int) Request) func(int) Request {
		return func(i int) Request {
			if i%every == 0 {
				return odd(i)
			}
			return usual(i)
		}
	}
	direct := func(i int) Request { return forwarded(visitor(i), visitor(i)) }
	viaLoopback := func(i int) Request { return forwarded("127.0.0.1", visitor(i), "10.9.9.9") }
	for name, tc := range map[string]struct {
		trusted, proxy string
		nth            func(int) Request
	}{
		"a load balancer":          {proxy: "10.0.0.1", nth: balanced},
		"and its health checks":    {proxy: "10.0.0.1", nth: sometimes(8, balanced, func(int) Request { return from("10.0.0.1") })},
		"Envoy appends nothing":    {proxy: "10.0.0.1", nth: func(i int) Request { return forwarded("10.0.0.1", visitor(i)) }},
		"a second hop":             {"10.0.0.2", "10.0.0.1", func(i int) Request { return forwarded("10.0.0.2", visitor(i), "10.0.0.1", "10.0.0.2") }},
		"a proxy on loopback":      {proxy: "127.0.0.1", nth: viaLoopback},
		"and Envoy's host":         {"127.0.0.1", "10.9.9.9", viaLoopback},
		"a trusted load balancer":  {trusted: "10.0.0.0/8", nth: balanced},
		"direct clients":           {nth: direct},
		"no header":                {nth: func(i int) Request { return from(visitor(i)) }},
		"many Envoys' own entries": {nth: func(i int) Request { return forwarded("127.0.0.1", visitor(i)) }},
		"some forgeries":           {nth: sometimes(3, direct, balanced)},
		"one constant forgery":     {nth: func(int) Request { return balanced(0) }},
		"entries that are no IPs":  {nth: func(i int) Request { return forwarded("10.0.0.1", fmt.Sprint("x", i), "", "10.0.0.1") }},
	} {
		t.Run(name, func(t *testing.T) {
			spec, setting := limitByIP, "--trusted-proxies"
			if tc.trusted != "" {
				spec, setting = "trustedProxies: ["+tc.trusted+"]\n"+spec, "spec.trustedProxies"
			}
			f := newLiveFixture(t, spec)
			f.sendTimes(proxyRound, tc.nth)
			suspect, known := f.Policies()[0].UntrustedProxy()
			log := f.log.String()
			if !known || suspect != (tc.proxy != "") || suspect != (log != "") {
				t.Fatalf("suspect %t, known %t, and the log has %q", suspect, known, log)
			}
			if suspect && (!strings.Contains(log, "proxy="+tc.proxy+" ") || !strings.Contains(log, setting) || strings.Contains(log, "198.51.")) {
				t.Errorf("want %s, %s and no client in %q", tc.proxy, setting, log)
			}
		})
	}
}

func TestTheProxyNoticeIsLoggedOnceAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const severalRounds = 5 * proxyRound * proxySampling
		f := newLiveFixture(t, limitByIP)
		f.sendTimes(severalRounds, balanced)
		f.sendTimes(severalRounds, func(i int) Request { return from(visitor(i)) })
		if suspect, _ := f.Policies()[0].UntrustedProxy(); suspect || strings.Count(f.log.String(), "\n") != 1 {
			t.Errorf("suspect %t, and the log has:\n%s", suspect, &f.log)
		}
	})
}

func TestAProxyMattersOnlyToAKeyOnTheAddress(t *testing.T) {
	f := newLiveFixture(t, "limits: [{name: l, fixedWindow: {limit: 1000, window: 1h}}]")
	f.sendTimes(proxyRound, balanced)
	if _, known := f.Policies()[0].UntrustedProxy(); known || f.log.Len() > 0 {
		t.Errorf("known %t, and the log has %q", known, &f.log)
	}
}

func TestAFloodOfDenialsIsLoggedOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newLiveFixture(t, `limits: [{name: busy, by: [{header: key}], `+refuseAll+`},
			{name: rare, mode: Shadow, when: {paths: [/rare]}, `+refuseAll+`}]`)
		f.sendTimes(1000, func(int) Request { return get("/", "key: secret") })
		id := f.send(get("/rare", "key: secret")).Denial.Partition
		time.Sleep(denialLogInterval)
		f.send(get("/", "key: secret"))

		busy := fmt.Sprintf(`policy=default/api limit=busy override="" partition=%s shadow=false`, id)
		want := []string{busy + " leftOut=0", "shadow=true leftOut=0", busy + " leftOut=1000"}
		lines := strings.Split(strings.TrimSpace(f.log.String()), "\n")
		if !slices.EqualFunc(lines, want, strings.HasSuffix) || strings.Contains(f.log.String(), "secret") {
			t.Errorf("want lines that end in %q:\n%s", want, &f.log)
		}
	})
}

func TestManyLimitsCannotFloodTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newLiveFixture(t, limitByIP)
		var policies []*Policy
		for i := range 3 * maxDenialLogs {
			policies = append(policies, compile(t, fmt.Sprint("p", i), "limits: [{name: l, "+refuseAll+"}]"))
		}
		f.Swap(policies)
		f.sendTimes(len(policies), func(i int) Request { return routed(fmt.Sprint("p", i)) })
		if lines := strings.Count(f.log.String(), "\n"); lines != maxDenialLogs {
			t.Errorf("logged %d lines", lines)
		}
	})
}

func TestTheLastFifthIsNearTheLimit(t *testing.T) {
	f := newFixture(t, "limits: [{name: l, fixedWindow: {limit: 10, window: 1h}}]")
	f.sendTimes(15, balanced)
	if near := f.Policies()[0].limits[0].counts.NearLimit.Load(); near != 3 {
		t.Errorf("counted %d, want those that left 2, 1 and 0", near)
	}
}

func TestAWaitIsMeasured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "limits: [{name: l, fixedWindow: {limit: 1, window: 3s}, queue: {limit: 1}}, {name: free, unlimited: {}}]")
		first, second := f.send(get("/")), make(chan *Check)
		go func() { second <- f.send(get("/")) }()
		synctest.Wait()
		if depths := f.QueueDepths(); !slices.Equal(depths, []QueueDepth{{"default/api", "l", 1}}) {
			t.Errorf("the depths are %v", depths)
		}
		turnedAway := f.expect(get("/"), Denied)
		if waits := [...]time.Duration{first.Waited, turnedAway.Waited, (<-second).Waited}; waits != [...]time.Duration{0, 0, 3 * time.Second} {
			t.Errorf("the waits are %v", waits)
		}
	})
}

func TestAnUnknownNameCountsEvenIfItIsAllowed(t *testing.T) {
	f := newFixture(t, limitByIP)
	f.options.AllowUnknown = true
	if f.expect(routed("api, typo"), Allowed, Allowed); f.UnknownNames() != 2 {
		t.Errorf("counted %d", f.UnknownNames())
	}
}

func TestExplainingMonitorsNothing(t *testing.T) {
	f := newLiveFixture(t, `limits: [{name: busy, by: [{clientIP: {}}], concurrency: {limit: 1}}, {name: no, mode: Shadow, `+refuseAll+`}]`)
	for i := range proxyRound {
		for _, r := range []Request{balanced(i), routed("typo")} {
			if _, err := f.Explain(t.Context(), &Check{Request: r}); err != nil {
				t.Fatal(err)
			}
		}
	}
	p := f.Policies()[0]
	if _, known := p.UntrustedProxy(); known || f.log.Len() > 0 {
		t.Errorf("known %t, and the log has %q", known, &f.log)
	}
	if counts := [...]uint64{f.UnknownNames(), uint64(f.Leases().Granted.Load()), p.limits[0].counts.NearLimit.Load()}; counts != [3]uint64{} {
		t.Errorf("unknown names, leases and near the limit: %v", counts)
	}
}
