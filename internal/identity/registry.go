// Package identity turns JSON Web Tokens into verified claims.
//
// A [Registry] holds what all policies share: the issuers' keys, which it refreshes in the background,
// the cache of verified tokens, and the budget for signatures that fail. A [Verifier] checks tokens
// for one [Config]. [FromEnvoy] takes the claims that Envoy has verified already.
package identity

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
)

// Config says which tokens to accept.
type Config struct {
	Issuer string
	// Audiences accepts a token that names any one of them. If it is empty, the audience is not checked.
	Audiences []string
	// JWKSURI is where to fetch the issuer's keys. If it is empty, JWKS holds them.
	JWKSURI, JWKS string
}

// configID is the same for configs that mean the same.
type configID struct {
	issuer, audiences string
	origin            keyOrigin
}

func (c Config) id() configID {
	id := configID{issuer: c.Issuer, audiences: fmt.Sprintf("%q", slices.Compact(slices.Sorted(slices.Values(c.Audiences))))}
	if c.JWKSURI != "" {
		id.origin.uri = c.JWKSURI
	} else {
		id.origin.inline = c.JWKS
	}
	return id
}

// Counts are a registry's totals. Each call of Verify adds to one of the first four.
type Counts struct {
	// Cached tokens were accepted from the cache, and Verified ones by their signature.
	Cached, Verified uint64
	// Failed tokens were checked and refused. Shed ones were refused with their signature unchecked.
	Failed, Shed uint64
	FetchErrors  uint64
}

type counters struct{ cached, verified, failed, shed, fetchErrors atomic.Uint64 }

// Registry keeps the verifiers in force. It is safe for concurrent use.
type Registry struct {
	client   *http.Client
	log      *slog.Logger
	cache    *tokenCache
	budget   *failureBudget
	counters counters

	mu        sync.Mutex
	verifiers map[configID]*Verifier
	sources   map[keyOrigin]*keySource
	lastID    uint64
	closed    bool
	fetchers  sync.WaitGroup
}

// NewRegistry returns a registry with no verifiers. The client may be nil; its rule for redirects is not used.
func NewRegistry(client *http.Client, log *slog.Logger) *Registry {
	return &Registry{client: keyClient(client), log: log, cache: newTokenCache(maxCacheBytes), budget: newFailureBudget()}
}

// Use puts these configs in force, in place of all others, and returns a verifier for each. It does not wait
// for the network. A config that stays keeps its verifier. One that goes may still verify, by its last keys.
func (r *Registry) Use(configs []Config) []*Verifier {
	r.mu.Lock()
	defer r.mu.Unlock()
	inOrder := make([]*Verifier, len(configs))
	verifiers, sources := map[configID]*Verifier{}, map[keyOrigin]*keySource{}
	for i, config := range configs {
		id := config.id()
		if sources[id.origin] == nil {
			sources[id.origin] = r.sourceLocked(id.origin)
		}
		if verifiers[id] == nil {
			verifiers[id] = r.verifierLocked(id, config, sources[id.origin])
		}
		inOrder[i] = verifiers[id]
	}
	for origin, source := range r.sources {
		if sources[origin] == nil {
			source.stop()
		}
	}
	r.verifiers, r.sources = verifiers, sources
	return inOrder
}

func (r *Registry) sourceLocked(origin keyOrigin) *keySource {
	if source := r.sources[origin]; source != nil {
		return source
	}
	switch {
	case origin.uri == "":
		return fixedSource(parseInlineKeys(origin.inline))
	case r.closed:
		return fixedSource(nil, errClosed)
	}
	ctx, stop := context.WithCancel(context.Background())
	source := remoteSource(stop)
	f := &refresher{source: source, uri: origin.uri, client: r.client, log: r.log, errors: &r.counters.fetchErrors}
	r.fetchers.Go(func() { f.run(ctx) })
	return source
}

func (r *Registry) verifierLocked(id configID, config Config, source *keySource) *Verifier {
	if v := r.verifiers[id]; v != nil {
		return v
	}
	r.lastID++
	config.Audiences = slices.Clone(config.Audiences)
	return &Verifier{id: r.lastID, config: config, source: source, cache: r.cache, budget: r.budget, counters: &r.counters}
}

// Ready returns when the first fetch of each key set now in use has succeeded or failed, or when ctx ends.
func (r *Registry) Ready(ctx context.Context) {
	r.mu.Lock()
	sources := slices.Collect(maps.Values(r.sources))
	r.mu.Unlock()
	for _, source := range sources {
		select {
		case <-source.tried:
		case <-ctx.Done():
			return
		}
	}
}

// Close stops all fetching, and returns when it has stopped. Verifiers go on by their last keys.
func (r *Registry) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	for _, source := range r.sources {
		source.stop()
	}
	r.fetchers.Wait()
	r.client.CloseIdleConnections()
}

// Counts returns the totals since the registry was made.
func (r *Registry) Counts() Counts {
	c := &r.counters
	return Counts{
		Cached: c.cached.Load(), Verified: c.verified.Load(), Failed: c.failed.Load(), Shed: c.shed.Load(),
		FetchErrors: c.fetchErrors.Load(),
	}
}
