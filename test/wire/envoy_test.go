package wire

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"headgate.dev/headgate/test/rig"
)

func (s *stage) plainEnvoy(flags []string, edits ...rig.Edit) door {
	s.t.Helper()
	listen := s.freeAddr()
	flags = append([]string{"--listen", listen.String(), "--backend", s.backend.Addr.String(), "--policy", "shop/api"}, flags...)
	return s.runEnvoy([]byte(s.wire("", "envoy", flags...)), listen, edits...)
}

func TestEnvoyLimitsByTheIdentityThatEarlierFiltersEstablished(t *testing.T) {
	t.Parallel()
	s := newStage(t, policy("api", identityLimits))
	expectLimitsByIdentity(s.plainEnvoy(nil, authentication(t)))
}

func TestEnvoyFindsHeadgateByName(t *testing.T) {
	t.Parallel()
	s := newStage(t, policy("api", onePerHour))
	listen := s.freeAddr()
	bootstrap := run(t, "", headgateBinary, "wire", "envoy", "--fail-closed", "--policy", "shop/api", "--listen", listen.String(),
		"--backend", s.backend.Addr.String(), "--address", fmt.Sprint("localhost:", s.headgate.GRPC.Port()))
	s.runEnvoy([]byte(bootstrap), listen).expect(rig.Request{}, 200, 429)
}

func TestEnvoyReportsTheTrailersOfAnHTTP1Backend(t *testing.T) {
	t.Parallel()
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "X-Used")
		fmt.Fprintln(w, "An answer.")
		w.Header().Set("X-Used", "1000000")
	}))
	defer backend.Close()
	s := newStage(t, policy("api", finalCostFrom("trailers")))
	s.backend = &rig.Backend{Addr: netip.MustParseAddrPort(backend.Listener.Addr().String())}
	d := s.plainEnvoy([]string{"--response-trailer", "X-Used"})
	d.expect(rig.Request{}, 200)
	eventually(t, "the final cost is charged", func() bool { return d.status(rig.Request{}) == http.StatusTooManyRequests })
}
