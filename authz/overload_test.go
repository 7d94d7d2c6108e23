package authz

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"headgate.dev/headgate/internal/policy"
)

// recorded keeps the reply.
type recorded struct {
	*stream
	reply authv3.CheckResponse
}

func (r *recorded) SendMsg(m any) error { return proto.Unmarshal(m.(*outgoing).bytes, &r.reply) }

// stalled is a call whose reply is not taken until its context ends.
type stalled struct {
	stream
	sent chan struct{}
}

func (s *stalled) SendMsg(any) error {
	close(s.sent)
	<-s.ctx.Done()
	return nil
}

func requestOfAbout(size int) string {
	return strings.Replace(browserRequest, "Mozilla/5.0", strings.Repeat("x", size), 1)
}

func TestChecksPastTheBoundsGet503UntilOthersEnd(t *testing.T) {
	const large = 1 << 20
	for name, c := range map[string]struct {
		size, fitting int
		smallOneGets  policy.Verdict
	}{
		"too many":  {0, maxChecks, policy.Overloaded},
		"too large": {large, maxMessageSize/large - 1, policy.Allowed},
	} {
		t.Run(name, func(t *testing.T) {
			s, like := newTestServer(t, withoutCEL["one limit"]), newStream(t, requestOfAbout(c.size))
			expect := func(t *testing.T, request *stream, want policy.Verdict) {
				t.Helper()
				call, before := &recorded{stream: request}, s.engine.Checks(want)
				if err := s.check(nil, call); err != nil || s.engine.Checks(want) != before+1 {
					t.Fatalf("the check was not counted as %s (%v)", policy.Verdicts[want], err)
				}
				refused := call.reply.GetStatus().GetCode() != 0 && call.reply.GetDeniedResponse().GetStatus().GetCode() == http.StatusServiceUnavailable
				if refused != (want == policy.Overloaded) {
					t.Fatalf("the reply is %v", &call.reply)
				}
			}
			ctx, end := context.WithCancel(like.ctx)
			var calls sync.WaitGroup
			for range c.fitting {
				call := &stalled{*like, make(chan struct{})}
				call.ctx = ctx
				calls.Go(func() { _ = s.check(nil, call) })
				<-call.sent
			}
			expect(t, like, policy.Overloaded)
			expect(t, newStream(t, browserRequest), c.smallOneGets)
			expect(t, newStream(t, requestOfAbout(60<<10)), c.smallOneGets)
			end()
			calls.Wait()
			expect(t, like, policy.Allowed)
		})
	}
}

func TestLogStreamsAreBounded(t *testing.T) {
	s := newTestServer(t, withoutCEL["one limit"])
	s.inFlight.logStreams.Store(maxLogStreams)
	if err := s.accessLogs(nil, newStream(t, "{}")); status.Code(err) != codes.ResourceExhausted || s.inFlight.logStreams.Load() != maxLogStreams {
		t.Errorf("one more stream got %v, and %d are counted", err, s.inFlight.logStreams.Load())
	}
}

func TestACheckPastTheLargestSizeGets503(t *testing.T) {
	s, call := newTestServer(t, withoutCEL["one limit"]), &recorded{stream: newStream(t, requestOfAbout(maxMessageSize))}
	if err := s.check(nil, call); err != nil || call.reply.GetDeniedResponse().GetStatus().GetCode() != http.StatusServiceUnavailable {
		t.Errorf("the reply is %v (%v)", &call.reply, err)
	}
}

func TestThePageOfLimitsHasTheServersFigures(t *testing.T) {
	page, err := os.ReadFile("../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range []string{
		fmt.Sprint("besides those in queues | ", maxChecks),
		fmt.Sprint("batch of log entries | ", maxMessageSize>>20),
		fmt.Sprint("over ", largeCheck>>10, " KiB | ", maxLargeBytes>>20),
		fmt.Sprint("Access-log streams | ", maxLogStreams),
		fmt.Sprint("filter metadata | ", maxMetadataDepth),
	} {
		if !strings.Contains(strings.ReplaceAll(string(page), ",", ""), row) {
			t.Errorf("the page lacks %q", row)
		}
	}
}
