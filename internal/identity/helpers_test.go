package identity

import (
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"headgate.dev/headgate/internal/identity/identitytest"
)

const (
	issuer  = "https://id.example"
	keysURI = issuer + "/keys"
)

var caller = netip.MustParseAddr("192.0.2.1")

type object = map[string]any

func newRegistry(t testing.TB, transport http.RoundTripper) *Registry {
	r := NewRegistry(&http.Client{Transport: transport}, slog.New(slog.DiscardHandler))
	t.Cleanup(r.Close)
	return r
}

func inlineVerifier(t testing.TB, keys ...identitytest.Key) (*Registry, *Verifier) {
	r := newRegistry(t, &fakeIssuer{})
	return r, r.Use([]Config{{Issuer: issuer, JWKS: identitytest.JWKS(t, keys...)}})[0]
}

func remoteVerifier(t *testing.T, keys ...identitytest.Key) (*Registry, *Verifier, *fakeIssuer) {
	server := &fakeIssuer{}
	server.publish(t, keys...)
	r := newRegistry(t, server)
	v := r.Use([]Config{{Issuer: issuer, JWKSURI: keysURI}})[0]
	r.Ready(t.Context())
	return r, v, server
}

func wantAccepted(t testing.TB, v *Verifier, token string, want bool, what string) {
	t.Helper()
	if got := v.Verify(token, caller) != nil; got != want {
		t.Errorf("%s: accepted = %v, want %v", what, got, want)
	}
}

// pass lets fake time go by, and all that is due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// fakeIssuer answers every request in the same way. Until it is told how, it hangs.
type fakeIssuer struct {
	mu       sync.Mutex
	status   int
	body     string
	requests int
}

func (f *fakeIssuer) publish(t testing.TB, keys ...identitytest.Key) {
	f.answer(http.StatusOK, identitytest.JWKS(t, keys...))
}

func (f *fakeIssuer) answer(status int, body string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.status, f.body = status, body
}

func (f *fakeIssuer) fetches() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requests
}

func (f *fakeIssuer) RoundTrip(request *http.Request) (*http.Response, error) {
	f.mu.Lock()
	f.requests++
	status, body := f.status, f.body
	f.mu.Unlock()
	if status == 0 {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// Verify is Check, for the tests that look only at the claims.
func (v *Verifier) Verify(token string, from netip.Addr) *Claims {
	claims, _ := v.Check(token, from)
	return claims
}
