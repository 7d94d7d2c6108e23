package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"headgate.dev/headgate/internal/admin"
	"headgate.dev/headgate/test/rig"
)

const (
	twoPerKey = "{name: per-key, " + byKey + ", fixedWindow: {limit: 2, window: 1h}}"
	forAll    = "{name: all, fixedWindow: {limit: 1000, window: 1h}}"
	resetLog  = "an operator reset a limit"
)

func (f fleet) withServers(args ...string) []string {
	for _, g := range f {
		args = append(args, "--server", g.headgate.Admin.String())
	}
	return args
}

// tryOperate runs a command against every replica.
func (f fleet) tryOperate(args ...string) (stdout, stderr string, err error) {
	var out, errs bytes.Buffer
	cmd := headgateCommand(f.withServers(args...)...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	starting.Lock()
	defer starting.Unlock()
	err = cmd.Run()
	return out.String(), errs.String(), err
}

// operate returns the output with one space between columns.
func (f fleet) operate(args ...string) string {
	f[0].t.Helper()
	stdout, stderr, err := f.tryOperate(args...)
	if err != nil {
		f[0].t.Fatalf("%v: %v\n%s", args, err, stderr)
	}
	return strings.Join(strings.FieldsFunc(stdout, func(r rune) bool { return r == ' ' }), " ")
}

func (f fleet) operateJSON(report any, args ...string) {
	f[0].t.Helper()
	must(f[0].t, json.Unmarshal([]byte(f.operate(append(args, "-o", "json")...)), report))
}

func startApart(t *testing.T, policies string) (f fleet) {
	t.Helper()
	r := newRig(t)
	for range 2 {
		f = append(f, startReplica(t, r, serveCommand("--policies", rigFile(t, r, policyFile, policies))))
	}
	return f
}

func TestOperatingReplicasThatShareAStore(t *testing.T) {
	t.Parallel()
	for name := range topologies {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, _ := startRestrictedFleet(t, name, 2, apiPolicy(twoPerKey, forAll))
			f.freeACustomer()
			f.resetAWholeLimit()
			f.expectNoFallback()
		})
	}
}

func (f fleet) freeACustomer() {
	t, customer := f[0].t, check{policies: "api", key: secret + "-key"}
	f.expect(customer, 200, 200, 429, 429, 429)
	var top admin.TopReport
	if f.operateJSON(&top, "top"); len(top.Refused) != 1 || top.Refused[0].Refusals != 3 || top.Refused[0].Key[0].Value != "***" {
		t.Fatalf("want the 3 refusals of one masked key, got %+v", top)
	}
	partition := top.Refused[0].Partition
	balance := f.operate("inspect", "api", "--partition", partition)
	if expectContains(t, balance, "\nper-key Enforce 2 2 0 ", "\nall Enforce 2 1000 998 "); strings.Count(balance, "\n") != 3 {
		t.Errorf("want each shared counter once:\n%s", balance)
	}
	expectContains(t, f.operate("explain", "/", "--policy", "api", "-H", "Key: "+customer.key), "Verdict: denied with 429 by the limit per-key of default/api")

	expectContains(t, f.operate("reset", "default/api", "--key", customer.key), "Cleared 1 counter on 2 replicas.")
	f.expect(customer, 200, 200, 429)
	expectContains(t, f.operate("inspect", "api", "--limit", "all"), "\nall Enforce 4 1000 996 ")
	for _, g := range f {
		expectContains(t, g.headgate.Log(), resetLog+`","policy":"default/api","limit":"per-key","override":"","partition":"`+partition)
		g.expectNoSecret()
	}
}

// resetAWholeLimit follows freeACustomer, which leaves one counter.
func (f fleet) resetAWholeLimit() {
	for i := range 10 {
		f.expect(check{policies: "api", key: fmt.Sprint(i)}, 200, 200, 429)
	}
	expectContains(f[0].t, f.operate("reset", "api", "--limit", "per-key"), "Cleared 11 counters on 2 replicas.")
	f.expect(check{policies: "api", key: "9"}, 200, 200, 429)
}

func TestAResetReachesAReplicaThatWasNotTold(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const queued = "{name: queued, fixedWindow: {limit: 1, window: 1h}, queue: {limit: 1, maxWait: 2h}}"
	f := startFleet(t, r, 2, apiPolicy(queued)+namedPolicy("keyed", "Local", twoPerKey), startValkey(t, r).URL)
	told, other := f[:1], f[1:]

	customer := check{policies: "keyed", key: "a"}
	other.expect(customer, 200, 200, 429)
	told.operate("reset", "keyed", "--key", "a")
	time.Sleep(time.Second)
	other.expect(customer, 200)

	g := other.behindEnvoy(rig.Set(rig.ExtAuthzPath+"/grpc_service/timeout", "7200s"))
	g.expect(rig.Request{}, 200)
	expectContains(t, other.operate("explain", "/", "--policy", "api"), "Verdict: queued by the limit queued")
	waiter := g.enqueue(rig.Request{})
	told.operate("reset", "api", "--limit", "queued")
	waiter.expect(200)

	// The second replica leaves the store alone, so the request that the first has just served stays counted.
	waiter = g.enqueue(rig.Request{})
	fleet{f[1], f[0]}.operate("reset", "api", "--limit", "queued")
	waiter.expect(200)
	expectContains(t, f.operate("inspect", "api"), "\nqueued Enforce 1 1 0 ")
}

func TestOperatingReplicasThatCountApart(t *testing.T) {
	t.Parallel()
	f := startApart(t, apiPolicy(twoPerKey))
	first, second := f[0].headgate.Admin.String(), f[1].headgate.Admin.String()
	customer := check{policies: "api", key: "a"}
	f[:1].expect(customer, 200)
	f[1:].expect(customer, 200, 200, 429)

	expectContains(t, f.operate("inspect", "api", "--key", "a"), "REPLICA LIMIT", first+" per-key Enforce 1 2 1 ", second+" per-key Enforce 2 2 0 ")
	expectContains(t, f.operate("explain", "/", "--policy", "api", "-H", "key: a"), first+" allowed", second+" denied", "Verdict: denied")
	expectContains(t, f.operate("reset", "api", "--key", "a"), "Cleared 2 counters on 2 replicas.")
	f.expect(customer, 200, 200, 200, 200, 429, 429)

	for typed, want := range map[string]string{"top": "default/api\n", "reset api --limit": "per-key\n", "explain / --policy": "default/api\n"} {
		words := strings.Fields(typed)
		args := append(append(f.withServers("__complete", words[0]), words[1:]...), "")
		if got, err := headgateCommand(args...).Output(); err != nil || !strings.HasPrefix(string(got), want) {
			t.Errorf("%s completes to %q (%v), want %q", typed, got, err, want)
		}
	}

	_, stderr, err := f.tryOperate("inspect", "typo", "--key", "a")
	if expectContains(t, stderr, first+` refused: the policy "default/typo" was not found`); err == nil {
		t.Error("an unknown policy must fail")
	}
	f[0].headgate.Kill()
	stdout, stderr, err := f.tryOperate("reset", "api", "--key", "a")
	if expectContains(t, stdout+stderr, "Cleared 1 counter on 1 replica.", first+" cannot be reached", "only 1 of 2 replicas"); err == nil {
		t.Error("a reset that misses a replica must fail")
	}
}

func TestAResetDuringAnOutageClearsTheLocalShareAndSaysSo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := startValkey(t, r)
	f := startFleet(t, r, 1, apiPolicy(twoPerKey), v.URL)
	v.Kill()
	customer := check{policies: "api", key: "a"}
	f.expect(customer, 200, 200, 429)
	_, stderr, _ := f.tryOperate("inspect", "api", "--key", "a")
	expectContains(t, stderr, "The shared store has failed")
	_, stderr, err := f.tryOperate("reset", "api", "--key", "a")
	if expectContains(t, stderr, "the store cannot be reached"); err == nil {
		t.Error("a reset that misses the store must fail")
	}
	f.expect(customer, 200)
}

// terminalOutput is what a program has written to its terminal.
type terminalOutput struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *terminalOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *terminalOutput) has(text string) func() bool {
	return func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		return strings.Contains(o.text.String(), text)
	}
}

func TestTopIsLiveInATerminal(t *testing.T) {
	t.Parallel()
	f := startApart(t, apiPolicy("{name: tenant, mode: Shadow, by: [{pathSegment: 1}], fixedWindow: {limit: 0, window: 1h}}"))
	g := f[:1].behindEnvoy()
	top := headgateCommand(f.withServers("top", "--interval", "100ms")...)
	top.Env = append(top.Env, "TERM=xterm")
	terminal, err := pty.StartWithSize(top, &pty.Winsize{Rows: 24, Cols: 160})
	must(t, err)
	t.Cleanup(func() { _, _ = top.Process.Kill(), terminal.Close() }) // it may have ended
	var shown terminalOutput
	go func() { _, _ = io.Copy(&shown, terminal) }() // it ends with an error when the program does

	eventually(t, "the view is empty", shown.has("Nothing was refused"))
	g.expect(rig.Request{Path: "/%1B%5B31m%E2%80%AEevil"}, 200)
	eventually(t, "the key shows as plain text", shown.has(`pathSegment:1="\x1b[31m\u202eevil"`))
	f[1].headgate.Kill()
	eventually(t, "the view tells of the lost replica", shown.has("only 1 of 2 replicas"))

	must(t, top.Process.Signal(os.Interrupt))
	must(t, top.Wait())
	eventually(t, "the terminal is given back", shown.has("\x1b[?25h\x1b[?1049l"))
	if shown.has("\x1b[31m")() || shown.has("\u202e")() || !shown.has("Shadow")() {
		t.Error("want a shadow refusal, and none of the client's control characters")
	}
}
