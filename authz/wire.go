package authz

import (
	"encoding/binary"
	"errors"
	"slices"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
)

// Decoding and encoding with the generated types would cost more than all the rest of a
// check. So this package reads the few fields that it needs in place, and appends its
// replies by hand. The tests hold both to what the generated types do.

var errMalformed = errors.New("malformed protobuf message")

// Field numbers that several messages share.
const (
	entryKey   = 1 // of a map's entry, and of a HeaderValue
	entryValue = 2

	metadataFilters = 1 // Metadata.filter_metadata
	structFields    = 1
	listValues      = 1
	wrappedValue    = 1
	valueNull       = 1
	valueNumber     = 2
	valueString     = 3
	valueBool       = 4
	valueStruct     = 5
	valueList       = 6
)

// scanner steps through the fields of a message.
type scanner struct {
	rest []byte
	// malformed is shared with the scanners of inner messages.
	malformed *bool

	// These describe the current field. The tag tells a field from one of the same number and another type.
	tag     uint64
	payload []byte
}

const (
	bytesType   = uint64(protowire.BytesType)
	varintType  = uint64(protowire.VarintType)
	fixed64Type = uint64(protowire.Fixed64Type)
)

// err reports on all that this scanner and its relatives have read.
func (s *scanner) err() error {
	if *s.malformed {
		return errMalformed
	}
	return nil
}

// next moves to the next field, and reports whether there is one.
func (s *scanner) next() bool {
	if len(s.rest) == 0 {
		return false
	}
	// Nearly every field is a short string or message with a small number.
	if b := s.rest; len(b) >= 2 && b[0]&0x87 == byte(bytesType) && b[1] < 0x80 && int(b[1]) <= len(b)-2 {
		end := 2 + int(b[1])
		s.tag, s.payload, s.rest = uint64(b[0]), b[2:end], b[end:]
		return true
	}
	return s.nextOfAnyKind()
}

func (s *scanner) nextOfAnyKind() bool {
	number, kind, size := protowire.ConsumeTag(s.rest)
	if size >= 0 {
		s.tag, s.rest = protowire.EncodeTag(number, kind), s.rest[size:]
		if kind == protowire.BytesType {
			s.payload, size = protowire.ConsumeBytes(s.rest)
		} else {
			s.payload, size = s.rest, protowire.ConsumeFieldValue(number, kind, s.rest)
		}
	}
	if size < 0 {
		*s.malformed, s.rest = true, nil
		return false
	}
	s.rest = s.rest[size:]
	return true
}

// field returns the current field's number if it is a string or a message, and otherwise 0.
func (s *scanner) field() uint64 {
	if s.tag&7 != bytesType {
		return 0
	}
	return s.tag >> 3
}

// varint returns the current field, which must be of that type.
func (s *scanner) varint() uint64 {
	value, _ := protowire.ConsumeVarint(s.payload)
	return value
}

// find moves to the next string or message with this number.
func (s *scanner) find(number uint64) bool {
	for s.next() {
		if s.field() == number {
			return true
		}
	}
	return false
}

// over returns a scanner of an inner message.
func (s *scanner) over(message []byte) scanner { return scanner{rest: message, malformed: s.malformed} }

// enter returns a scanner of the current field.
func (s *scanner) enter() scanner { return s.over(s.payload) }

// merged adds the current field to the earlier parts of the same message, as protobuf lets one come in several.
func (s *scanner) merged(earlier []byte) []byte {
	if len(earlier) == 0 {
		return slices.Clip(s.payload) // so that a later part does not overwrite what follows
	}
	return append(earlier, s.payload...)
}

// inner returns a scanner of the message with this number, which is empty if there is none.
func (s scanner) inner(number uint64) scanner {
	var message []byte
	for s.find(number) {
		message = s.merged(message)
	}
	return s.over(message)
}

// text returns the string with this number, without copying it.
func (s scanner) text(number uint64) (text string) {
	for s.find(number) {
		text = view(s.payload)
	}
	return text
}

// number returns the varint with this number.
func (s scanner) number(number uint64) (value uint64) {
	for s.next() {
		if s.tag == number<<3|varintType {
			value = s.varint()
		}
	}
	return value
}

func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// entry reads the current field as an entry of a map of messages.
func (s *scanner) entry() (key string, value scanner) {
	value.malformed = s.malformed
	for entry := s.enter(); entry.next(); {
		switch entry.field() {
		case entryKey:
			key = view(entry.payload)
		case entryValue:
			value.rest = entry.merged(value.rest)
		}
	}
	return key, value
}

// lookUp returns the value of key in the map with this number, which is empty if there is none.
func (s scanner) lookUp(number uint64, key string) scanner {
	for s.find(number) {
		if name, value := s.entry(); name == key {
			return value
		}
	}
	return s.over(nil)
}

// writer appends the fields of a message. Their numbers must be below 16.
type writer struct{ bytes []byte }

// begin starts a field whose content is what is appended until end is called with the result.
func (w *writer) begin(number byte) int {
	w.bytes = append(w.bytes, number<<3|byte(bytesType), 0)
	return len(w.bytes)
}

func (w *writer) end(start int) {
	if size := len(w.bytes) - start; size < 0x80 {
		w.bytes[start-1] = byte(size)
	} else {
		w.endLong(start, size)
	}
}

// endLong moves the content up, as its length needs more than the byte that begin left.
func (w *writer) endLong(start, size int) {
	extra := protowire.SizeVarint(uint64(size)) - 1
	w.bytes = append(w.bytes, make([]byte, extra)...)
	copy(w.bytes[start+extra:], w.bytes[start:])
	binary.PutUvarint(w.bytes[start-1:], uint64(size))
}

func (w *writer) text(number byte, text string) {
	start := w.begin(number)
	w.bytes = append(w.bytes, text...)
	w.end(start)
}

func (w *writer) number(number byte, value uint64) {
	w.bytes = binary.AppendUvarint(append(w.bytes, number<<3|byte(varintType)), value)
}
