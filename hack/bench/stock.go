package main

import (
	"context"
	"net"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"

	"headgate.dev/headgate/hack/bench/load"
	"headgate.dev/headgate/test/rig"
)

// stockCommand, as the first argument, turns this program into the stock server.
const stockCommand = "serve-stock"

// stockContender shows what gRPC alone costs.
func stockContender(cpu cores) contender {
	return contender{
		name: "stock grpc-go", role: yardstick,
		takes: func(work row) bool { return work.name == one.name },
		enter: func(ctx context.Context, r *rig.Rig, work row) (runner, error) {
			running, err := startSelf(ctx, r, cpu, stockCommand)
			if err != nil {
				return nil, err
			}
			return fill(ctx, running, work, load.ExtAuthz(load.Check{Policy: policyName(0)}, nil))
		},
	}
}

// serveStock is ext_authz with generated types, default options and no work to do.
func serveStock(addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	authv3.RegisterAuthorizationServer(server, allowAll{})
	return server.Serve(listener)
}

type allowAll struct{}

func (allowAll) Check(context.Context, *authv3.CheckRequest) (*authv3.CheckResponse, error) {
	return &authv3.CheckResponse{Status: &status.Status{}}, nil
}
