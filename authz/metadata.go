package authz

import (
	"bytes"
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/types/known/structpb"
)

// maxMetadataDepth bounds the stack. A value that lies deeper reads as null.
const maxMetadataDepth = 1000

// decodeMetadata returns each filter's metadata as [structpb.Struct.AsMap] would. The generated types refuse all of it
// for one string that is not UTF-8, which a client can have a filter copy from a header, and so choose its own cost.
func decodeMetadata(encoded []byte) (map[string]any, error) {
	s := scanner{rest: bytes.Clone(encoded), malformed: new(bool)} // the strings point into the copy
	byFilter := map[string]any{}
	for s.find(metadataFilters) {
		filter, fields := s.entry()
		byFilter[filter] = decodeStruct(fields, 0)
	}
	if err := s.err(); err != nil {
		return nil, err
	}
	return byFilter, nil
}

func decodeStruct(s scanner, depth int) map[string]any {
	fields := map[string]any{}
	for s.find(structFields) {
		name, value := s.entry()
		fields[name] = decodeValue(value, depth+1)
	}
	return fields
}

func decodeList(s scanner, depth int) []any {
	values := []any{}
	for s.find(listValues) {
		values = append(values, decodeValue(s.enter(), depth+1))
	}
	return values
}

func decodeValue(s scanner, depth int) any {
	if depth > maxMetadataDepth {
		return nil
	}
	switch kind := s.kind(); kind.tag >> 3 {
	case valueNumber:
		return structpb.NewNumberValue(math.Float64frombits(binary.LittleEndian.Uint64(kind.payload))).AsInterface()
	case valueString:
		return view(kind.payload)
	case valueBool:
		return kind.varint() != 0
	case valueStruct:
		return decodeStruct(kind.enter(), depth)
	case valueList:
		return decodeList(kind.enter(), depth)
	}
	return nil
}

// kind returns a scanner at the one field of a Value that counts, which is the last.
func (s scanner) kind() (last scanner) {
	for s.next() {
		switch s.tag {
		case valueNull<<3 | varintType, valueNumber<<3 | fixed64Type, valueString<<3 | bytesType, valueBool<<3 | varintType:
			last = s
		case valueStruct<<3 | bytesType, valueList<<3 | bytesType:
			if last.tag != s.tag {
				last = scanner{tag: s.tag, malformed: s.malformed}
			}
			last.payload = s.merged(last.payload)
		}
	}
	return last
}
