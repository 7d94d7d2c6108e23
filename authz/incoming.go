package authz

import (
	"encoding/binary"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
)

// incoming is a message that has not been decoded.
type incoming struct {
	mem.Buffer
	malformed bool    // kept here, as a scanner's own would be allocated
	prefix    [5]byte // likewise
}

func (m *incoming) scan() scanner {
	m.malformed = false
	return scanner{rest: m.ReadOnlyData(), malformed: &m.malformed}
}

// free gives the bytes back to gRPC. Nothing may point into them afterwards.
func (m *incoming) free() {
	if m.Buffer != nil {
		m.Free()
		m.Buffer = nil
	}
}

func (m *incoming) keep(data mem.BufferSlice) { m.Buffer = data.MaterializeToBuffer(buffers) }

// body is what RecvMsg reads from. RecvMsg tells a message's size only when it has all of it,
// and under overload it is the half-received ones that fill the memory.
type body interface {
	RecvCompress() string
	ReadMessageHeader(prefix []byte) error
	Read(n int) (mem.BufferSlice, error)
}

// bodyOf relies on methods that gRPC exports but does not promise. Without them, every test of a check fails.
func bodyOf(stream grpc.ServerStream) body {
	return grpc.ServerTransportStreamFromContext(stream.Context()).(body)
}

func (m *incoming) readSize(from body) (int64, error) {
	if err := from.ReadMessageHeader(m.prefix[:]); err != nil {
		return 0, err
	}
	if m.prefix[0] != 0 {
		return 0, status.Error(codes.Unimplemented, "a check may be compressed only with gzip")
	}
	return int64(binary.BigEndian.Uint32(m.prefix[1:])), nil
}

func (m *incoming) read(from body, size int64) error {
	data, err := from.Read(int(size))
	if err == nil {
		m.keep(data)
		data.Free()
	}
	return err
}
