package rig

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// For a peer of exactly 127.0.0.1, Envoy appends the machine's own address to X-Forwarded-For
// in place of the peer's.
const defaultClientIP = "127.0.0.2"

// A Request is sent as it is written: nothing cleans its path or merges its headers.
// The zero value is GET /.
type Request struct {
	Method  string
	Path    string
	Headers http.Header
	// Route picks a route made by ExtraRoute.
	Route *string
	// From is the client's address, in 127.0.0.0/8.
	From  string
	TLS   *tls.Config
	Order Order
}

// A Reply is what the client got.
type Reply struct {
	Status  int
	Headers http.Header
	Body    string
}

// Send makes one HTTP/1.1 request on a new connection, and hangs up if ctx ends first.
func (e *Envoy) Send(ctx context.Context, request Request) (Reply, error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(cmp.Or(request.From, defaultClientIP))}}
	conn, err := dialer.DialContext(ctx, "tcp", e.Addr.String())
	if err != nil {
		return Reply{}, cmp.Or(ctx.Err(), err)
	}
	if request.TLS != nil {
		conn = tls.Client(conn, request.TLS)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	reply, err := exchange(conn, request)
	if err != nil {
		return Reply{}, cmp.Or(ctx.Err(), err)
	}
	return reply, nil
}

func exchange(conn net.Conn, request Request) (Reply, error) {
	head, err := request.head()
	if err != nil {
		return Reply{}, err
	}
	if _, err := io.WriteString(conn, head); err != nil {
		return Reply{}, err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Reply{Status: response.StatusCode, Headers: response.Header, Body: string(body)}, err
}

func (r Request) head() (string, error) {
	order, err := json.Marshal(r.Order)
	if err != nil {
		return "", err
	}
	headers := http.Header{"Host": {"rig.test"}, orderHeader: {string(order)}}
	if r.Route != nil {
		headers.Set(routeHeader, routeID(*r.Route))
	}
	for name, values := range r.Headers {
		headers[http.CanonicalHeaderKey(name)] = values
	}
	var head strings.Builder
	fmt.Fprintf(&head, "%s %s HTTP/1.1\r\n", cmp.Or(r.Method, http.MethodGet), cmp.Or(r.Path, "/"))
	if err := headers.Write(&head); err != nil {
		return "", err
	}
	return head.String() + "\r\n", nil
}
