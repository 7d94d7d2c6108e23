package identity

import (
	"bytes"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"headgate.dev/headgate/internal/identity/identitytest"
)

func TestRedirects(t *testing.T) {
	jwks := identitytest.JWKS(t, identitytest.NewKey(t, "k"))
	for location, want := range map[string]error{
		"/moved":                        nil,
		"https://ID.example/moved":      nil,
		"http://id.example/moved":       errRedirect,
		"https://other.example/moved":   errRedirect,
		"https://sub.id.example/moved":  errRedirect,
		"https://id.example:8443/moved": errRedirect,
		"/keys":                         errRedirect,
		"https://id.example/%secret":    errExchange,
	} {
		followed := false
		client := keyClient(&http.Client{Transport: roundTripFunc(func(request *http.Request) (*http.Response, error) {
			if followed = request.URL.Path == "/moved"; followed {
				return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(jwks))}, nil
			}
			return &http.Response{StatusCode: http.StatusFound, Header: http.Header{"Location": {location}}, Body: http.NoBody}, nil
		})})
		if _, err := fetchKeys(t.Context(), client, keysURI); !errors.Is(err, want) || followed != (want == nil) {
			t.Errorf("to %s: followed = %v with error %v, want %v", location, followed, err, want)
		}
	}
}

func TestFetchOverTLS(t *testing.T) {
	jwks := identitytest.JWKS(t, identitytest.NewKey(t, "k"))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, jwks)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	if keys, err := fetchKeys(t.Context(), keyClient(server.Client()), server.URL); len(keys) != 1 {
		t.Errorf("with its certificate trusted: %d keys, error %v", len(keys), err)
	}
	if _, err := fetchKeys(t.Context(), keyClient(nil), server.URL); !errors.Is(err, errUntrusted) {
		t.Errorf("with the default client: got %v, want %v", err, errUntrusted)
	}
}

func TestErrorsAndLogsKeepSecrets(t *testing.T) {
	const uri = "https://secret:secret@id.example/keys?token=secret"
	for _, c := range []struct {
		uri   string
		cause error
		want  string
	}{
		{uri, errors.New(`malformed HTTP response "secret"`), errExchange.Error()},
		{uri, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, "cannot reach the issuer: connection refused"},
		{uri, &net.OpError{Op: "dial", Err: &net.DNSError{Name: "id.example"}}, "cannot resolve id.example"},
		{uri + "\n", nil, errBadURI.Error()},
		{"id.example/keys?token=secret", nil, errBadURI.Error()},
	} {
		var logged bytes.Buffer
		failing := roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, c.cause })
		r := NewRegistry(&http.Client{Transport: failing}, slog.New(slog.NewTextHandler(&logged, nil)))
		v := r.Use([]Config{{Issuer: issuer, JWKSURI: c.uri}})[0]
		r.Ready(t.Context())
		r.Close()
		if err := v.Err(); err == nil || err.Error() != c.want {
			t.Errorf("Err = %v, want %s", err, c.want)
		}
		if text := logged.String(); !strings.Contains(text, c.want) || strings.Contains(text, "secret") {
			t.Errorf("logged %q, want the cause and no secret", text)
		}
	}
}
