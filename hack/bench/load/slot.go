package load

import "math/rand/v2"

// Each call overwrites these placeholders, wherever its request holds them, with a value that only its key has.
const (
	Key     = "ak_live_0000000000"
	Address = "100.100.100.100"
)

// A Slot is a placeholder in a request, which each call overwrites with a value of the same length.
type Slot struct {
	Placeholder string
	write       func(text []byte, key int)
}

var keySlot = Slot{Key, func(text []byte, key int) { writeDigits(text[len("ak_live_"):], key) }}

var addressSlot = Slot{Address, func(text []byte, key int) {
	for octet := range 4 {
		writeDigits(text[4*octet+1:][:2], key)
		key /= 100
	}
}}

// DealtFrom returns a slot whose value goes with the key: each key takes the next one, round and round.
func DealtFrom(values []string) Slot {
	return Slot{values[0], func(text []byte, key int) { copy(text, values[key%len(values)]) }}
}

// DrawnFrom returns a slot whose value is drawn anew for each call.
func DrawnFrom(values []string) Slot {
	return Slot{values[0], func(text []byte, _ int) { copy(text, values[rand.IntN(len(values))]) }}
}

// writeDigits fills text with the last digits of n.
func writeDigits(text []byte, n int) {
	for i := len(text) - 1; i >= 0; i, n = i-1, n/10 {
		text[i] = byte('0' + n%10)
	}
}
