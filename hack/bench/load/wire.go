package load

import (
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Messages are built and read by field number, so that the peers' generated types are not needed.

func message(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

func number(field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), value)
}

func text(field protowire.Number, value string) []byte { return message(field, []byte(value)) }

func pair(field protowire.Number, key, value string) []byte {
	return message(field, text(1, key), text(2, value))
}

// findMessage returns a nested message or string, or nil.
func findMessage(encoded []byte, field protowire.Number) []byte {
	value, _ := protowire.ConsumeBytes(find(encoded, field))
	return value
}

// findNumber returns a varint, or zero.
func findNumber(encoded []byte, field protowire.Number) uint64 {
	value, _ := protowire.ConsumeVarint(find(encoded, field))
	return value
}

// messages yields each message of a repeated field.
func messages(encoded []byte, field protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := encoded; ; {
			rest = find(rest, field)
			value, size := protowire.ConsumeBytes(rest)
			if size < 0 || !yield(value) {
				return
			}
			rest = rest[size:]
		}
	}
}

// find returns what follows the field's first tag.
func find(encoded []byte, field protowire.Number) []byte {
	for {
		found, _, size := protowire.ConsumeField(encoded)
		if size < 0 {
			return nil
		}
		if found == field {
			return encoded[protowire.SizeTag(field):]
		}
		encoded = encoded[size:]
	}
}
