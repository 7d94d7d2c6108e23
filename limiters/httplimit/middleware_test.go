package httplimit_test

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"headgate.dev/headgate/limiters"
	"headgate.dev/headgate/limiters/httplimit"
)

var ok = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })

type answer struct {
	status           int
	retryAfter, body string
}

var passed = answer{http.StatusOK, "", "ok"}

func refused(retryAfter string) answer {
	return answer{http.StatusTooManyRequests, retryAfter, "Too Many Requests\n"}
}

func get(ctx context.Context, h http.Handler) answer {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	return answer{w.Code, w.Header().Get("Retry-After"), w.Body.String()}
}

func limited(l httplimit.Limiter, next http.Handler) http.Handler {
	return must(httplimit.NewMiddleware(httplimit.Options{Global: l})).Global(next)
}

func TestGlobalAndNamedLimitsAreChargedTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spare := window(1, time.Hour)
		m := must(httplimit.NewMiddleware(httplimit.Options{
			Global: httplimit.All(window(3, time.Minute)),
			Policies: map[string]httplimit.Policy{
				"tight": {Limiter: httplimit.All(window(1, 1500*time.Millisecond))},
				"spare": {Limiter: httplimit.All(spare)},
				"free":  {Limiter: httplimit.NoLimit()},
				"shut":  {Limiter: httplimit.All(window(0, time.Hour))},
			},
		}))
		under := func(policy string) answer { return get(t.Context(), must(m.Handler(policy, ok))) }
		equal(t, "the first request", under("tight"), passed)
		equal(t, "the second", under("tight"), refused("2"))
		equal(t, "under a limit of 0", under("shut"), refused(""))
		equal(t, "under no limit", under("free"), passed)
		equal(t, "under no policy", get(t.Context(), m.Global(ok)), passed)
		equal(t, "past the global limit", under("spare"), refused("60"))
		equal(t, "past both", under("tight"), refused("60"))
		equal(t, "what the global refusal left", spare.Available(), 1)
	})
}

func TestMistakesFailWhenTheHandlerIsBuilt(t *testing.T) {
	_, unknown := must(httplimit.NewMiddleware(httplimit.Options{})).Handler("typo", ok)
	_, empty := httplimit.NewMiddleware(httplimit.Options{Policies: map[string]httplimit.Policy{"bare": {}}})
	_, status := httplimit.NewMiddleware(httplimit.Options{Status: http.StatusOK})
	for cause, err := range map[string]error{`"typo"`: unknown, `"bare"`: empty, "200": status} {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("the error %v does not name %s", err, cause)
		}
	}
}

func TestOnRejected(t *testing.T) {
	for name, test := range map[string]struct {
		hook func(http.ResponseWriter)
		want answer
	}{
		"only looks":     {func(http.ResponseWriter) {}, answer{503, "9", "Service Unavailable\n"}},
		"drops a header": {func(w http.ResponseWriter) { w.Header().Del("Retry-After") }, answer{503, "", "Service Unavailable\n"}},
		"writes a body":  {func(w http.ResponseWriter) { _, _ = io.WriteString(w, "later") }, answer{503, "9", "later"}},
		"sets a status":  {func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) }, answer{403, "9", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var calls []string
				hook := func(owner string) httplimit.RejectFunc {
					return func(w http.ResponseWriter, _ *http.Request, refusal limiters.Lease) {
						equal(t, "the reason", refusal.Reason(), limiters.ReasonLimited)
						calls = append(calls, owner)
						test.hook(w)
					}
				}
				l := httplimit.All(window(1, 9*time.Second))
				m := must(httplimit.NewMiddleware(httplimit.Options{
					Status:     http.StatusServiceUnavailable,
					OnRejected: hook("general"),
					Policies:   map[string]httplimit.Policy{"plain": {Limiter: l}, "hooked": {Limiter: l, OnRejected: hook("own")}},
				}))
				equal(t, "the first answer", get(t.Context(), must(m.Handler("plain", ok))), passed)
				for _, policy := range []string{"plain", "hooked"} {
					equal(t, "the answer", get(t.Context(), must(m.Handler(policy, ok))), test.want)
				}
				equal(t, "the hooks called", strings.Join(calls, " "), "general own")
			})
		})
	}
}

func TestLeaseLastsAsLongAsTheHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := limited(httplimit.All(oneAtATime(1)), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			ok(w, r)
		}))
		began, answers := time.Now(), make(chan answer, 2)
		for range 2 {
			go func() { answers <- get(t.Context(), h) }()
		}
		synctest.Wait()
		equal(t, "the third request", get(t.Context(), h), refused(""))
		equal(t, "the first two", [2]answer{<-answers, <-answers}, [2]answer{passed, passed})
		equal(t, "their time", time.Since(began), 2*time.Second)
	})
}

func TestLeaseIsReleasedOnPanic(t *testing.T) {
	l := oneAtATime(0)
	defer func() {
		equal(t, "the panic", recover(), "broken")
		equal(t, "Available", l.Available(), 1)
	}()
	get(t.Context(), limited(httplimit.All(l), http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("broken") })))
}

func TestLimiterErrorsNeverPass(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	closed := oneAtATime(0)
	equal(t, "Close", closed.Close(), nil)
	broken := limiters.NewPartitioned(func(*http.Request) limiters.Partition[int] { return limiters.Partition[int]{} }, limiters.MemoryOptions{})

	unavailable := answer{http.StatusServiceUnavailable, "", "Service Unavailable\n"}
	equal(t, "with an ended context", get(ended, limited(httplimit.All(oneAtATime(0)), ok)), unavailable)
	equal(t, "with a closed limiter", get(t.Context(), limited(httplimit.All(closed), ok)), unavailable)
	equal(t, "the log so far", logged.String(), "")
	equal(t, "with a broken limiter", get(t.Context(), limited(broken, ok)), unavailable)
	equal(t, "the cause is logged", strings.Contains(logged.String(), "no rule or limiter"), true)
}
