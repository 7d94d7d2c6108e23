package limiters

import (
	"iter"
	"time"
	"unique"
)

// Lease is a limiter's answer. It is a small value that may be copied; the zero value is a refusal.
type Lease struct {
	// The compiler keeps a value of up to four words in registers. One more adds a quarter to the time of a call.

	// held is what Release gives back. It is nil in a refusal.
	held *request
	// number is a refusal's retry time or, in a grant, the generation of held that it may release.
	number   int64
	reason   unique.Handle[string]
	metadata *metadata
}

var (
	nothingHeld = new(request)
	limited     = unique.Make(ReasonLimited)
)

// grant returns a lease that has nothing to release.
func grant(carried *metadata) Lease { return Lease{held: nothingHeld, metadata: carried} }

// Grant returns a granted lease for a limiter of your own. Unless release is
// nil, it is called once, when the lease is first released.
func Grant(release func()) Lease {
	if release == nil {
		return grant(nil)
	}
	r := newRequest()
	r.onRelease = release
	return r.lease(nil)
}

// Refuse returns a refusal for a limiter of your own. A retryAfter of 0 gives no advice.
func Refuse(reason string, retryAfter time.Duration) Lease {
	if retryAfter == Never {
		retryAfter = 0
	}
	l := Lease{reason: limited, number: int64(retryAfter)}
	if reason != ReasonLimited {
		l.reason = unique.Make(reason)
	}
	return l
}

// Granted reports whether the permits were taken.
func (l Lease) Granted() bool { return l.held != nil }

// Release gives back the permits of a concurrency limit; those of the other
// algorithms return with time. It is safe on any lease, any number of times,
// from any goroutine, and through any copy.
func (l Lease) Release() {
	if l.held != nil && l.held != nothingHeld && l.held.generation.CompareAndSwap(l.number, l.number+1) {
		l.held.release()
	}
}

// RetryAfter returns, if a refusal can say, how long until the same request will
// pass. For the timed algorithms it is exact when nobody else asks or waits.
func (l Lease) RetryAfter() (time.Duration, bool) {
	d := time.Duration(l.number)
	if l.Granted() {
		d, _ = MetadataRetryAfter.Get(l)
	}
	return d, d > 0
}

// Reason says why the request was refused.
func (l Lease) Reason() string {
	if l.reason == (unique.Handle[string]{}) {
		return ""
	}
	return l.reason.Value()
}

// Metadata yields the name and value of all that the lease carries.
func (l Lease) Metadata() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		if !l.Granted() && l.number > 0 && !yield(MetadataRetryAfter.name, time.Duration(l.number)) {
			return
		}
		if reason := l.Reason(); reason != "" && !yield(MetadataReason.name, reason) {
			return
		}
		for m := l.metadata; m != nil && yield(m.name, m.value); {
			m = m.next
		}
	}
}

// MetadataKey names a value of type T that a lease can carry.
type MetadataKey[T any] struct{ name string }

// The keys of [Lease.RetryAfter] and [Lease.Reason].
var (
	MetadataRetryAfter = NewMetadataKey[time.Duration]("retry-after")
	MetadataReason     = NewMetadataKey[string]("reason")
)

// NewMetadataKey returns the key with this name.
func NewMetadataKey[T any](name string) MetadataKey[T] { return MetadataKey[T]{name} }

// Get returns the key's value in l, if it has one of type T.
func (k MetadataKey[T]) Get(l Lease) (value T, ok bool) {
	for name, v := range l.Metadata() {
		if name == k.name {
			value, ok = v.(T)
			break
		}
	}
	return value, ok
}

// With returns a copy of l that carries value.
func (k MetadataKey[T]) With(l Lease, value T) Lease {
	if d, ok := any(value).(time.Duration); ok && k.name == MetadataRetryAfter.name && !l.Granted() {
		l.number = int64(d)
	} else if s, ok := any(value).(string); ok && k.name == MetadataReason.name {
		l.reason = unique.Make(s)
	} else {
		l.metadata = l.metadata.with(k.name, value)
	}
	return l
}

// metadata is an immutable list, so copies of a lease can share it.
type metadata struct {
	name  string
	value any
	next  *metadata
}

func (m *metadata) with(name string, value any) *metadata {
	if m == nil {
		return &metadata{name, value, nil}
	}
	if m.name == name {
		return &metadata{name, value, m.next}
	}
	return &metadata{m.name, m.value, m.next.with(name, value)}
}

func (m *metadata) merge(other *metadata) *metadata {
	if m == nil {
		return other
	}
	for ; other != nil; other = other.next {
		m = m.with(other.name, other.value)
	}
	return m
}
