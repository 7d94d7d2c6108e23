package authz

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	datav3 "github.com/envoyproxy/go-control-plane/envoy/data/accesslog/v3"
	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/service/accesslog/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"headgate.dev/headgate/internal/policy"
)

// Field numbers in a StreamAccessLogsMessage.
const (
	messageHTTPLogs     = 2
	logsEntry           = 1
	entryCommon         = 1
	entryResponse       = 4
	commonFirstUpstream = 7
	commonMetadata      = 17
	commonDuration      = 23
	commonLogType       = 33

	responseCode     = 1
	responseHeaders  = 4
	responseTrailers = 5

	durationSeconds = 1
	durationNanos   = 2
)

// metadataNamespace is where Envoy keeps a check's dynamic metadata, whatever the filter is called.
const metadataNamespace = "envoy.filters.http.ext_authz"

// accessLogs handles AccessLogService.StreamAccessLogs. Envoy never ends this
// stream, even when told that the server is stopping, so the server must.
func (s *Server) accessLogs(_ any, stream grpc.ServerStream) error {
	defer s.inFlight.logStreams.Add(-1)
	if s.inFlight.logStreams.Add(1) > maxLogStreams {
		s.overloadLog.Do(func() { s.log.Error("refusing an access-log stream, as too many are open", "limit", maxLogStreams) })
		return status.Error(codes.ResourceExhausted, "too many access-log streams are open")
	}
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
	settle := func(entry *logEntry, key string) { s.settle(ctx, entry, key) }
	for message := new(incoming); ; {
		if err := stream.RecvMsg(message); err != nil {
			return err
		}
		// Ending the stream for one bad entry would lose those that are on their way behind it.
		s.noteUnusable(scanAccessLogs(message.scan(), settle))
		message.free()
	}
}

// settle acts on one key of an entry's metadata.
func (s *Server) settle(ctx context.Context, entry *logEntry, key string) {
	ticket, isTicket := strings.CutPrefix(key, ticketKeyPrefix)
	bill, isBill := strings.CutPrefix(key, billKeyPrefix)
	var err error
	switch ended := entry.kind == datav3.AccessLogType_DownstreamEnd; {
	case isTicket && ended:
		err = s.engine.Release(ctx, ticket, entry.upstreamTime())
	case isTicket && entry.kind == datav3.AccessLogType_DownstreamPeriodic:
		err = s.engine.Renew(ctx, ticket)
	case isBill && ended:
		err = s.engine.Settle(ctx, bill, entry.decodeResponse())
	}
	s.noteUnusable(err)
}

func (s *Server) noteUnusable(err error) {
	if err != nil {
		s.settleLog.Do(func() { s.log.Warn("cannot use an entry of Envoy's access log", "error", err) })
	}
}

// logEntry is an HTTPAccessLogEntry. It points into its message.
type logEntry struct {
	kind            datav3.AccessLogType
	whole, metadata scanner
	// These count from the request's start. The first is 0 if it never went upstream.
	firstUpstream, duration time.Duration
}

// upstreamTime is how long the request has held its leases, which it did not while it was in a queue.
func (e *logEntry) upstreamTime() time.Duration {
	if e.firstUpstream <= 0 {
		return 0
	}
	return max(e.duration, e.firstUpstream) - e.firstUpstream
}

// scanAccessLogs visits each key that a check has left in the entries of a StreamAccessLogsMessage.
func scanAccessLogs(message scanner, visit func(entry *logEntry, key string)) error {
	for logs := message.inner(messageHTTPLogs); logs.find(logsEntry); {
		entry := scanEntry(logs.enter())
		for fields := entry.metadata.lookUp(metadataFilters, metadataNamespace); fields.find(structFields); {
			key, _ := fields.entry()
			visit(&entry, key)
		}
	}
	return message.err()
}

func scanEntry(s scanner) (entry logEntry) {
	var metadata, firstUpstream, duration []byte
	for common := s.inner(entryCommon); common.next(); {
		switch common.tag {
		case commonMetadata<<3 | bytesType:
			metadata = common.merged(metadata)
		case commonFirstUpstream<<3 | bytesType:
			firstUpstream = common.merged(firstUpstream)
		case commonDuration<<3 | bytesType:
			duration = common.merged(duration)
		case commonLogType<<3 | varintType:
			entry.kind = datav3.AccessLogType(common.varint())
		}
	}
	entry.whole, entry.metadata = s, s.over(metadata)
	entry.firstUpstream, entry.duration = scanDuration(s.over(firstUpstream)), scanDuration(s.over(duration))
	return entry
}

func scanDuration(s scanner) time.Duration {
	var d durationpb.Duration
	for s.next() {
		switch s.tag {
		case durationSeconds<<3 | varintType:
			d.Seconds = int64(s.varint())
		case durationNanos<<3 | varintType:
			d.Nanos = int32(s.varint())
		}
	}
	return d.AsDuration()
}

func (e *logEntry) decodeResponse() *policy.Response {
	metadata := e.metadata.rest
	response := &policy.Response{Metadata: func() (map[string]any, error) { return decodeMetadata(metadata) }}
	s := e.whole.inner(entryResponse)
	response.Code = int(uint32(s.inner(responseCode).number(wrappedValue)))
	for s.next() {
		switch s.field() {
		case responseHeaders:
			response.Headers = append(response.Headers, s.header())
		case responseTrailers:
			response.Trailers = append(response.Trailers, s.header())
		}
	}
	return response
}
