package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/http/pprof"
	"slices"
	"time"

	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/limiters"
)

const (
	maxRequestBytes = 1 << 20
	bodyTimeout     = 10 * time.Second
)

type service struct {
	engine *policy.Engine
	store  string
}

// Handler serves the admin API and Go's profiles. store is the shared store's name, or "" if there is none.
func Handler(engine *policy.Engine, store string) http.Handler {
	s := &service{engine, store}
	mux := http.NewServeMux()
	mux.Handle("POST "+pathExplain, endpoint(store, s.explain))
	mux.Handle("POST "+pathInspect, endpoint(store, s.inspect))
	mux.Handle("POST "+pathReset, endpoint(store, s.reset))
	mux.Handle("POST "+pathTop, endpoint(store, s.top))
	mux.Handle("POST "+pathPolicies, endpoint(store, s.policies))
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return refuseBrowsers(mux)
}

func (s *service) explain(ctx context.Context, r Request) (Explanation, error) {
	return Explain(ctx, s.engine, r)
}

func (s *service) inspect(ctx context.Context, r Selector) (inspectResult, error) {
	selector, err := r.Parse()
	if err != nil {
		return inspectResult{}, err
	}
	counters, err := s.engine.Inspect(ctx, selector)
	return inspectResult{convert(counters, counterOf), convert(s.engine.LeftOut(selector), leftOutOf)}, err
}

func (s *service) reset(ctx context.Context, r resetRequest) (resetResult, error) {
	selector, err := r.Parse()
	if err != nil {
		return resetResult{}, err
	}
	reach := policy.Everywhere
	if s.store != "" && slices.Contains(r.ClearedStores, s.store) {
		reach = policy.BesideStore
	}
	cleared, err := s.engine.Reset(ctx, selector, reach)
	return resetResult{cleared, convert(s.engine.LeftOut(selector), leftOutOf)}, err
}

func (s *service) top(_ context.Context, r topRequest) ([]Refused, error) {
	refused := s.engine.Top()
	if r.Policy != "" {
		p, err := s.engine.Find(r.Policy)
		if err != nil {
			return nil, err
		}
		refused = slices.DeleteFunc(refused, func(r policy.Refused) bool { return r.Policy != p.Name() })
	}
	return convert(refused, refusedOf), nil
}

func (s *service) policies(context.Context, struct{}) ([]Policy, error) {
	return convert(s.engine.Policies(), func(p *policy.Policy) Policy {
		names := Policy{Name: p.Name()}
		for limit := range p.Counts() {
			names.Limits = append(names.Limits, limit)
		}
		return names
	}), nil
}

func endpoint[In, Out any](store string, answer func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		err := decode(w, r, &in)
		if err == nil {
			out, err = answer(r.Context(), in)
		}
		if err != nil {
			respond(w, statusOf(err), reply[any]{Error: err.Error()})
			return
		}
		respond(w, http.StatusOK, reply[Out]{Store: store, Result: out})
	}
}

// A page may send a form or plain text to any site, but JSON only with that site's consent.
var errNotJSON = errors.New("the body must be " + contentType)

func decode(w http.ResponseWriter, r *http.Request, in any) error {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != contentType {
		return errNotJSON
	}
	// A server's own connections always take a deadline. One that stayed would cancel a long reset.
	controller := http.NewResponseController(w)
	_ = controller.SetReadDeadline(time.Now().Add(bodyTimeout))
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	decoder.DisallowUnknownFields() // a misspelt key must not widen a reset to the whole limit
	if err := decoder.Decode(in); err != nil {
		return fmt.Errorf("cannot read the body: %w", err)
	}
	_ = controller.SetReadDeadline(time.Time{})
	return nil
}

func statusOf(err error) int {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errNotJSON):
		return http.StatusUnsupportedMediaType
	case errors.Is(err, policy.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, limiters.ErrStoreFailed):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}
