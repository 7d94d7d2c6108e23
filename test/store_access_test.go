package test

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"headgate.dev/headgate/test/rig"
)

// Every password here has this word, which must show nowhere.
const secret = "swordfish"

// awaitError waits until the metrics count a cause and the log says something.
func (g *gateway) awaitError(cause, says string) {
	g.t.Helper()
	eventually(g.t, "an error is counted as "+cause, func() bool { return g.metric(storeErrors(cause)) > 0 })
	g.awaitLog(says)
}

func (g *gateway) expectNoSecret() {
	g.t.Helper()
	if shown := g.headgate.Log() + g.metricsPage(); strings.Contains(shown, secret) {
		g.t.Errorf("the password shows in:\n%s", shown)
	}
}

// awaitStoreInUse needs strictPolicy.
func (f fleet) awaitStoreInUse() {
	f[0].t.Helper()
	for _, g := range f {
		eventually(g.t, "the store is in use", func() bool { return g.ask(check{policies: "strict"}) == 200 })
	}
}

// strictPolicy passes a check if and only if the store answers it.
var strictPolicy = namedPolicy("strict", "Deny", hourly(1_000_000))

func withUser(url, user string) string { return strings.Replace(url, "://", "://"+user+"@", 1) }

func TestStorePasswordFromTheURLOrTheEnvironment(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := startValkey(t, r)
	command(t, v, "CONFIG", "SET", "requirepass", secret+"/?#@%")

	fromEnvironment := serveCommand(storeFlags(t, r, strictPolicy, v.URL)...)
	fromEnvironment.Env = append(fromEnvironment.Env, "HEADGATE_STORE_PASSWORD="+secret+"/?#@%")
	fromURL := serveCommand(storeFlags(t, r, strictPolicy, withUser(v.URL, ":"+secret+"%2F%3F%23%40%25"))...)
	f := fleet{startReplica(t, r, fromEnvironment), startReplica(t, r, fromURL)}
	f.expect(check{policies: "strict"}, 200, 200)
	for _, g := range f {
		g.expectNoSecret()
	}

	anonymous := startReplica(t, r, serveCommand(storeFlags(t, r, strictPolicy, v.URL)...))
	anonymous.awaitError("auth", "NOAUTH")
}

func TestStorePasswordIsReadAgainFromItsFile(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := startValkey(t, r)
	command(t, v, "ACL", "SETUSER", "headgate", "on", ">"+secret+"-1", "~*", "+@all")
	file := rigFile(t, r, "password", secret+"-wrong\n")
	g := startReplica(t, r, serveCommand(storeFlags(t, r, strictPolicy, withUser(v.URL, "headgate"), "--store-password-file", file)...))
	g.awaitError("auth", "the store refused the user or password")
	g.expectMetric(storeUp, 0)

	rigFile(t, r, "password", secret+"-1\n")
	fleet{g}.awaitStoreInUse()

	command(t, v, "ACL", "SETUSER", "headgate", "resetpass", ">"+secret+"-2")
	rigFile(t, r, "password", secret+"-2\n")
	fleet{g}.expect(check{policies: "strict"}, 200) // the connection outlives its password
	disconnect(t, v)
	fleet{g}.awaitStoreInUse()
	g.expectNoSecret()
}

func TestStoreThatRepeatsThePasswordIsNotQuoted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := startValkey(t, r, "--rename-command", "HELLO", "", "--rename-command", "AUTH", "")
	long := strings.Repeat(secret, 30) // the store cuts it short
	g := startReplica(t, r, serveCommand(storeFlags(t, r, strictPolicy, withUser(v.URL, ":"+long))...))
	g.awaitLog("unknown command")
	g.expectNoSecret()
}

func TestStoreFlagsThatAreWrongAreExplained(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := startValkey(t, r)
	at, password, empty := v.Addr.String(), rigFile(t, r, "password", secret), rigFile(t, r, "empty", "\n")
	for _, c := range []struct{ url, flag, says string }{
		{url: ":" + secret + "@" + at},
		{url: "http://:" + secret + "@" + at},
		{url: "valkey://:" + secret + "%zz@" + at},
		{url: "valkey://:" + secret + " @" + at},
		{url: "valkey://" + at + "/" + secret},
		{url: "valkey://" + at + "/-1"},
		{url: "valkey://" + at + "#" + secret},
		{url: "valkey://" + at + "?password=" + secret},
		{url: "valkey://" + at + "?addr=:" + secret + "@" + at},
		{url: "valkey://" + at + "?master_set="},
		{url: "valkey://" + at + "?sentinel_user=watcher"},
		{url: "valkey://127.0.0.1:65536"},
		{withUser(v.URL, ":"+secret), "--store-password-file=" + password, "give only one"},
		{v.URL, "--store-password-file=" + empty, "is empty"},
		{v.URL, "--store-password-file=" + empty + ".missing", "cannot read the password"},
		{v.URL, "--store-ca-file=" + password, "use valkeys://"},
		{"valkeys://" + at, "--store-ca-file=" + password, "no PEM certificate"},
		{"valkeys://" + at, "--store-cert-file=" + password, "needs both"},
		{v.URL, "--store-prefix={one}", "without braces"},
		{v.URL, "--store-timeout=0", "above 0"},
	} {
		flags := storeFlags(t, r, strictPolicy, c.url, strings.Fields(c.flag)...)
		starting.Lock()
		_, err := r.StartHeadgate(t.Context(), serveCommand(flags...))
		starting.Unlock()
		if says := cmp.Or(c.says, "URL must be valkey://"); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s %s: got %v, want %q and no password", c.url, c.flag, err, says)
		}
	}
}

// documentedUser returns the manual's command that makes the user headgate.
func documentedUser(t *testing.T) []string {
	t.Helper()
	page, err := rig.ReadFile("docs/valkey.md")
	must(t, err)
	words := regexp.MustCompile("(?m)^ACL SETUSER headgate [^`]*").FindString(string(page))
	return strings.Fields(strings.Replace(words, "PASSWORD", secret, 1))
}

// topologies start each kind of store, with URLs that need every right that the manual lists.
var topologies = map[string]func(*testing.T, *rig.Rig) (url string, nodes []*rig.Valkey){
	"standalone": func(t *testing.T, r *rig.Rig) (string, []*rig.Valkey) {
		v := startValkey(t, r)
		return v.URL + "/3", []*rig.Valkey{v}
	},
	"cluster": func(t *testing.T, r *rig.Rig) (string, []*rig.Valkey) {
		c := startShards(t, r)
		return c.URL, c.Shards
	},
	"sentinel": func(t *testing.T, r *rig.Rig) (string, []*rig.Valkey) {
		s, err := r.StartValkeySentinels(t.Context(), 1, rig.ValkeyOptions{})
		must(t, err)
		command(t, s.Sentinels[0], "SENTINEL", "SET", rig.MasterSet, "down-after-milliseconds", "60000")
		command(t, s.Sentinels[0], "ACL", "SETUSER", "watcher", "on", ">"+secret+"-sentinel", "allchannels", "+@all")
		return s.URL + "&sentinel_user=watcher", []*rig.Valkey{s.Primary}
	},
}

// startRestrictedFleet runs replicas whose user has only the manual's rights.
func startRestrictedFleet(t *testing.T, topology string, replicas int, policies string) (fleet, []*rig.Valkey) {
	t.Helper()
	r := newRig(t)
	url, nodes := topologies[topology](t, r)
	for _, node := range nodes {
		command(t, node, documentedUser(t)...)
	}
	return startFleet(t, r, replicas, policies, withUser(url, "headgate:"+secret),
		"--store-sentinel-password-file", rigFile(t, r, "password", secret+"-sentinel")), nodes
}

func TestStoreUserInTheManualHasEnoughRights(t *testing.T) {
	t.Parallel()
	for name := range topologies {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, nodes := startRestrictedFleet(t, name, 1, apiPolicy(everyAlgorithm...))
			f.useEveryCommand()
			for _, node := range nodes {
				if refused, err := node.Do(t.Context(), "ACL", "LOG").ToAny(); fmt.Sprint(refused) != "[]" {
					t.Errorf("the store refused %v (%v)", refused, err)
				}
			}
		})
	}
}

// useEveryCommand takes leases and has them renewed, released and expired, and then stops the server. It needs everyAlgorithm.
func (f fleet) useEveryCommand() {
	g := f.behindEnvoy(periodicEntries("0.1s"))
	holder := g.occupy(withHeader("Key", "a"))
	f.expect(check{policies: "api", key: "a"}, 200)
	g.expect(withHeader("Key", "b"), 200)
	eventually(g.t, "a limit refuses", func() bool { return g.ask(check{policies: "api", key: "a"}) == 429 })
	eventually(g.t, "the leases have expired", func() bool { return g.ask(check{policies: "api", key: "a"}) == 200 })
	holder.hangUp()
	f.expectNoFallback()
	g.expectNoSecret()
	must(g.t, g.headgate.Signal(syscall.SIGTERM))
	g.expectCleanExit(patience)
}

func TestStoreUserWithoutARightIsToldWhich(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	cluster := startShards(t, r)
	for _, c := range []struct{ rule, says string }{
		{"-eval", "'eval'"},
		{"resetkeys", "key"},
		{"-time", "script"},
		{"-cluster", "'cluster|s"},
	} {
		for _, shard := range cluster.Shards {
			command(t, shard, append(documentedUser(t), c.rule)...)
		}
		g := startReplica(t, r, serveCommand(storeFlags(t, r, strictPolicy, withUser(cluster.URL, "headgate:"+secret))...))
		g.awaitError("auth", c.says)
		g.expectMetric(storeUp, 0)
		g.headgate.Kill()
	}
}

func TestStoreOverTLS(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ca, stranger := authority(t, "ca"), authority(t, "stranger")
	caFile, _ := pemFiles(t, r, "ca", ca)
	strangerFile, _ := pemFiles(t, r, "stranger", stranger)
	serverCert, serverKey := pemFiles(t, r, "server", issue(t, "server", &ca))
	addr, err := rig.FreeAddr()
	must(t, err)
	startValkey(t, r, "--tls-port", strconv.Itoa(int(addr.Port())),
		"--tls-cert-file", serverCert, "--tls-key-file", serverKey, "--tls-ca-cert-file", caFile)
	serve := func(flags ...string) *gateway {
		return startReplica(t, r, serveCommand(storeFlags(t, r, strictPolicy, fmt.Sprint("valkeys://", addr), flags...)...))
	}
	const says = "TLS with the store failed"

	serve("--store-ca-file", strangerFile).awaitError("tls", "unknown authority")
	serve("--store-ca-file", caFile).awaitError("tls", says)

	cert, key := pemFiles(t, r, "client", issue(t, "client", &stranger))
	g := serve("--store-ca-file", caFile, "--store-cert-file", cert, "--store-key-file", key)
	g.awaitError("tls", says)
	g.expectMetric(storeUp, 0)
	pemFiles(t, r, "client", issue(t, "client", &ca))
	fleet{g}.awaitStoreInUse()
}

func pemFiles(t *testing.T, r *rig.Rig, name string, c tls.Certificate) (certFile, keyFile string) {
	t.Helper()
	return rigFile(t, r, name+".crt", rig.CertificatePEM(c)), rigFile(t, r, name+".key", rig.KeyPEM(t, c))
}
