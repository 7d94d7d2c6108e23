package test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"headgate.dev/headgate/internal/identity/identitytest"
	"headgate.dev/headgate/test/rig"
)

// recipe returns a recipe's text. Each pair of changes puts something on loopback in place of something that is not.
func recipe(t *testing.T, name string, changes ...string) string {
	t.Helper()
	text, err := rig.ReadFile("config/recipes/" + name + ".yaml")
	must(t, err)
	for pair := range slices.Chunk(changes, 2) {
		if !strings.Contains(string(text), pair[0]) {
			t.Fatalf("the recipe %s no longer has %q", name, pair[0])
		}
	}
	return strings.NewReplacer(changes...).Replace(string(text))
}

// onBothStores runs a test in memory and on Valkey.
func onBothStores(t *testing.T, test func(t *testing.T, flags []string)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { test(t, nil) })
	t.Run("valkey", func(t *testing.T) {
		test(t, []string{"--store", startValkey(t, newRig(t)).URL, "--store-timeout", patience.String()})
	})
}

// useUp expects that exactly n requests pass, and returns the refusal of the next.
func (g *gateway) useUp(request rig.Request, n int) rig.Reply {
	g.t.Helper()
	return g.expect(request, append(slices.Repeat([]int{200}, n), 429)...)
}

// stayWithinTheHour waits out the end of an hour, at which a quota would start afresh in the middle of a test.
func stayWithinTheHour() {
	if left := time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)); left < patience {
		time.Sleep(left)
	}
}

const recipeKeysURI = "https://id.example/keys"

// serveKeys returns a new signing key, and the loopback URL that publishes it.
func serveKeys(t *testing.T) (identitytest.Key, string) {
	key := identitytest.NewKey(t, "recipes")
	jwks := identitytest.JWKS(t, key)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, jwks) }))
	t.Cleanup(server.Close)
	return key, server.URL
}

func signedIn(t *testing.T, key identitytest.Key, claims rig.Object) rig.Request {
	if claims["aud"] == nil {
		claims["aud"] = "shop"
	}
	return withHeader("Authorization", "Bearer "+key.Token(t, "https://id.example", claims))
}

func TestTheRecipesPageShowsTheFilesAndTheyAreShort(t *testing.T) {
	root, err := rig.Root()
	must(t, err)
	paths, err := filepath.Glob(filepath.Join(root, "config/recipes/*.yaml"))
	must(t, err)
	page, err := rig.ReadFile("docs/recipes.md")
	must(t, err)
	if shown := strings.Count(string(page), "kind: RateLimitPolicy"); shown != len(paths) || shown == 0 {
		t.Errorf("the page shows %d policies, and there are %d files", shown, len(paths))
	}
	// What Envoy Gateway takes for the same, as block YAML. The others are held to the longest.
	shorterThan := map[string]int{"per-ip": 19, "per-user": 36}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".yaml")
		expectContains(t, string(page), "```yaml\n"+recipe(t, name)+"```")
		var object rig.Object
		must(t, yaml.Unmarshal([]byte(recipe(t, name)), &object))
		block, err := yaml.Marshal(object)
		must(t, err)
		if lines := strings.Count(string(block), "\n"); lines >= 39 || shorterThan[name] > 0 && lines >= shorterThan[name] {
			t.Errorf("%s takes %d lines of block YAML", name, lines)
		}
	}
}

func TestRecipePerIPSeesThroughTheLoadBalancerOnly(t *testing.T) {
	t.Parallel()
	g := serveFile(t, recipe(t, "per-ip", "10.0.0.0/8", "127.10.0.0/16"), nil, rig.Route("per-ip"))
	via := func(peer, forwardedFor string) rig.Request {
		return rig.Request{From: peer, Headers: http.Header{"X-Forwarded-For": {forwardedFor}}}
	}
	g.useUp(via("127.10.0.1", "192.0.2.1"), 100)
	g.expect(via("127.10.0.2", "192.0.2.1"), 429)
	g.expect(via("127.10.0.1", "192.0.2.9, 192.0.2.1"), 429)
	g.expect(via("127.10.0.1", "192.0.2.2"), 200)
	g.expect(via("127.0.0.2", "192.0.2.1"), 200)
}

func TestRecipePlansGivesEachPlanItsMonth(t *testing.T) {
	onBothStores(t, func(t *testing.T, flags []string) {
		key, uri := serveKeys(t)
		g := serveFile(t, recipe(t, "plans", recipeKeysURI, uri), flags, rig.Route("plans"))
		eventually(t, "the keys are fetched", func() bool {
			probe := signedIn(t, key, rig.Object{"sub": "probe", "plan": "pro"})
			probe.From = "127.0.0.9"
			return g.send(probe).Headers.Get("X-RateLimit-Limit") == "100000"
		})
		stayWithinTheHour()
		now := time.Now().UTC()
		untilNextMonth := time.Date(now.Year(), now.Month()+1, 1, 0, 0, 0, 0, time.UTC).Sub(now)
		retryAfter, err := strconv.Atoi(g.useUp(rig.Request{}, 50).Headers.Get("Retry-After"))
		if off := untilNextMonth - time.Duration(retryAfter)*time.Second; err != nil || off.Abs() > patience {
			t.Errorf("Retry-After is %d s (%v), and the month ends in %v", retryAfter, err, untilNextMonth)
		}
		g.expect(signedIn(t, identitytest.NewKey(t, key.ID), rig.Object{"sub": "1", "plan": "business"}), 429)
		g.expect(rig.Request{From: "127.0.0.3"}, 200)

		quotas := map[string]int{"basic": 10_000, "pro": 100_000, "business": 1_000_000}
		for used, plan := range []string{"basic", "pro", "business"} {
			reply := g.expect(signedIn(t, key, rig.Object{"sub": "1", "plan": plan}), 200)
			expectHeader(t, reply, "X-RateLimit-Remaining", fmt.Sprint(quotas[plan]-used-1))
		}
	})
}

func TestRecipePerUserCountsVerifiedSubjects(t *testing.T) {
	t.Parallel()
	key, uri := serveKeys(t)
	g := serveFile(t, recipe(t, "per-user", recipeKeysURI, uri), nil, rig.Route("per-user"))
	eventually(t, "the keys are fetched", func() bool { return g.passes(signedIn(t, key, rig.Object{"sub": "probe"})) })
	g.useUp(signedIn(t, key, rig.Object{"sub": "1"}), 60)
	g.expect(signedIn(t, key, rig.Object{"sub": "1", "jti": "another token"}), 429)
	g.expect(signedIn(t, key, rig.Object{"sub": "2"}), 200)
	g.expect(signedIn(t, key, rig.Object{"sub": "3", "aud": "elsewhere"}), 400)
	g.expect(signedIn(t, key, rig.Object{"sub": "3", "exp": time.Now().Add(-time.Hour).Unix()}), 400)
	g.expect(signedIn(t, identitytest.NewKey(t, key.ID), rig.Object{"sub": "3"}), 400)
	g.expect(rig.Request{}, 400)
}

func TestRecipeFailedLoginsRefundsTheOthers(t *testing.T) {
	onBothStores(t, func(t *testing.T, flags []string) {
		g := serveFile(t, recipe(t, "failed-logins"), flags, rig.Route("failed-logins"))
		login := func(status int) rig.Request {
			return rig.Request{Method: http.MethodPost, Path: "/login", Order: rig.Order{Status: status}}
		}
		// A refund arrives a moment after its answer, so an attempt may have to be repeated.
		for _, status := range append(slices.Repeat([]int{200}, 12), 401, 403, 401, 401, 401) {
			eventually(t, "an attempt reaches the backend", func() bool { return g.send(login(status)).Status == status })
		}
		expectHeader(t, g.expect(login(200), 429, 429), "X-RateLimit-Remaining", "")
		g.expect(rig.Request{Path: "/login"}, 200)
	})
}

func TestRecipeLLMTokensChargesWhatTheBackendReports(t *testing.T) {
	const logConfig = rig.ManagerPath + "/access_log/0/typed_config"
	passCounts := slices.Concat(
		rig.Set(logConfig+"/additional_response_headers_to_log", []string{"x-total-tokens"}),
		rig.Set(logConfig+"/additional_response_trailers_to_log", []string{"x-total-tokens"}),
		rig.Set(rig.BackendClusterPath+"/typed_extension_protocol_options", rig.Object{
			"envoy.extensions.upstreams.http.v3.HttpProtocolOptions": rig.Object{
				"@type":                "type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions",
				"explicit_http_config": rig.Object{"http_protocol_options": rig.Object{"enable_trailers": true}},
			},
		}))
	completion := func(key, field, tokens string) rig.Request {
		request := withHeader("X-Api-Key", key)
		request.Order.Headers = map[string]string{field: tokens}
		return request
	}
	onBothStores(t, func(t *testing.T, flags []string) {
		g := serveFile(t, recipe(t, "llm-tokens"), flags, rig.Route("llm-tokens"), passCounts)
		for key, field := range map[string]string{"whole": "X-Total-Tokens", "streamed": http.TrailerPrefix + "X-Total-Tokens"} {
			g.expect(completion(key, field, "350000"), 200)
			eventually(t, "the debt of the "+key+" answer takes minutes to pay", func() bool {
				seconds, _ := strconv.Atoi(g.send(completion(key, field, "0")).Headers.Get("Retry-After"))
				return seconds > 120
			})
		}
		g.expect(completion("frugal", "X-Total-Tokens", "10"), 200, 200)
		g.expect(rig.Request{}, 400)
	})
}

func TestRecipeLLMTokensStopsAClientThatMakesUpKeys(t *testing.T) {
	t.Parallel()
	g := serveFile(t, recipe(t, "llm-tokens", "limit: 600", "limit: 2"), nil, rig.Route("llm-tokens"))
	g.expect(withHeader("X-Api-Key", "1"), 200)
	g.expect(withHeader("X-Api-Key", "2"), 200)
	expectContains(t, g.expect(withHeader("X-Api-Key", "3"), 429).Body, "per-ip")
}

func TestRecipeInFlightQueuesOneCaller(t *testing.T) {
	t.Parallel()
	server, checkout, other := selfSigned(t, "envoy"), selfSigned(t, "checkout"), selfSigned(t, "other")
	policy := recipe(t, "in-flight", "spiffe://cluster.local/ns/shop/sa/checkout", "spiffe://test/checkout")
	g := serveFile(t, policy, nil, rig.Route("in-flight"), mutualTLS(t, server, checkout, other))
	roots := x509.NewCertPool()
	roots.AddCert(server.Leaf)
	as := func(client tls.Certificate) rig.Request {
		return rig.Request{TLS: &tls.Config{RootCAs: roots, ServerName: "envoy", Certificates: []tls.Certificate{client}}}
	}
	var running pending
	for range 10 {
		running = g.occupy(as(checkout))
	}
	waiting := g.enqueue(as(checkout))
	g.expect(as(other), 200)
	running.hangUp()
	waiting.expect(200)
}

func TestRecipeShadowRefusesOnceItIsEnforced(t *testing.T) {
	t.Parallel()
	g := serveFile(t, recipe(t, "shadow"), nil, rig.Route("shadow"))
	g.expect(rig.Request{}, slices.Repeat([]int{200}, 62)...)
	g.expectMetric(`headgate_decisions_total{limit="tighter",policy="default/shadow",verdict="shadow_denied"}`, 2)
	g.writePolicies(recipe(t, "shadow", "mode: Shadow", ""))
	eventually(t, "the edit is in force", func() bool {
		return g.send(rig.Request{From: "127.0.0.3"}).Headers.Get("X-RateLimit-Limit") == "60"
	})
	expectContains(t, g.expect(rig.Request{}, 429).Body, "tighter")
}

func TestRecipeFromRatelimitHasItsThreeDescriptors(t *testing.T) {
	t.Parallel()
	g := serveFile(t, recipe(t, "from-ratelimit", "203.0.113.5", "127.0.0.5"), nil, rig.Route("from-ratelimit"))
	stayWithinTheHour()
	g.expect(rig.Request{From: "127.0.0.5"}, 429)
	expectContains(t, g.useUp(withHeader("X-Api-Key", "1"), 20).Body, "api-key")
	expectContains(t, g.useUp(rig.Request{}, 80).Body, "remote-address")
	g.expect(rig.Request{From: "127.0.0.3"}, 200)
}
