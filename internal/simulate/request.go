package simulate

import (
	"context"
	"encoding/json"
	"iter"
	"time"

	"headgate.dev/headgate/internal/accesslog"
	"headgate.dev/headgate/internal/policy"
)

// request decides one entry after another in a coroutine, so that one which queues can be set aside.
type request struct {
	entry   accesslog.Entry
	check   policy.Check
	ctx     checkContext
	arrived time.Time

	// resume runs the coroutine until the request is decided, or has to wait.
	resume func() (decided, alive bool)
	yield  func(decided bool) bool
	stop   func()
	ready  func() bool // whether its wait is over
}

func newRequest(engine *policy.Engine) *request {
	r := &request{ctx: checkContext{Context: context.Background()}}
	r.resume, r.stop = iter.Pull(func(yield func(bool) bool) {
		r.yield = yield
		for more := true; more; more = yield(true) {
			_ = engine.Decide(&r.ctx, &r.check) // it fails only if its context ends
		}
	})
	return r
}

func (r *request) await(ready func() bool) {
	if r.ready = ready; !ready() {
		r.yield(false)
	}
}

// load readies the check for the entry, on a route that names these policies.
func (r *request) load(policies string) {
	c, e := &r.check, &r.entry
	c.Reset()
	c.Method, c.Host, c.Path, c.Peer, c.Principal = e.Method, e.Host, e.Path, e.Peer, e.Principal
	c.Headers, c.Metadata = appendFields(c.Headers, e.Headers), metadataOf(e.Claims)
	c.Context = append(c.Context, policy.Field{Name: "policy", Value: policies})
}

func (r *request) response() *policy.Response {
	e := &r.entry
	return &policy.Response{
		Code: e.Status, Metadata: metadataOf(e.Claims),
		Headers: appendFields(nil, e.ResponseHeaders), Trailers: appendFields(nil, e.ResponseTrailers),
	}
}

func appendFields(to []policy.Field, fields []accesslog.Field) []policy.Field {
	for _, f := range fields {
		to = append(to, policy.Field(f))
	}
	return to
}

func metadataOf(claims string) func() (map[string]any, error) {
	if claims == "" {
		return nil
	}
	return func() (map[string]any, error) {
		var payload map[string]any
		err := json.Unmarshal([]byte(claims), &payload)
		return policy.ClaimsMetadata(payload), err
	}
}
