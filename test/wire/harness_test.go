package wire

import (
	"context"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"headgate.dev/headgate/test/rig"
)

// patience bounds a wait for something that must happen. Only a failing test uses it up.
const patience = 30 * time.Second

// A stage is Headgate and a backend, waiting for a gateway to join them.
type stage struct {
	t        *testing.T
	rig      *rig.Rig
	headgate *rig.Headgate
	backend  *rig.Backend
	// policies is the file that Headgate serves.
	policies string
}

func newStage(t *testing.T, policies ...string) *stage {
	t.Helper()
	r := rig.ForTest(t)
	path, err := r.WriteFile("policies.yaml", []byte(strings.Join(policies, "")))
	must(t, err)
	headgate, err := r.StartHeadgate(t.Context(), exec.Command(headgateBinary, "serve", "--policies", path))
	must(t, err)
	backend, err := r.StartBackend()
	must(t, err)
	return &stage{t: t, rig: r, headgate: headgate, backend: backend, policies: path}
}

// policy returns a policy in the namespace shop, given the fields of its spec in YAML's flow style.
func policy(name, spec string) string {
	return "---\napiVersion: headgate.dev/v1alpha1\nkind: RateLimitPolicy\n" +
		"metadata: {name: " + name + ", namespace: shop}\nspec: {" + spec + "}\n"
}

// wire runs `headgate wire` for this stage's server. It fails closed, so that a failed check cannot
// look like a pass, unless a later flag says otherwise.
func (s *stage) wire(stdin, platform string, args ...string) string {
	s.t.Helper()
	common := []string{"wire", platform, "--fail-closed", "--address", s.headgate.GRPC.String()}
	return run(s.t, stdin, headgateBinary, append(common, args...)...)
}

func (s *stage) freeAddr() netip.AddrPort {
	s.t.Helper()
	addr, err := rig.FreeAddr()
	must(s.t, err)
	return addr
}

func (s *stage) runEnvoy(bootstrap []byte, listen netip.AddrPort, edits ...rig.Edit) door {
	s.t.Helper()
	var err error
	for _, edit := range edits {
		bootstrap, err = edit.Apply(bootstrap)
		must(s.t, err)
	}
	envoy, err := s.rig.RunEnvoy(s.t.Context(), bootstrap, listen)
	must(s.t, err)
	return door{s.t, envoy}
}

func (s *stage) awaitWaiter() {
	s.t.Helper()
	eventually(s.t, "a request is in a queue", func() bool {
		series, err := s.headgate.Scrape()
		return err == nil && series["headgate_waiters"] == 1
	})
}

// occupy returns once a request has reached the backend, where it stays until it hangs up.
func (s *stage) occupy(d door, request rig.Request) (hangUp func()) {
	s.t.Helper()
	ctx, hangUp := context.WithCancel(s.t.Context())
	request.Order.Hold = time.Hour
	go d.envoy.Send(ctx, request) //nolint:errcheck // it ends by hanging up
	eventually(s.t, "the backend has the request", func() bool { return s.backend.InFlight() == 1 })
	return hangUp
}

// A door is one port of a running Envoy.
type door struct {
	t     *testing.T
	envoy *rig.Envoy
}

// status makes a request. It may be called from any goroutine, and returns 0 if there is no reply.
func (d door) status(request rig.Request) int {
	ctx, cancel := context.WithTimeout(d.t.Context(), patience)
	defer cancel()
	reply, err := d.envoy.Send(ctx, request)
	if err != nil {
		d.t.Log(err)
	}
	return reply.Status
}

// expect makes a request once for each status.
func (d door) expect(request rig.Request, statuses ...int) {
	d.t.Helper()
	for i, want := range statuses {
		if got := d.status(request); got != want {
			d.t.Fatalf("request %d of %d: got status %d, want %d", i+1, len(statuses), got, want)
		}
	}
}

func withHeaders(namesAndValues ...string) rig.Request {
	headers := http.Header{}
	for i := 0; i < len(namesAndValues); i += 2 {
		headers.Set(namesAndValues[i], namesAndValues[i+1])
	}
	return rig.Request{Headers: headers}
}

// run returns what a program prints, and fails the test if the program fails.
func run(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &stderr)
	}
	return string(output)
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	must(t, err)
	return string(content)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

var must, eventually = rig.Must, rig.Eventually
