package httplimit_test

import (
	"testing"
	"time"

	"headgate.dev/headgate/limiters"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %+v, want %+v", what, got, want)
	}
}

func window(limit int64, length time.Duration) *limiters.Standalone {
	return must(limiters.New(limiters.FixedWindow{Limit: limit, Window: length}))
}

func oneAtATime(queue int64) *limiters.Standalone {
	return must(limiters.New(limiters.Concurrency{Limit: 1, Queue: limiters.Queue{Limit: queue}}))
}
