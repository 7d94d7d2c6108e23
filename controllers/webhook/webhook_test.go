package webhook

import (
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/fake"

	"headgate.dev/headgate/internal/policy"
)

func newServer(address string) *Server {
	return New(Options{Listen: address}, fake.NewClientset(), policy.Scope{}, slog.New(slog.DiscardHandler))
}

func TestMissingObjectsHoldReadinessBackOnlyForAWhile(t *testing.T) {
	s := newServer("127.0.0.1:0")
	s.patience = 200 * time.Millisecond
	started, ended := time.Now(), make(chan error)
	go func() { ended <- s.Run(t.Context()) }()
	t.Cleanup(func() { must(t, <-ended) })
	must(t, wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, wait.ConditionFunc(func() (bool, error) { return s.Ready(), nil }).WithContext()))
	if waited := time.Since(started); waited < s.patience {
		t.Errorf("it was ready after %s, with no certificate", waited)
	}
}

func TestAPortInUseIsFatal(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	if err := newServer(taken.Addr().String()).Run(t.Context()); err == nil || !strings.Contains(err.Error(), "webhook port") {
		t.Errorf("got %v", err)
	}
}
