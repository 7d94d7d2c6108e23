package httplimit_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"headgate.dev/headgate/limiters"
	"headgate.dev/headgate/limiters/httplimit"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func answering(body io.ReadCloser) roundTripFunc {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
	}
}

type trackedBody struct {
	io.Reader
	closed bool
}

func (b *trackedBody) Close() error {
	b.closed = true
	return nil
}

func upload(ctx context.Context) (*http.Request, *trackedBody) {
	body := &trackedBody{Reader: strings.NewReader("data")}
	return must(http.NewRequestWithContext(ctx, http.MethodPost, "http://backend.test/", body)), body
}

// statusOf sends a request and closes the response.
func statusOf(transport http.RoundTripper, r *http.Request) (status int, retryAfter string, err error) {
	response, err := transport.RoundTrip(r)
	if err != nil {
		return 0, "", err
	}
	return response.StatusCode, response.Header.Get("Retry-After"), response.Body.Close()
}

func TestTransportAnswersARefusalItself(t *testing.T) {
	for name, test := range map[string]struct {
		algorithm  limiters.Algorithm
		retryAfter string
	}{
		"whole seconds":     {limiters.FixedWindow{Limit: 1, Window: 2 * time.Second}, "2"},
		"a nanosecond more": {limiters.FixedWindow{Limit: 1, Window: 2*time.Second + 1}, "3"},
		"under a second":    {limiters.FixedWindow{Limit: 1, Window: 1}, "1"},
		"time unknown":      {limiters.Concurrency{Limit: 1}, ""},
		"a limit of 0":      {limiters.FixedWindow{Window: time.Second}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := must(limiters.New(test.algorithm))
				must(l.Acquire(l.Available()))
				r, body := upload(t.Context())
				status, retryAfter, err := statusOf(&httplimit.Transport{Limiter: httplimit.All(l), Base: answering(nil)}, r)
				equal(t, "the error", err, nil)
				equal(t, "the status", status, http.StatusTooManyRequests)
				equal(t, "Retry-After", retryAfter, test.retryAfter)
				equal(t, "the request's body is closed", body.closed, true)
			})
		})
	}
}

func TestTransportWaitsUntilItsTurnOrTheContextsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := oneAtATime(1)
		transport := &httplimit.Transport{Limiter: httplimit.All(l), Base: answering(http.NoBody)}
		time.AfterFunc(time.Minute, must(l.Acquire(1)).Release)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		r, body := upload(ctx)
		_, _, err := statusOf(transport, r)
		equal(t, "the error", err, context.DeadlineExceeded)
		equal(t, "the request's body is closed", body.closed, true)

		r, _ = upload(t.Context())
		status, _, _ := statusOf(transport, r)
		equal(t, "the status", status, http.StatusOK)
	})
}

func TestTransportHoldsTheLeaseUntilTheBodyEnds(t *testing.T) {
	read := func(body io.ReadCloser) { _, _ = io.ReadAll(body) }
	for name, test := range map[string]struct {
		rest io.Reader
		end  func(io.ReadCloser)
	}{
		"closed":          {strings.NewReader("more"), func(body io.ReadCloser) { _ = body.Close() }},
		"read to the end": {strings.NewReader("more"), read},
		"broken":          {iotest.ErrReader(io.ErrUnexpectedEOF), read},
	} {
		t.Run(name, func(t *testing.T) {
			l, body := oneAtATime(0), &trackedBody{Reader: io.MultiReader(strings.NewReader("start"), test.rest)}
			r, _ := upload(t.Context())
			response, err := (&httplimit.Transport{Limiter: httplimit.All(l), Base: answering(body)}).RoundTrip(r)
			equal(t, "the error", err, nil)
			must(response.Body.Read(make([]byte, 2)))
			equal(t, "Available while reading", l.Available(), 0)
			test.end(response.Body)
			equal(t, "the next request is granted", must(l.Acquire(1)).Granted(), true)
			equal(t, "Close", response.Body.Close(), nil)
			equal(t, "the body is closed", body.closed, true)
			equal(t, "Available under the next request", l.Available(), 0)
		})
	}
}

func TestTransportReleasesAtOnceWithoutABody(t *testing.T) {
	for name, base := range map[string]roundTripFunc{
		"no body":  answering(http.NoBody),
		"nil body": answering(nil),
		"error":    func(*http.Request) (*http.Response, error) { return nil, errors.New("unreachable") },
		"panic":    func(*http.Request) (*http.Response, error) { panic("broken") },
	} {
		t.Run(name, func(t *testing.T) {
			l := oneAtATime(0)
			defer func() {
				equal(t, "panicked", recover() != nil, name == "panic")
				equal(t, "Available", l.Available(), 1)
			}()
			r, _ := upload(t.Context())
			_, err := (&httplimit.Transport{Limiter: httplimit.All(l), Base: base}).RoundTrip(r) //nolint:bodyclose // closing must not be needed
			equal(t, "failed", err != nil, name == "error")
		})
	}
}

func TestTransportKeepsAnUpgradeWritable(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(conn, buffered)
	}))
	defer server.Close()
	l := oneAtATime(0)
	r := must(http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil))
	r.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	response, err := (&http.Client{Transport: &httplimit.Transport{Limiter: httplimit.All(l)}}).Do(r)
	equal(t, "the error", err, nil)

	conn := response.Body.(interface {
		io.ReadWriter
		CloseWrite() error
	})
	must(io.WriteString(conn, "hello"))
	equal(t, "CloseWrite", conn.CloseWrite(), nil)
	equal(t, "the echo", string(must(io.ReadAll(conn))), "hello")
	equal(t, "Available while it is open", l.Available(), 0)
	equal(t, "Close", response.Body.Close(), nil)
	equal(t, "Available", l.Available(), 1)
}

type pool struct {
	http.RoundTripper
	emptied bool
}

func (p *pool) CloseIdleConnections() { p.emptied = true }

func TestTransportClosesIdleConnections(t *testing.T) {
	base := &pool{}
	(&http.Client{Transport: &httplimit.Transport{Limiter: httplimit.NoLimit(), Base: base}}).CloseIdleConnections()
	equal(t, "closed", base.emptied, true)
}
