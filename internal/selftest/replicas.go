package selftest

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// replicas are the Pods behind a headless Service.
type replicas struct {
	service string
	tls     *tls.Config
	policy  string
}

// expectOneLimit spends a new key's limit on the replicas in turn. Each must then refuse.
func (r replicas) expectOneLimit(ctx context.Context) error {
	host, port, err := net.SplitHostPort(r.service)
	if err != nil {
		return err
	}
	addresses, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil {
		return err
	}
	key := rand.Text()
	for i := range limit + len(addresses) {
		address := net.JoinHostPort(addresses[i%len(addresses)], port)
		response, err := r.check(ctx, address, key)
		if err == nil {
			err = expectVerdict(response, i < limit)
		}
		if err != nil {
			return fmt.Errorf("check %d against a limit of %d, at %s: %w", i+1, limit, address, err)
		}
	}
	return nil
}

func (r replicas) check(ctx context.Context, address, key string) (*authv3.CheckResponse, error) {
	transport := insecure.NewCredentials()
	if r.tls != nil {
		transport = credentials.NewTLS(r.tls)
	}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(transport), grpc.WithNoProxy())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return authv3.NewAuthorizationClient(conn).Check(ctx, &authv3.CheckRequest{Attributes: &authv3.AttributeContext{
		ContextExtensions: map[string]string{"policy": r.policy},
		Request: &authv3.AttributeContext_Request{Http: &authv3.AttributeContext_HttpRequest{
			Method: http.MethodGet, Host: "headgate.test", Path: "/", Headers: map[string]string{keyHeader: key},
		}},
	}})
}

func expectVerdict(response *authv3.CheckResponse, pass bool) error {
	passed, denial := response.GetStatus().GetCode() == 0, response.GetDeniedResponse()
	switch {
	case pass && passed:
		return nil
	case pass:
		return fmt.Errorf("want a pass, got %s", denial)
	case denial.GetStatus().GetCode() != http.StatusTooManyRequests || !slices.ContainsFunc(denial.GetHeaders(), isRetryAfter):
		return fmt.Errorf("want 429 with Retry-After, got %s", response)
	}
	return nil
}

func isRetryAfter(option *corev3.HeaderValueOption) bool {
	return strings.EqualFold(option.GetHeader().GetKey(), "Retry-After")
}
