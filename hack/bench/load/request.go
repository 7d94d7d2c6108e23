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
	keySlots     [][]byte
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
			block.Write(plainLiteral(keyHeader, keyTemplate))
		}
		return bytes.Clone(block.Bytes())
	}
	r := &request{firstHeaders: encodeHeaders(), laterHeaders: encodeHeaders()}
	if api.message != nil {
		r.body = append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(api.message))), api.message...)
	}
	for _, part := range [][]byte{r.firstHeaders, r.laterHeaders, r.body} {
		if at := bytes.Index(part, []byte(keyTemplate)); at >= 0 {
			end := at + len(keyTemplate)
			r.keySlots = append(r.keySlots, part[end-keyDigits:end])
		}
	}
	return r
}

// plainLiteral encodes a short header with neither indexing nor Huffman coding, so that it can be overwritten.
func plainLiteral(name, value string) []byte {
	return slices.Concat([]byte{0, byte(len(name))}, []byte(name), []byte{byte(len(value))}, []byte(value))
}

func (r *request) setKey(key int) {
	for _, slot := range r.keySlots {
		for i, rest := keyDigits-1, key; i >= 0; i, rest = i-1, rest/10 {
			slot[i] = byte('0' + rest%10)
		}
	}
}

func (r *request) headers(stream uint32) []byte {
	if stream == 1 {
		return r.firstHeaders
	}
	return r.laterHeaders
}
