package test

import (
	"context"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"headgate.dev/headgate/test/rig"
)

// patience bounds a wait for something that must happen. Only a failing test uses it up.
const patience = 30 * time.Second

// A gateway is Envoy, with Headgate beside it and a backend behind it.
type gateway struct {
	t        *testing.T
	rig      *rig.Rig
	headgate *rig.Headgate
	checks   authv3.AuthorizationClient
	envoy    *rig.Envoy
	backend  *rig.Backend
}

// headgateCommand runs the binary under test, from outside the clone.
func headgateCommand(args ...string) *exec.Cmd {
	cmd := exec.Command(headgateBinary, args...)
	cmd.Dir = os.TempDir()
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// starting lets one program start at a time. A start takes a whole core, and several at once
// would make the tests that watch the clock late.
var starting sync.Mutex

// startGateway runs `headgate serve` with these flags behind an Envoy.
func startGateway(t *testing.T, r *rig.Rig, flags []string, edits ...rig.Edit) *gateway {
	t.Helper()
	return fleet{startReplica(t, r, serveCommand(flags...))}.behindEnvoy(edits...)
}

func serveCommand(flags ...string) *exec.Cmd {
	return headgateCommand(append([]string{"serve"}, flags...)...)
}

// startReplica returns a gateway that has no Envoy and no backend.
func startReplica(t *testing.T, r *rig.Rig, serve *exec.Cmd) *gateway {
	t.Helper()
	starting.Lock()
	defer starting.Unlock()
	headgate, err := r.StartHeadgate(t.Context(), serve)
	must(t, err)
	return &gateway{t: t, rig: r, headgate: headgate, checks: authv3.NewAuthorizationClient(dial(t, headgate.GRPC))}
}

// behindEnvoy returns the first replica with an Envoy that fails closed, and asks each replica in turn.
// Its route names the policy default/api, unless an edit says otherwise.
func (f fleet) behindEnvoy(edits ...rig.Edit) *gateway {
	g := *f[0]
	g.t.Helper()
	starting.Lock()
	defer starting.Unlock()
	var err error
	g.backend, err = g.rig.StartBackend()
	must(g.t, err)
	options := rig.EnvoyOptions{Backend: g.backend.Addr, Edits: append([]rig.Edit{rig.FailClosed()}, edits...)}
	for _, replica := range f {
		options.Headgates = append(options.Headgates, replica.headgate.GRPC)
	}
	g.envoy, err = g.rig.StartEnvoy(g.t.Context(), options)
	must(g.t, err)
	return &g
}

func dial(t *testing.T, addr netip.AddrPort) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(addr.String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	return conn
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

var (
	newRig                   = rig.ForTest
	must, eventually, within = rig.Must, rig.Eventually, rig.Within
)
