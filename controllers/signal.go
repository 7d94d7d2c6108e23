package controllers

import "context"

func wait[T any](ctx context.Context, event <-chan T) (happened bool) {
	select {
	case <-event:
		return true
	case <-ctx.Done():
		return false
	}
}

// signal wakes one goroutine, once for any number of calls.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
