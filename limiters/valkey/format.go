package valkey

import (
	"encoding/base64"
	"encoding/binary"
	"time"

	"headgate.dev/headgate/limiters"
)

// This is the stored form, as counters.lua writes it and docs/valkey.md describes it.
const (
	formatVersion = 1
	numberSize    = 7 // big-endian, which holds 2^53
	// ruleIDSize keeps a key with the default prefix within the allocator's 96-byte class.
	ruleIDSize = 9
)

// leasePoll is how soon a request that waits for a lease asks again, as
// a release on another process tells it nothing.
const leasePoll = 40 * time.Millisecond

// appendKey appends a counter's key. The braces put all the counters of one partition on one shard.
func appendKey(dst []byte, prefix string, id *counterID) []byte {
	dst = append(append(dst, prefix...), '{')
	dst = append(base64.RawURLEncoding.AppendEncode(dst, id.partition[:]), '}')
	return base64.RawURLEncoding.AppendEncode(dst, id.rule[:])
}

// appendLease appends a lease's member in its counter's sorted set.
func appendLease(dst []byte, receipt limiters.Receipt, cost int64) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(receipt.Serial))
	dst = binary.BigEndian.AppendUint64(dst, receipt.Secret)
	var number [8]byte
	binary.BigEndian.PutUint64(number[:], uint64(cost))
	return append(dst, number[8-numberSize:]...)
}

// decodeState reads a counter that exists. For leases, the script gives only their total.
func decodeState(kind limiters.Kind, value string) (state limiters.State, ok bool) {
	if len(value) < 1+numberSize || value[0] != formatVersion {
		return state, false
	}
	numbers := numbers{rest: value[1:], ok: true}
	state.Used = numbers.next()
	switch kind {
	case limiters.KindConcurrency:
	case limiters.KindSlidingWindow:
		state.Holds = decodeHolds(&numbers, state.Used)
		if numbers.ok {
			state.Next = state.Holds[0].Until
		}
	default:
		state.Next = numbers.time()
		numbers.ok = numbers.ok && state.Used > 0
	}
	return state, numbers.ok && numbers.rest == ""
}

func decodeHolds(numbers *numbers, total int64) []limiters.Hold {
	holds := make([]limiters.Hold, 0, len(numbers.rest)/(2*numberSize)+1)
	for last := int64(0); numbers.ok && numbers.rest != ""; {
		until, permits := numbers.time(), numbers.next()
		numbers.ok = numbers.ok && until > last && permits > 0 && permits <= total
		holds = append(holds, limiters.Hold{Permits: permits, Until: until, Receipt: limiters.Receipt{Serial: until}})
		last, total = until, total-permits
	}
	numbers.ok = numbers.ok && total == 0 && len(holds) > 0
	return holds
}

// numbers reads a value's numbers. Once one is missing or too large, ok stays false.
type numbers struct {
	rest string
	ok   bool
}

func (n *numbers) next() (number int64) {
	if len(n.rest) < numberSize {
		n.ok = false
		return 0
	}
	for _, b := range []byte(n.rest[:numberSize]) {
		number = number<<8 | int64(b)
	}
	n.rest, n.ok = n.rest[numberSize:], n.ok && number <= limiters.MaxCount
	return number
}

func (n *numbers) time() int64 { return n.next() * int64(time.Microsecond) }
