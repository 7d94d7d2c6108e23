package authz

import (
	"sync"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// buffers has sizes that fit a check, since gRPC clears the whole of a buffer for each, and a waiter holds its own.
var buffers = mem.NewTieredBufferPool(1536, 2<<10, 4<<10, 16<<10, 32<<10, 64<<10, 128<<10, 256<<10, 512<<10, 1<<20)

// codec passes this package's messages through as bytes, and leaves all others to gRPC's own codec.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(proto.Name)} }

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	if m, ok := v.(*incoming); ok {
		m.keep(data)
		return nil
	}
	return c.CodecV2.Unmarshal(data, v)
}

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if m, ok := v.(*outgoing); ok {
		m.slice[0] = mem.NewBuffer(&m.bytes, m)
		return m.slice[:], nil
	}
	return c.CodecV2.Marshal(v)
}

// outgoing is an encoded message. gRPC writes it some time after it was sent, and then
// gives its buffer back to a pool. Being that pool is how it knows that it can be used again.
type outgoing struct {
	writer
	slice [1]mem.Buffer
}

// outgoingSize is above the 1 KiB up to which gRPC gives no buffer back.
const outgoingSize = 1152

var outgoings = sync.Pool{New: func() any { return &outgoing{writer: writer{make([]byte, 0, outgoingSize)}} }}

func newOutgoing() *outgoing { return outgoings.Get().(*outgoing) }

func (m *outgoing) Get(length int) *[]byte { return mem.NopBufferPool{}.Get(length) }

func (m *outgoing) Put(*[]byte) {
	m.bytes = m.bytes[:0]
	outgoings.Put(m)
}
