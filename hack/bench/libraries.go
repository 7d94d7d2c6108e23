package main

import (
	"context"
	"net/http"
	"time"

	"github.com/sethvargo/go-limiter/memorystore"
	"golang.org/x/time/rate"

	"headgate.dev/headgate/limiters"
	"headgate.dev/headgate/limiters/httplimit"
)

// A library is a limiter in process. Each is a token bucket that never runs out, and never fills up again to be dropped.
type library struct {
	name string
	role role
	open func() (take, error)
}

// A take asks for one permit, and reports whether it was granted.
type take func(key string) bool

const bucketSize, bucketPeriod = 1 << 40, time.Minute

var (
	bucket = limiters.TokenBucket{Limit: bucketSize, TokensPerPeriod: 1, Period: bucketPeriod}

	standalone  = library{"limiters.New", ours, openStandalone}
	partitioned = library{"limiters.NewPartitioned", ours, openPartitioned}
	middleware  = library{"httplimit", ours, openMiddleware}
	timeRate    = library{"x/time/rate", rival, openTimeRate}
	goLimiter   = library{"sethvargo/go-limiter", rival, openGoLimiter}
	bareHandler = library{"bare handler", rival, func() (take, error) { return serving(noContent), nil }}

	allLibraries = []library{standalone, partitioned, middleware, goLimiter, timeRate, bareHandler}
)

func openStandalone() (take, error) {
	limiter, err := limiters.New(bucket)
	return func(string) bool {
		lease, _ := limiter.Acquire(1) // with an error it is not granted
		lease.Release()
		return lease.Granted()
	}, err
}

func openPartitioned() (take, error) {
	rule := limiters.MustRule("bucket", bucket)
	limiter := limiters.NewPartitioned(func(key string) limiters.Partition[string] { return limiters.Limit(key, rule) }, limiters.MemoryOptions{})
	return func(key string) bool {
		lease, _ := limiter.Acquire(key, 1)
		lease.Release()
		return lease.Granted()
	}, nil
}

func openTimeRate() (take, error) {
	limiter := rate.NewLimiter(rate.Every(bucketPeriod), bucketSize)
	return func(string) bool { return limiter.Allow() }, nil
}

func openGoLimiter() (take, error) {
	store, err := memorystore.New(&memorystore.Config{Tokens: bucketSize, Interval: bucketPeriod})
	return func(key string) bool {
		_, _, _, granted, _ := store.Take(context.Background(), key)
		return granted
	}, err
}

const keyHeader = "X-Api-Key"

func openMiddleware() (take, error) {
	rule := limiters.MustRule("bucket", bucket)
	byHeader := func(r *http.Request) limiters.Partition[string] { return limiters.Limit(r.Header.Get(keyHeader), rule) }
	m, err := httplimit.NewMiddleware(httplimit.Options{Global: limiters.NewPartitioned(byHeader, limiters.MemoryOptions{})})
	if err != nil {
		return nil, err
	}
	return serving(m.Global(noContent)), nil
}

var noContent = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })

// serving calls a handler with no server around it, from one goroutine.
func serving(handler http.Handler) take {
	value, response := []string{""}, new(statusWriter)
	request := &http.Request{Method: http.MethodGet, Header: http.Header{keyHeader: value}}
	return func(key string) bool {
		value[0], response.status = key, 0
		handler.ServeHTTP(response, request)
		return response.status == http.StatusNoContent
	}
}

type statusWriter struct{ status int }

func (*statusWriter) Header() http.Header            { return http.Header{} }
func (*statusWriter) Write(body []byte) (int, error) { return len(body), nil }
func (w *statusWriter) WriteHeader(status int)       { w.status = status }
