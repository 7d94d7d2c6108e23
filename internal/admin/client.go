package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"time"
)

const (
	maxReplyBytes = 16 << 20
	idleTimeout   = time.Minute
)

// ErrUnreachable is wrapped by the error of a replica that gave no answer.
var ErrUnreachable = errors.New("cannot be reached")

// Replica is one server's admin port.
type Replica struct {
	name   string
	client *http.Client
	// typed says that somebody gave its port, which may be the wrong one.
	typed bool
}

// NewReplica returns a replica that is reached by dial. Each call to it may take timeout.
func NewReplica(name string, timeout time.Duration, dial func(context.Context) (net.Conn, error)) *Replica {
	return &Replica{name: name, client: &http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			IdleConnTimeout: idleTimeout,
			DialContext:     func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		},
	}}
}

// ReplicaAt returns the replica at host:port.
func ReplicaAt(address string, timeout time.Duration) *Replica {
	r := NewReplica(address, timeout, func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	})
	r.typed = true
	return r
}

// answer is a reply, and who gave it.
type answer[T any] struct {
	reply[T]
	replica string
}

func call[T any](ctx context.Context, r *Replica, path string, in any) (answer[T], error) {
	a := answer[T]{replica: r.name}
	response, err := r.post(ctx, path, in)
	if err != nil {
		return a, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	switch {
	case err != nil:
		return a, fmt.Errorf("%w: %w", ErrUnreachable, err)
	case json.Unmarshal(body, &a.reply) != nil || a.Error == "" && response.StatusCode != http.StatusOK:
		return a, fmt.Errorf("answered %s, which is not how Headgate's admin port answers", response.Status)
	case a.Error != "":
		return a, errors.New("refused: " + a.Error)
	}
	return a, nil
}

func (r *Replica) post(ctx context.Context, path string, in any) (*http.Response, error) {
	body, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	connected := false
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { connected = !c.Reused }})
	// The dialer picks the server. The name is one that its guard accepts.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := r.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		// A gRPC server's answer shows as nonsense or as a closed connection, whichever comes first.
		if r.typed && connected && !failure.Timeout() && ctx.Err() == nil {
			return nil, fmt.Errorf("gave no HTTP answer, so it is probably not the admin port; give that of --admin-listen, and not the gRPC port (%w)", failure.Err)
		}
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, failure.Err)
	}
	return response, err
}
