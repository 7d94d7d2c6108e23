package authz

import (
	"context"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"

	"headgate.dev/headgate/internal/policy"
)

// call is what one Check needs. It is used again, so a check allocates nothing.
type call struct {
	message  incoming
	check    policy.Check
	metadata []byte
	// decodeMetadata is made once, as making a closure allocates.
	decodeMetadata func() (map[string]any, error)
}

var calls = sync.Pool{New: func() any {
	c := &call{}
	c.decodeMetadata = func() (map[string]any, error) { return decodeMetadata(c.metadata) }
	return c
}}

func (c *call) recycle() {
	c.check.Reset()
	c.metadata = nil
	c.message.free()
	calls.Put(c)
}

// check handles Authorization.Check. As a stream's handler, unlike a unary one, it learns whether the reply was sent.
func (s *Server) check(_ any, stream grpc.ServerStream) error {
	c := calls.Get().(*call)
	defer c.recycle()
	defer s.inFlight.checks.Add(-1)
	if s.inFlight.checks.Add(1) > maxChecks+int64(s.engine.Waiters()) {
		return s.shed(stream, &c.check)
	}
	body := bodyOf(stream)
	if body.RecvCompress() == gzip.Name { // as Envoy's google_grpc can be set to; the size is not known beforehand
		if err := stream.RecvMsg(&c.message); err != nil {
			return err
		}
		return s.decide(stream, c)
	}
	size, err := c.message.readSize(body)
	if err != nil {
		return err
	}
	if size > largeCheck {
		defer s.inFlight.largeBytes.Add(-size)
		if s.inFlight.largeBytes.Add(size) > mostLargeBytes(size) {
			return s.shed(stream, &c.check)
		}
	}
	if err := c.message.read(body, size); err != nil {
		return err
	}
	return s.decide(stream, c)
}

func (s *Server) decide(stream grpc.ServerStream, c *call) (err error) {
	ctx := stream.Context()
	measured := s.instruments.begin(ctx)
	if c.metadata, err = scanRequest(c.message.scan(), &c.check.Request); err != nil {
		measured.fail(err)
		return status.Error(codes.InvalidArgument, err.Error())
	}
	c.check.Metadata, c.check.SentHeaders = c.decodeMetadata, sentHeaders(ctx)

	defer s.instruments.end(measured, &c.check)
	if err := s.engine.Decide(ctx, &c.check); err != nil {
		return status.FromContextError(err).Err()
	}
	if err = sendReply(stream, &c.check); err != nil {
		if err := s.engine.Undo(context.WithoutCancel(ctx), &c.check); err != nil {
			s.log.Warn("cannot refund a check that Envoy cancelled", "error", err)
		}
	}
	return err
}

func sendReply(stream grpc.ServerStream, c *policy.Check) error {
	reply := newOutgoing()
	reply.checkResponse(c)
	return stream.SendMsg(reply)
}
