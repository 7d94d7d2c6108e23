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
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// overloads is what is kept in flight. Together it is more than a replica may hold.
var overloads = []struct {
	connections, callsEach int
	headerBytes            int // of one client of the window stream; with none, each check is a new client
}{
	{16, 1024, 0},
	{8, 1024, 60 << 10}, // the most that Envoy accepts by default
	{8, 16, 8 << 20},    // and the most that it can be set to
}

// overloadCounts is what became of the checks that went straight to the gRPC port.
type overloadCounts struct {
	mu       sync.Mutex
	answered int
	admitted int // of the window stream
	// failed got no verdict, and would pass unlimited where Envoy fails open.
	failed      int
	lastFailure string
}

// send makes checks as fast as they are answered, until the phase ends.
func (c *overloadCounts) send(ctx context.Context, replica netip.AddrPort, end time.Time) {
	var callers sync.WaitGroup
	for _, load := range overloads {
		large := encodeCheck(windowStream, "direct", load.headerBytes)
		for range load.connections {
			conn, err := grpc.NewClient(replica.String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
			if err != nil {
				c.note(false, err)
				break
			}
			defer conn.Close()
			for range load.callsEach {
				callers.Go(func() {
					for time.Now().Before(end) && ctx.Err() == nil {
						if load.headerBytes > 0 {
							c.note(check(ctx, conn, large))
						} else {
							_, err := check(ctx, conn, encodeCheck(newKeysStream, strconv.Itoa(rand.Int()), 0))
							c.note(false, err)
						}
					}
				})
			}
		}
	}
	callers.Wait()
}

func (c *overloadCounts) note(admitted bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.failed, c.lastFailure = c.failed+1, err.Error()
		return
	}
	if c.answered++; admitted {
		c.admitted++
	}
}

func check(ctx context.Context, conn *grpc.ClientConn, request mem.SliceBuffer) (admitted bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var response authv3.CheckResponse
	err = conn.Invoke(ctx, authv3.Authorization_Check_FullMethodName, request, &response, grpc.ForceCodecV2(preEncoded{encoding.GetCodecV2(grpcproto.Name)}))
	return response.GetStatus().GetCode() == 0, err
}

func encodeCheck(stream, key string, padding int) mem.SliceBuffer {
	encoded, _ := proto.Marshal(&authv3.CheckRequest{Attributes: &authv3.AttributeContext{ // it fails only for text that is not UTF-8
		ContextExtensions: map[string]string{"policy": routePolicies},
		Request: &authv3.AttributeContext_Request{Http: &authv3.AttributeContext_HttpRequest{
			Method: http.MethodGet, Path: "/" + stream, Headers: map[string]string{keyHeader: key, "x-padding": strings.Repeat("x", padding)},
		}},
	}})
	return encoded
}

// preEncoded sends bytes as they are. With a copy for each call, this program would be the one that is overloaded.
type preEncoded struct{ encoding.CodecV2 }

func (preEncoded) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{v.(mem.SliceBuffer)}, nil
}
