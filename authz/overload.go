package authz

import (
	"sync/atomic"

	"google.golang.org/grpc"

	"headgate.dev/headgate/internal/policy"
)

// These bound the memory that calls can hold. docs/limits.md states them.
const (
	// maxChecks leaves out the checks in queues, which have a cap of their own.
	maxChecks = 16384
	// The checks that are larger than largeCheck share maxLargeBytes, so they cannot crowd out the others.
	largeCheck    = 8 << 10
	maxLargeBytes = 128 << 20
	// hugeCheck is more than Envoy sends unless its limit on headers is raised.
	hugeCheck     = 128 << 10
	maxLogStreams = 65536
)

// mostLargeBytes keeps half from the huge checks, of which a few in a queue would shut out every request with large cookies.
// That half is the largest message, so this also refuses a check that is too large by itself.
func mostLargeBytes(size int64) int64 {
	if size > hugeCheck {
		return maxMessageSize
	}
	return maxLargeBytes
}

// inFlight is what the calls that have not ended hold.
type inFlight struct{ checks, largeBytes, logStreams atomic.Int64 }

// shed answers a check that the server has no room for. An error would let the request through where Envoy fails open.
func (s *Server) shed(stream grpc.ServerStream, c *policy.Check) error {
	s.engine.Shed(c)
	s.overloadLog.Do(func() {
		s.log.Error("refusing checks with 503, as too many or too large ones are in flight",
			"checks", s.inFlight.checks.Load(), "largeBytes", s.inFlight.largeBytes.Load())
	})
	return sendReply(stream, c)
}
