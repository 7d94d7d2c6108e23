package authz

import (
	"context"
	"errors"
	"io"
	"strings"

	datav3 "github.com/envoyproxy/go-control-plane/envoy/data/accesslog/v3"
	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/service/accesslog/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers in a StreamAccessLogsMessage.
const (
	messageHTTPLogs = 2
	logsEntry       = 1
	entryCommon     = 1
	commonMetadata  = 17
	commonLogType   = 33
)

// metadataNamespace is where Envoy keeps a check's dynamic metadata, whatever the filter is called.
const metadataNamespace = "envoy.filters.http.ext_authz"

// accessLogs handles AccessLogService.StreamAccessLogs. Envoy never ends this
// stream, even when told that the server is stopping, so the server must.
func (s *Server) accessLogs(_ any, stream grpc.ServerStream) error {
	ended := make(chan error, 1)
	go func() { ended <- s.readAccessLogs(stream) }() // returning from the handler stops it
	select {
	case err := <-ended:
		if !errors.Is(err, io.EOF) {
			return err
		}
	case <-s.stopping:
	}
	return stream.SendMsg(&accesslogv3.StreamAccessLogsResponse{})
}

func (s *Server) readAccessLogs(stream grpc.ServerStream) error {
	ctx := context.WithoutCancel(stream.Context())
	settle := func(kind datav3.AccessLogType, ticket string) { s.settle(ctx, kind, ticket) }
	for message := new(incoming); ; {
		if err := stream.RecvMsg(message); err != nil {
			return err
		}
		err := scanAccessLogs(message.scan(), settle)
		message.free()
		if err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
	}
}

func (s *Server) settle(ctx context.Context, kind datav3.AccessLogType, ticket string) {
	var err error
	switch kind {
	case datav3.AccessLogType_DownstreamEnd:
		err = s.engine.Release(ctx, ticket)
	case datav3.AccessLogType_DownstreamPeriodic:
		err = s.engine.Renew(ctx, ticket)
	}
	if err != nil {
		s.settleLog.Do(func() { s.log.Warn("cannot use a lease from Envoy's access log", "error", err) })
	}
}

// scanAccessLogs visits each ticket in a StreamAccessLogsMessage. A ticket points into message.
func scanAccessLogs(message scanner, visit func(kind datav3.AccessLogType, ticket string)) error {
	for logs := message.inner(messageHTTPLogs); logs.find(logsEntry); {
		kind, metadata := scanCommon(logs.enter().inner(entryCommon))
		for fields := metadata.lookUp(metadataFilters, metadataNamespace); fields.find(structFields); {
			key, _ := fields.entry()
			if ticket, ok := strings.CutPrefix(key, ticketKeyPrefix); ok {
				visit(kind, ticket)
			}
		}
	}
	return message.err()
}

func scanCommon(s scanner) (kind datav3.AccessLogType, metadata scanner) {
	for s.next() {
		switch s.tag {
		case commonMetadata<<3 | bytesType:
			metadata = s.enter()
		case commonLogType<<3 | varintType:
			value, _ := protowire.ConsumeVarint(s.payload)
			kind = datav3.AccessLogType(value)
		}
	}
	return kind, metadata
}
