package load

import (
	"bytes"
	"encoding/binary"
	"slices"

	"golang.org/x/net/http2/hpack"
)

// grpcPrefix is the size of a gRPC message's flag and length.
const grpcPrefix = 5

// A request is encoded once for a connection. Each call only writes its key into it.
type request struct {
	firstHeaders []byte // fills the HPACK table
	laterHeaders []byte // refers to it
	body         []byte
	blanks       []blank
}

// A blank is one place where a slot's placeholder stands.
type blank struct {
	text  []byte
	write func(text []byte, key int)
}

func encodeRequest(api API) *request {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	encodeHeaders := func() []byte {
		block.Reset()
		for _, field := range api.headers {
			_ = encoder.WriteField(field) // a bytes.Buffer does not fail
		}
		if api.message == nil {
			block.Write(plainLiteral(keyHeader, Key))
		}
		return bytes.Clone(block.Bytes())
	}
	r := &request{firstHeaders: encodeHeaders(), laterHeaders: encodeHeaders()}
	if api.message != nil {
		r.body = append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(api.message))), api.message...)
	}
	for _, part := range [][]byte{r.firstHeaders, r.laterHeaders, r.body} {
		for _, slot := range append([]Slot{keySlot, addressSlot}, api.slots...) {
			r.findBlanks(part, slot)
		}
	}
	return r
}

func (r *request) findBlanks(part []byte, slot Slot) {
	for {
		at := bytes.Index(part, []byte(slot.Placeholder))
		if at < 0 {
			return
		}
		end := at + len(slot.Placeholder)
		r.blanks, part = append(r.blanks, blank{part[at:end], slot.write}), part[end:]
	}
}

// plainLiteral encodes a short header with neither indexing nor Huffman coding, so that it can be overwritten.
func plainLiteral(name, value string) []byte {
	return slices.Concat([]byte{0, byte(len(name))}, []byte(name), []byte{byte(len(value))}, []byte(value))
}

func (r *request) setKey(key int) {
	for _, b := range r.blanks {
		b.write(b.text, key)
	}
}

func (r *request) headers(stream uint32) []byte {
	if stream == 1 {
		return r.firstHeaders
	}
	return r.laterHeaders
}
