package test

import (
	"context"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"headgate.dev/headgate/test/rig"
)

// patience bounds a wait for something that must happen. Only a failing test uses it up.
const patience = 30 * time.Second

// A gateway is Envoy, with Headgate beside it and a backend behind it.
type gateway struct {
	t        *testing.T
	rig      *rig.Rig
	headgate *rig.Headgate
	envoy    *rig.Envoy
	backend  *rig.Backend
}

// newRig returns a rig that closes with the test, and shows its logs if the test fails.
func newRig(t *testing.T) *rig.Rig {
	t.Helper()
	r, err := rig.New()
	must(t, err)
	t.Cleanup(func() {
		logs := r.Logs()
		if strings.Contains(logs, "WARNING: DATA RACE") {
			t.Error("the server has a data race")
		}
		if t.Failed() {
			t.Log("\n" + logs)
		}
		must(t, r.Close())
	})
	return r
}

// headgateCommand runs the binary under test, from outside the clone.
func headgateCommand(args ...string) *exec.Cmd {
	cmd := exec.Command(headgateBinary, args...)
	cmd.Dir = os.TempDir()
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// starting lets one gateway start at a time. A start takes a whole core, and several at once
// would make the tests that watch the clock late.
var starting sync.Mutex

// startGateway runs `headgate serve` with these flags behind an Envoy that fails closed.
// Its route names the policy default/api, unless an edit says otherwise.
func startGateway(t *testing.T, r *rig.Rig, flags []string, edits ...rig.Edit) *gateway {
	t.Helper()
	starting.Lock()
	defer starting.Unlock()
	headgate, err := r.StartHeadgate(t.Context(), headgateCommand(append([]string{"serve"}, flags...)...))
	must(t, err)
	backend, err := r.StartBackend()
	must(t, err)
	envoy, err := r.StartEnvoy(t.Context(), rig.EnvoyOptions{
		Backend:   backend.Addr,
		Headgates: []netip.AddrPort{headgate.GRPC},
		Edits:     append([]rig.Edit{rig.FailClosed()}, edits...),
	})
	must(t, err)
	return &gateway{t: t, rig: r, headgate: headgate, envoy: envoy, backend: backend}
}

// send makes a request through Envoy.
func (g *gateway) send(request rig.Request) rig.Reply {
	g.t.Helper()
	ctx, cancel := context.WithTimeout(g.t.Context(), patience)
	defer cancel()
	reply, err := g.envoy.Send(ctx, request)
	must(g.t, err)
	return reply
}

// expect makes a request once for each status, and returns the last reply.
func (g *gateway) expect(request rig.Request, statuses ...int) (last rig.Reply) {
	g.t.Helper()
	for i, want := range statuses {
		if last = g.send(request); last.Status != want {
			g.t.Fatalf("request %d of %d: got %+v, want status %d", i+1, len(statuses), last, want)
		}
	}
	return last
}

// passes makes a request and reports whether it reached the backend.
func (g *gateway) passes(request rig.Request) bool {
	g.t.Helper()
	return g.send(request).Status == http.StatusOK
}

// eventually waits until a condition holds.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
