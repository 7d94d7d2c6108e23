package controllers

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"sync"

	"headgate.dev/headgate/api/v1alpha1"
)

// A spec is kept in status only within these sizes, which leave the object below etcd's 1.5 MiB.
const (
	maxSpecSize   = 1 << 20
	maxPackedSize = 128 << 10
)

// A compressor takes about a megabyte, and a first start packs every policy.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// pack returns a spec as gzipped JSON, or nil if it is too large to keep.
func pack(spec v1alpha1.RateLimitPolicySpec) ([]byte, error) {
	text, err := json.Marshal(spec)
	if err != nil || len(text) > maxSpecSize {
		return nil, err
	}
	var packed bytes.Buffer
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&packed)
	if _, err := compressor.Write(text); err != nil {
		return nil, err
	}
	if err := compressor.Close(); err != nil || packed.Len() > maxPackedSize {
		return nil, err
	}
	return packed.Bytes(), nil
}

func unpack(packed []byte) (spec v1alpha1.RateLimitPolicySpec, err error) {
	text, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(text, maxSpecSize)).Decode(&spec)
	}
	return spec, err
}
