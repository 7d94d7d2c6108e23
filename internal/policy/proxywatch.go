package policy

import (
	"cmp"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A policy is taken to be behind a proxy that it does not trust when, in a round of samples, most
// requests were forwarded for somebody else, and for several different addresses.
const (
	proxyRound        = 64
	minProxyForwarded = proxyRound * 3 / 4
	minProxyOrigins   = 4
	// The first round takes every request, so that the notice comes early. Later ones take one in this many.
	proxySampling    = 32
	proxyLogInterval = time.Minute
)

// proxyWatch notices that a policy counts a load balancer's address in place of its clients'.
type proxyWatch struct {
	judged, suspect atomic.Bool

	mu    sync.Mutex
	round proxySamples
}

type proxySamples struct {
	seen, forwarded int
	origins         [minProxyOrigins]netip.Addr
	distinct        int
	// proxy is the address that forwarded the majority, if one did, by Boyer and Moore's vote.
	proxy netip.Addr
	votes int
}

// newProxyWatch returns nil if no limit is keyed on the client's address.
func newProxyWatch(limits []*limit) *proxyWatch {
	for _, l := range limits {
		for _, t := range l.tiers {
			if t.countsByAddress() {
				return &proxyWatch{}
			}
		}
	}
	return nil
}

// UntrustedProxy reports whether the policy's recent requests came through a proxy that it does not trust.
// That is known only for a policy that is keyed on the client's address, and has had enough requests.
func (p *Policy) UntrustedProxy() (suspect, known bool) {
	if p.watch == nil {
		return false, false
	}
	return p.watch.suspect.Load(), p.watch.judged.Load()
}

// watchForProxy samples a request to p, which c has entered.
func (e *Engine) watchForProxy(c *Check, p *Policy) {
	w := p.watch
	if w == nil || !e.options.Live || w.judged.Load() && rand.Uint32N(proxySampling) != 0 {
		return
	}
	if proxy, found := w.sample(c.findClient().ip, c.forwardedFor()); found {
		e.proxyLog.Do(func() { e.logProxy(p, proxy) })
	}
}

func (e *Engine) logProxy(p *Policy, proxy netip.Addr) {
	e.options.Log.Warn("clients are counted as one, as their requests come through a proxy that is not trusted",
		"policy", p.name, "proxy", proxy.String(),
		"fix", "if this is your load balancer, add its address range to "+p.TrustSetting())
}

// TrustSetting names where the proxies that the policy trusts are listed.
func (p *Policy) TrustSetting() string {
	if p.trustedProxies != nil {
		return "the policy's spec.trustedProxies"
	}
	return "--trusted-proxies (the chart's trustedProxies)"
}

// ProxyCensus judges all of a replay's requests as one round for each policy.
type ProxyCensus map[*Policy]*proxySamples

// Add counts a request that has been decided.
func (census ProxyCensus) Add(c *Check) {
	for _, p := range c.policies {
		if p.watch == nil {
			continue
		}
		if census[p] == nil {
			census[p] = &proxySamples{}
		}
		c.trust(cmp.Or(p.trustedProxies, c.engine.options.TrustedProxies))
		census[p].add(c.findClient().ip, c.forwardedFor())
	}
}

// UntrustedProxy returns the proxy whose address p has counted in place of its clients'.
func (census ProxyCensus) UntrustedProxy(p *Policy) (proxy netip.Addr, found bool) {
	if samples := census[p]; samples != nil {
		return samples.verdict()
	}
	return proxy, false
}

// sample returns the proxy at the end of a round that has found one. It skips a sample that would have to wait.
func (w *proxyWatch) sample(client, origin netip.Addr) (proxy netip.Addr, found bool) {
	if !w.mu.TryLock() {
		return proxy, false
	}
	defer w.mu.Unlock()
	if w.round.add(client, origin); w.round.seen < proxyRound {
		return proxy, false
	}
	proxy, found = w.round.verdict()
	w.round = proxySamples{}
	w.suspect.Store(found)
	w.judged.Store(true)
	return proxy, found
}

func (s *proxySamples) verdict() (proxy netip.Addr, found bool) {
	return s.proxy, s.forwarded*proxyRound >= s.seen*minProxyForwarded && s.distinct == minProxyOrigins
}

func (s *proxySamples) add(client, origin netip.Addr) {
	if s.seen++; !client.IsValid() || !origin.IsValid() {
		return
	}
	s.forwarded++
	if s.distinct < len(s.origins) && !slices.Contains(s.origins[:s.distinct], origin) {
		s.origins[s.distinct] = origin
		s.distinct++
	}
	if s.votes == 0 || s.proxy == client {
		s.proxy, s.votes = client, s.votes+1
	} else {
		s.votes--
	}
}

// forwardedFor returns the address that would be the client if the present one were trusted, or the zero Addr.
func (c *Check) forwardedFor() netip.Addr {
	client := c.findClient()
	// For this peer, Envoy appends its own host's address in place of the peer's.
	envoysOwn := c.Peer == "127.0.0.1"
	for hop := range c.hops {
		if ip := parseAddress(hop); !envoysOwn && ip != client.ip && (client.trusted == nil || !client.trusted.Contains(ip)) {
			return ip
		}
		envoysOwn = false
	}
	return netip.Addr{}
}
