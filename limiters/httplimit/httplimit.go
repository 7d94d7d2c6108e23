// Package httplimit applies limiters to net/http: [Transport] to the requests that a
// client sends, and [Middleware] to those that a server answers. A request costs one
// permit, and waits for it if the limiter's queue has room.
package httplimit

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"headgate.dev/headgate/limiters"
)

// Limiter limits requests. Make one with [limiters.NewPartitioned], [All] or [NoLimit].
type Limiter = limiters.PartitionedLimiter[*http.Request]

// All returns a limiter in which all requests draw on l.
func All(l limiters.Limiter) Limiter { return limiters.Unpartitioned[*http.Request](l) }

// NoLimit returns a limiter that grants every request.
func NoLimit() Limiter { return limiters.ChainPartitioned[*http.Request]() }

func admit(l Limiter, r *http.Request) (limiters.Lease, error) {
	lease, err := l.Wait(r.Context(), r, 1)
	// One permit exceeds only a limit of 0, which is a way to refuse everything and not a mistake.
	if errors.Is(err, limiters.ErrExceedsLimit) {
		return limiters.Refuse(limiters.ReasonLimited, 0), nil
	}
	return lease, err
}

// setRetryAfter rounds up, since a retry that is a moment early would be refused.
func setRetryAfter(header http.Header, refusal limiters.Lease) {
	if wait, known := refusal.RetryAfter(); known {
		header.Set("Retry-After", strconv.FormatInt(int64((wait-1)/time.Second)+1, 10))
	}
}
