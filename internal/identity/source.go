package identity

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	refreshInterval = 5 * time.Minute
	// earlyRefreshInterval spaces the fetches that tokens ask for, since anyone can make up a key id.
	earlyRefreshInterval = 10 * time.Second
	// jitter lengthens a wait by up to this part, so that replicas and key sets do not fetch in step.
	jitter = 0.1
)

var retries = wait.Backoff{Duration: time.Second, Factor: 2, Jitter: jitter, Steps: math.MaxInt32, Cap: time.Minute}

var errClosed = errors.New("keys are no longer fetched")

// keyOrigin says where keys come from. At most one field is set.
type keyOrigin struct{ uri, inline string }

// keySource has the latest keys of one origin, for all the verifiers that use it.
type keySource struct {
	state  atomic.Pointer[keyState]
	tried  chan struct{} // closed when the first fetch has ended
	wanted chan struct{} // holds a request for an early refresh
	stop   func()
}

// keyState is the last good keys, and why they could not be refreshed since.
type keyState struct {
	keys keySet
	err  error
}

func fixedSource(keys keySet, err error) *keySource {
	s := &keySource{tried: make(chan struct{}), stop: func() {}}
	s.state.Store(&keyState{keys, err})
	close(s.tried)
	return s
}

// remoteSource returns a source with no keys, for a [refresher] to fill.
func remoteSource(stop func()) *keySource {
	s := &keySource{tried: make(chan struct{}), wanted: make(chan struct{}, 1), stop: stop}
	s.state.Store(&keyState{})
	return s
}

func (s *keySource) current() *keyState { return s.state.Load() }

func (s *keySource) askForRefresh() {
	select {
	case s.wanted <- struct{}{}:
	default:
	}
}

// refresher keeps a source's keys up to date.
type refresher struct {
	source *keySource
	uri    string
	client *http.Client
	log    *slog.Logger
	errors *atomic.Uint64
}

func (r *refresher) run(ctx context.Context) {
	markTried := sync.OnceFunc(func() { close(r.source.tried) })
	defer markTried()
	backoff, early := retries, rate.NewLimiter(rate.Every(earlyRefreshInterval), 1)
	for ctx.Err() == nil {
		ok := r.refresh(ctx)
		markTried()
		if !ok {
			sleep(ctx, backoff.Step(), nil) // tokens cannot hurry an issuer that is in trouble
			continue
		}
		backoff = retries
		if woken := sleep(ctx, wait.Jitter(refreshInterval, jitter), r.source.wanted); woken {
			sleep(ctx, early.Reserve().Delay(), nil)
		}
	}
}

func (r *refresher) refresh(ctx context.Context) (ok bool) {
	select {
	case <-r.source.wanted: // this fetch answers it
	default:
	}
	last := r.source.current()
	keys, err := fetchKeys(ctx, r.client, r.uri)
	switch {
	case ctx.Err() != nil:
		return false
	case err != nil:
		keys = last.keys
		r.errors.Add(1)
		if last.err == nil {
			r.log.Warn("cannot fetch an issuer's keys", "uri", redacted(r.uri), "error", err, "keysKept", len(keys))
		}
	case last.err != nil:
		r.log.Info("fetched an issuer's keys after failures", "uri", redacted(r.uri), "keys", len(keys))
	}
	r.source.state.Store(&keyState{keys, err})
	return err == nil
}

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) (woken bool) {
	select {
	case <-wake:
		return true
	case <-time.After(d):
	case <-ctx.Done():
	}
	return false
}
