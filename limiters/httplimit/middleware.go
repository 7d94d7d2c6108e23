package httplimit

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"

	"headgate.dev/headgate/limiters"
)

// Options configures a [Middleware].
type Options struct {
	// Global, if set, limits every handler. A request is charged by it and by
	// the handler's policy, or by neither: see [limiters.Chain].
	Global Limiter
	// Policies are the limits that handlers ask for by name.
	Policies map[string]Policy
	// Status is that of a refusal, from 400 to 599; 0 means 429.
	Status int
	// OnRejected, if set, is called for each refusal.
	OnRejected RejectFunc
}

// Policy is a named limit. The handlers that name it share its permits.
type Policy struct {
	// Limiter is required.
	Limiter Limiter
	// OnRejected, if set, replaces [Options.OnRejected] for this policy's handlers.
	OnRejected RejectFunc
}

// RejectFunc sees a refusal before it is sent, with Retry-After already set. It may write
// a response of its own, whose status is [Options.Status] unless it calls WriteHeader.
type RejectFunc func(w http.ResponseWriter, r *http.Request, refusal limiters.Lease)

// Middleware wraps handlers in limits. A lease is held until the handler returns or panics.
// If a limiter fails, or a request's context ends while it waits, the answer is 503.
//
// Wrap each handler once: every wrapping charges the global limiter.
type Middleware struct {
	options Options
}

// NewMiddleware validates options. The limiters remain the caller's to close.
func NewMiddleware(options Options) (*Middleware, error) {
	options.Status = cmp.Or(options.Status, http.StatusTooManyRequests)
	if options.Status < 400 || options.Status > 599 {
		return nil, fmt.Errorf("httplimit: Status is %d, and must be from 400 to 599", options.Status)
	}
	for name, policy := range options.Policies {
		if policy.Limiter == nil {
			return nil, fmt.Errorf("httplimit: policy %q has no limiter; NoLimit is the one that grants everything", name)
		}
	}
	if options.Global == nil {
		options.Global = NoLimit()
	}
	options.Policies = maps.Clone(options.Policies)
	return &Middleware{options}, nil
}

// Handler returns next under the global limiter and the named policy. It fails if there is no such policy.
func (m *Middleware) Handler(policy string, next http.Handler) (http.Handler, error) {
	p, known := m.options.Policies[policy]
	if !known {
		return nil, fmt.Errorf("httplimit: there is no policy %q", policy)
	}
	h := &handler{limiters.ChainPartitioned(m.options.Global, p.Limiter), m.options.Status, p.OnRejected, next}
	if h.onRejected == nil {
		h.onRejected = m.options.OnRejected
	}
	return h, nil
}

// Global returns next under the global limiter alone.
func (m *Middleware) Global(next http.Handler) http.Handler {
	return &handler{m.options.Global, m.options.Status, m.options.OnRejected, next}
}

type handler struct {
	limiter    Limiter
	status     int
	onRejected RejectFunc
	next       http.Handler
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	lease, err := admit(h.limiter, r)
	defer lease.Release()
	switch {
	case err != nil:
		fail(w, r, err)
	case lease.Granted():
		h.next.ServeHTTP(w, r)
	default:
		h.reject(w, r, lease)
	}
}

func (h *handler) reject(w http.ResponseWriter, r *http.Request, refusal limiters.Lease) {
	setRetryAfter(w.Header(), refusal)
	hooked := &refusalWriter{ResponseWriter: w, status: h.status}
	if h.onRejected != nil {
		h.onRejected(hooked, r, refusal)
	}
	if !hooked.begun {
		http.Error(w, http.StatusText(h.status), h.status)
	}
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	// A client that leaves and a server that stops are no faults.
	if r.Context().Err() == nil && !errors.Is(err, limiters.ErrClosed) {
		slog.ErrorContext(r.Context(), "httplimit: the limiter failed", "error", err)
	}
	http.Error(w, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
}

// refusalWriter keeps a hook that writes only a body from answering 200.
// It has no Unwrap, since a flush through it would do just that.
type refusalWriter struct {
	http.ResponseWriter
	status int
	begun  bool
}

func (w *refusalWriter) WriteHeader(status int) {
	w.begun = w.begun || status >= http.StatusOK
	w.ResponseWriter.WriteHeader(status)
}

func (w *refusalWriter) Write(p []byte) (int, error) {
	if !w.begun {
		w.WriteHeader(w.status)
	}
	return w.ResponseWriter.Write(p)
}
