package httplimit

import (
	"errors"
	"io"
	"net/http"

	"headgate.dev/headgate/limiters"
)

// Transport is an [http.RoundTripper] that sends only the requests that a limiter grants.
// It answers the others itself, with 429 and, if the time is known, Retry-After.
//
// A lease is held until the response's body is closed or read to its end; after a
// protocol upgrade, until it is closed.
type Transport struct {
	// Limiter is required.
	Limiter Limiter
	// Base sends the requests; nil means [http.DefaultTransport].
	Base http.RoundTripper
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	lease, err := admit(t.Limiter, r)
	if err == nil && lease.Granted() {
		return t.send(r, lease)
	}
	if r.Body != nil {
		_ = r.Body.Close() // the caller needs the limiter's answer, whatever this one is
	}
	if err != nil {
		return nil, err
	}
	return tooManyRequests(r, lease), nil
}

// CloseIdleConnections lets [http.Client.CloseIdleConnections] reach Base.
func (t *Transport) CloseIdleConnections() {
	if base, ok := t.base().(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

func (t *Transport) base() http.RoundTripper {
	if t.Base == nil {
		return http.DefaultTransport
	}
	return t.Base
}

func (t *Transport) send(r *http.Request, lease limiters.Lease) (*http.Response, error) {
	handedOver := false
	defer func() {
		if !handedOver {
			lease.Release()
		}
	}()
	response, err := t.base().RoundTrip(r)
	if err == nil && response != nil && response.Body != nil && response.Body != http.NoBody {
		response.Body, handedOver = holding(lease, response), true
	}
	return response, err
}

func tooManyRequests(r *http.Request, refusal limiters.Lease) *http.Response {
	header := http.Header{}
	setRetryAfter(header, refusal)
	return &http.Response{
		Status:     "429 Too Many Requests",
		StatusCode: http.StatusTooManyRequests,
		Proto:      "HTTP/1.1",
		ProtoMajor: 1,
		ProtoMinor: 1,
		Header:     header,
		Body:       http.NoBody,
		Request:    r,
	}
}

// holding returns a body for the response that releases the lease when it ends.
func holding(lease limiters.Lease, response *http.Response) io.ReadCloser {
	if conn, ok := response.Body.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		return &leasedConn{conn, lease}
	}
	return &leasedBody{response.Body, lease}
}

type leasedBody struct {
	body  io.ReadCloser
	lease limiters.Lease
}

func (b *leasedBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if err != nil {
		b.lease.Release()
	}
	return n, err
}

func (b *leasedBody) Close() error {
	defer b.lease.Release()
	return b.body.Close()
}

// leasedConn is an upgraded connection. It may still be written to after its reading side has ended.
type leasedConn struct {
	io.ReadWriteCloser
	lease limiters.Lease
}

func (c *leasedConn) Close() error {
	defer c.lease.Release()
	return c.ReadWriteCloser.Close()
}

// CloseWrite lets a reverse proxy pass on a half-close.
func (c *leasedConn) CloseWrite() error {
	if conn, ok := c.ReadWriteCloser.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
