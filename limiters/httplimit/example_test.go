package httplimit_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"headgate.dev/headgate/limiters"
	"headgate.dev/headgate/limiters/httplimit"
)

// backend stands in for the network.
var backend = roundTripFunc(func(*http.Request) (*http.Response, error) {
	return &http.Response{Status: "200 OK", StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("hello"))}, nil
})

// serve prints a handler's answer to a request.
func serve(h http.Handler, method, path, token string) {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, path, nil)
	r.Header.Set("Token", token)
	h.ServeHTTP(w, r)
	fmt.Println(method, path, w.Code, strings.TrimSpace(w.Body.String()))
}

// A client that has used up its tokens gets 429 without troubling the server.
func ExampleTransport() {
	bucket := must(limiters.New(limiters.TokenBucket{Limit: 2, TokensPerPeriod: 1, Period: time.Hour}))
	client := &http.Client{Transport: &httplimit.Transport{Limiter: httplimit.All(bucket), Base: backend}}

	for range 3 {
		response, err := client.Get("http://shop.test/")
		if err != nil {
			panic(err)
		}
		response.Body.Close()
		fmt.Println(response.Status, response.Header.Get("Retry-After") != "")
	}
	// Output:
	// 200 OK false
	// 200 OK false
	// 429 Too Many Requests true
}

// Each service under /api/ has its own requests in flight, and local calls are free.
func ExampleTransport_partitioned() {
	perService := limiters.MustRule("service", limiters.Concurrency{Limit: 2})
	limiter := limiters.NewPartitioned(func(r *http.Request) limiters.Partition[string] {
		if r.URL.Hostname() == "localhost" {
			return limiters.NoLimit("local")
		}
		if rest, found := strings.CutPrefix(r.URL.Path, "/api/"); found {
			service, _, _ := strings.Cut(rest, "/")
			return limiters.Limit(service, perService)
		}
		return limiters.Custom("other", func(string) limiters.Limiter { return oneAtATime(0) })
	}, limiters.MemoryOptions{})
	client := &http.Client{Transport: &httplimit.Transport{Limiter: limiter, Base: backend}}

	for _, url := range []string{
		"shop.test/api/carts/1", "shop.test/api/carts/2", "shop.test/api/carts",
		"shop.test/api/users/1", "localhost/api/carts/3", "shop.test/about",
	} {
		response, err := client.Get("http://" + url)
		if err != nil {
			panic(err)
		}
		defer response.Body.Close() // until then, the request is in flight
		fmt.Println(url, response.StatusCode)
	}
	// Output:
	// shop.test/api/carts/1 200
	// shop.test/api/carts/2 200
	// shop.test/api/carts 429
	// shop.test/api/users/1 200
	// localhost/api/carts/3 200
	// shop.test/about 200
}

// perToken gives each caller's token a bucket, and everybody without one a single limiter.
func perToken() httplimit.Limiter {
	bucket := limiters.MustRule("token", limiters.TokenBucket{Limit: 1, TokensPerPeriod: 1, Period: time.Hour})
	return limiters.NewPartitioned(func(r *http.Request) limiters.Partition[string] {
		if token := r.Header.Get("Token"); token != "" {
			return limiters.Limit(token, bucket)
		}
		return limiters.Custom("anonymous", func(string) limiters.Limiter { return oneAtATime(0) })
	}, limiters.MemoryOptions{})
}

// Routes ask for policies by name.
func ExampleMiddleware() {
	limits := must(httplimit.NewMiddleware(httplimit.Options{
		Policies: map[string]httplimit.Policy{
			"read":  {Limiter: httplimit.All(must(limiters.New(limiters.Concurrency{Limit: 2})))},
			"write": {Limiter: perToken()},
			"admin": {Limiter: httplimit.NoLimit()},
		},
	}))
	mux := http.NewServeMux()
	mux.Handle("GET /orders", must(limits.Handler("read", ok)))
	mux.Handle("POST /orders", must(limits.Handler("write", ok)))
	mux.Handle("/admin", must(limits.Handler("admin", ok)))

	serve(mux, "POST", "/orders", "ann")
	serve(mux, "POST", "/orders", "ann")
	serve(mux, "POST", "/orders", "bob")
	serve(mux, "GET", "/orders", "ann")
	serve(mux, "GET", "/admin", "")
	_, err := limits.Handler("wirte", ok)
	fmt.Println(err)
	// Output:
	// POST /orders 200 ok
	// POST /orders 429 Too Many Requests
	// POST /orders 200 ok
	// GET /orders 200 ok
	// GET /admin 200 ok
	// httplimit: there is no policy "wirte"
}

// A policy can bring its own hook. This one only logs, so the usual refusal is sent.
func ExamplePolicy() {
	logged := httplimit.Policy{
		Limiter: perToken(),
		OnRejected: func(_ http.ResponseWriter, r *http.Request, refusal limiters.Lease) {
			fmt.Printf("refused %s: %s\n", r.URL.Path, refusal.Reason())
		},
	}
	limits := must(httplimit.NewMiddleware(httplimit.Options{Policies: map[string]httplimit.Policy{"search": logged}}))
	search := must(limits.Handler("search", ok))

	serve(search, "GET", "/search", "ann")
	serve(search, "GET", "/search", "ann")
	// Output:
	// GET /search 200 ok
	// refused /search: not enough permits are free
	// GET /search 429 Too Many Requests
}

// A global limiter covers every wrapped handler. Here its refusals have their own status and body.
func ExampleOptions() {
	limits := must(httplimit.NewMiddleware(httplimit.Options{
		Global:   httplimit.All(must(limiters.New(limiters.FixedWindow{Limit: 2, Window: time.Hour}))),
		Policies: map[string]httplimit.Policy{"write": {Limiter: perToken()}},
		Status:   http.StatusServiceUnavailable,
		OnRejected: func(w http.ResponseWriter, _ *http.Request, _ limiters.Lease) {
			fmt.Fprint(w, "please come back later")
		},
	}))
	mux := http.NewServeMux()
	mux.Handle("POST /orders", must(limits.Handler("write", ok)))
	mux.Handle("/", limits.Global(ok))

	serve(mux, "POST", "/orders", "ann")
	serve(mux, "GET", "/", "")
	serve(mux, "POST", "/orders", "bob")
	// Output:
	// POST /orders 200 ok
	// GET / 200 ok
	// POST /orders 503 please come back later
}
