package main

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

const overloadConnections = 16

// overloadCalls is what each connection keeps in flight. The larger two are the most headers that Envoy accepts, by default and at all.
var overloadCalls = []struct{ calls, bytes int }{{1024, 1 << 10}, {128, 60 << 10}, {4, 8 << 20}}

// overloadCounts is what became of the checks that went straight to the gRPC port.
type overloadCounts struct {
	mu       sync.Mutex
	answered int
	admitted int // of the one client of the window stream
	// failed got no verdict, and would pass unlimited where Envoy fails open.
	failed      int
	lastFailure string
}

// send makes checks as fast as they are answered, until the phase ends. Half are from one client, and half from new ones.
func (c *overloadCounts) send(ctx context.Context, replica netip.AddrPort, end time.Time) {
	var callers sync.WaitGroup
	for range overloadConnections {
		conn, err := grpc.NewClient(replica.String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
		if err != nil {
			c.note("", nil, err)
			break
		}
		defer conn.Close()
		client := authv3.NewAuthorizationClient(conn)
		for _, kind := range overloadCalls {
			padding := strings.Repeat("x", kind.bytes)
			for range kind.calls {
				callers.Go(func() {
					for time.Now().Before(end) && ctx.Err() == nil {
						c.check(ctx, client, padding)
					}
				})
			}
		}
	}
	callers.Wait()
}

func (c *overloadCounts) check(ctx context.Context, client authv3.AuthorizationClient, padding string) {
	name, key := windowStream, "direct"
	if n := rand.Uint64(); n%2 == 0 {
		name, key = newKeysStream, strconv.FormatUint(n, 10)
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	response, err := client.Check(ctx, &authv3.CheckRequest{Attributes: &authv3.AttributeContext{
		ContextExtensions: map[string]string{"policy": routePolicies},
		Request: &authv3.AttributeContext_Request{Http: &authv3.AttributeContext_HttpRequest{
			Method: http.MethodGet, Path: "/" + name, Headers: map[string]string{keyHeader: key, "x-padding": padding},
		}},
	}})
	c.note(name, response, err)
}

func (c *overloadCounts) note(stream string, response *authv3.CheckResponse, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.failed, c.lastFailure = c.failed+1, err.Error()
		return
	}
	c.answered++
	if stream == windowStream && response.GetStatus().GetCode() == 0 {
		c.admitted++
	}
}
