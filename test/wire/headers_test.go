package wire

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"headgate.dev/headgate/test/rig"
)

// byKeyAndCookie has a name with a percent sign, which Envoy would read as a format.
const byKeyAndCookie = `limits: [{name: l, by: [{header: "X-100%-Key"}, {cookie: id}], ifMissing: Deny, fixedWindow: {limit: 1, window: 1h}}]`

func expectLimitsByKeyAndCookie(d door) {
	d.t.Helper()
	d.expect(withHeaders("X-100%-Key", "a", "Cookie", "id=1"), 200, 429)
	d.expect(withHeaders("X-100%-Key", "b", "Cookie", "id=1"), 200, 429)
	d.expect(withHeaders("X-100%-Key", "a", "Cookie", "id=2"), 200, 429)
	d.expect(withHeaders("Cookie", "id=3"), 400)
}

func TestAnEditThatReadsAnUnsentHeaderIsNoticed(t *testing.T) {
	onEveryPlatform(t, byKeyAndCookie, func(t *testing.T, s *stage, start func(...string) door) {
		// Failing open, and with a dead replica, so that a retry must carry the list too.
		d := start("--send-headers-of", s.policies, "--fail-closed=false", "--address", s.freeAddr().String())
		expectLimitsByKeyAndCookie(d)

		edited := policy("api", target("kind: Gateway, name: public")+"exempt: [{missingHeaders: [x-plan]}], "+byKeyAndCookie)
		must(t, os.WriteFile(s.policies, []byte(edited), 0o600))
		request := withHeaders("X-Plan", "free", "Headgate-Headers", "cookie,x-100%-key,x-plan")
		eventually(t, "the edit is in force", func() bool { return d.status(request) != http.StatusBadRequest })
		d.expect(request, 500, 500, 500)
		eventually(t, "the log names the header", func() bool { return strings.Contains(s.headgate.Log(), "x-plan") })
		if series, err := s.headgate.Scrape(); series["headgate_unsent_headers_total"] != 4 {
			t.Errorf("the four refusals were not counted (error: %v)", err)
		}
	})
}

func TestEnvoySendsOnlyTheListedHeadersInEitherMode(t *testing.T) {
	t.Parallel()
	for name, raw := range map[string]bool{"map": false, "raw": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, policy("api", byKeyAndCookie))
			expectLimitsByKeyAndCookie(s.plainEnvoy([]string{"--send-headers-of", s.policies}, rig.RawHeaders(raw)))

			tooFew, request := []string{"--send-header", "cookie"}, withHeaders("X-100%-Key", "c", "Cookie", "id=1")
			s.plainEnvoy(tooFew, rig.RawHeaders(raw)).expect(request, 500)
			// Only the list tells this from a request without the key.
			s.plainEnvoy(tooFew, rig.RawHeaders(raw), rig.Remove(rig.ExtAuthzPath+"/grpc_service/initial_metadata")).expect(request, 400)
		})
	}
}

func TestWithFewHeadersTheRestOfARequestIsStillKnown(t *testing.T) {
	t.Parallel()
	s := newStage(t, policy("api", `trustedProxies: [127.0.0.2], limits: [{name: none, fixedWindow: {limit: 0, window: 1h},
  when: {methods: [POST], hosts: [rig.test], paths: [/a], clientIPs: [192.0.2.7], cel: 'request.headers[":scheme"] == "http"'}}]`))
	d := s.plainEnvoy([]string{"--send-headers-of", s.policies})
	request := withHeaders("X-Forwarded-For", "192.0.2.7", "Content-Type", "application/grpc")
	request.Method, request.Path = http.MethodPost, "/a"
	reply, err := d.envoy.Send(t.Context(), request)
	if got := reply.Headers.Get("Grpc-Status"); got != "8" || err != nil {
		t.Errorf("got the gRPC status %q and the error %v, want RESOURCE_EXHAUSTED", got, err)
	}
}
