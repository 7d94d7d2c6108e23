package limiters

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"time"
)

// Never is the retry time of a request that can never pass.
const Never = time.Duration(math.MaxInt64)

// ID names a rule, a partition or a counter.
type ID [16]byte

// HashID returns the first 128 bits of the SHA-256 of data.
func HashID(data []byte) ID {
	sum := sha256.Sum256(data)
	return ID(sum[:len(ID{})])
}

// String returns the ID in hexadecimal.
func (id ID) String() string { return hex.EncodeToString(id[:]) }

func makeID(low, high uint64) (id ID) {
	binary.LittleEndian.PutUint64(id[:8], low)
	binary.LittleEndian.PutUint64(id[8:], high)
	return id
}

func (id *ID) words() (low, high uint64) {
	return binary.LittleEndian.Uint64(id[:8]), binary.LittleEndian.Uint64(id[8:])
}

// Kind is a rule's algorithm.
type Kind uint8

// The values go into rules' IDs, and so into a shared store's keys. They must not change.
const (
	KindTokenBucket   Kind = 1
	KindFixedWindow   Kind = 2
	KindSlidingWindow Kind = 3
	KindConcurrency   Kind = 4
	KindQuota         Kind = 5
)

// Rule is a validated algorithm. It is immutable and holds no usage, so one
// Rule serves any number of partitions.
type Rule struct {
	id         ID // names its counters
	key        ID // tells it from its variants too
	kind       Kind
	limit      int64
	refill     int64 // permits that a tick returns
	tick       int64 // a period, a fixed window or a segment, in nanoseconds
	span       int64 // how long a hold lasts, in nanoseconds; 0 is for ever
	calendar   *Calendar
	retryAfter time.Duration
	queue      Queue
	onFailure  FailureMode
	owes       bool // final costs may take its counters past the limit
	disposable bool // its counters are the first to go at a cap
	anchored   bool // ticks count from time zero, and not from the first charge
	manual     bool // time moves only when the owner says so
}

// NewRule validates an algorithm. Rules with the same name, algorithm and timing
// share their counters, so a rule's limit can change without losing what was used.
func NewRule(name string, algorithm Algorithm) (*Rule, error) {
	if algorithm == nil {
		return nil, errors.New("limiters: the algorithm is nil")
	}
	r, err := algorithm.rule()
	if err := errors.Join(inRange("Limit", r.limit, 0, MaxCount), err, r.queue.validate()); err != nil {
		return nil, err
	}
	identity := []byte{byte(r.kind)}
	// Requests in flight stay in flight whatever their timeout, so it does not name the counter.
	if r.kind != KindConcurrency {
		identity = binary.BigEndian.AppendUint64(identity, uint64(r.tick))
		identity = binary.BigEndian.AppendUint64(identity, uint64(r.span))
	}
	if r.kind == KindQuota {
		identity = fmt.Appendf(identity, "%d%+q", r.calendar.per, r.calendar.location)
	}
	r.id = HashID(append(identity, name...))
	r.key = r.id
	return &r, nil
}

// MustRule is [NewRule] for constant arguments. It panics if they are not valid.
func MustRule(name string, algorithm Algorithm) *Rule {
	r, err := NewRule(name, algorithm)
	if err != nil {
		panic(err)
	}
	return r
}

// Variant returns a copy that shares the rule's counters but has a key of its own,
// so that several rules with different limits can be in force on one counter.
func (r *Rule) Variant(name string) *Rule {
	variant := *r
	variant.key = HashID(append(r.id[:], name...))
	return &variant
}

// Key is the same for a rule and its later versions, and differs between variants.
func (r *Rule) Key() ID { return r.key }

// Limit returns the most permits that can be free.
func (r *Rule) Limit() int64 { return r.limit }

// Shape is what a [Store] must know of a rule to repeat its arithmetic elsewhere.
type Shape struct {
	ID    ID
	Kind  Kind
	Limit int64
	// Refill is the number of permits that a tick returns to a bucket or a fixed window.
	Refill int64
	// Tick is a period, a fixed window or a segment.
	Tick time.Duration
	// Span is how long a hold lasts: a sliding window, or a lease's timeout.
	Span time.Duration
	// Calendar has a quota's periods.
	Calendar *Calendar
	// Owes says that final costs may take a counter past the limit.
	Owes bool
}

// Shape returns the rule's arithmetic.
func (r *Rule) Shape() Shape {
	return Shape{r.id, r.kind, r.limit, r.refill, time.Duration(r.tick), time.Duration(r.span), r.calendar, r.owes}
}

func (r *Rule) hasLedger() bool { return r.kind == KindSlidingWindow || r.kind == KindConcurrency }

// predictable reports whether the rule knows when permits will return.
func (r *Rule) predictable() bool { return r.kind != KindConcurrency && !r.manual }

// firstTickStart is when the period began in which an unused counter is charged.
func (r *Rule) firstTickStart(now int64) int64 {
	if r.anchored {
		return now - now%r.tick
	}
	return now
}

// firstTick is the end of that period.
func (r *Rule) firstTick(now int64) int64 {
	if r.kind == KindQuota {
		return r.calendar.end(now)
	}
	return r.firstTickStart(now) + r.tick
}

// after returns first + n*step. A time too far off to hold is given as the farthest that can be.
func after(first, n, step int64) time.Duration {
	const farthest = 4 * maxDuration
	if float64(n)*float64(step) > float64(farthest) {
		return farthest
	}
	return time.Duration(first + n*step)
}
