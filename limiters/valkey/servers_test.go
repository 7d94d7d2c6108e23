package valkey

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	valkeygo "github.com/valkey-io/valkey-go"

	"headgate.dev/headgate/limiters"
	"headgate.dev/headgate/test/rig"
)

// patience is generous, as it is only used up when something is wrong.
const patience = 30 * time.Second

// The tests share their servers, which start when they are first needed. Each test has a prefix of its own.
var (
	servers   *rig.Rig
	serversMu sync.Mutex
	prefixes  atomic.Int64

	standalone = sync.OnceValues(startStandalone)
	cluster    = sync.OnceValues(func() (*rig.ValkeyCluster, error) {
		serversMu.Lock()
		defer serversMu.Unlock()
		return servers.StartValkeyCluster(context.Background(), 3, rig.ValkeyOptions{})
	})
)

func startStandalone() (*rig.Valkey, error) {
	serversMu.Lock()
	defer serversMu.Unlock()
	return servers.StartValkey(context.Background(), rig.ValkeyOptions{})
}

func TestMain(m *testing.M) {
	var err error
	if servers, err = rig.New(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer servers.Close()
	m.Run()
}

// site is one test's part of a server or a cluster.
type site struct {
	t           *testing.T
	url, prefix string
	client      valkeygo.Client
}

func newSite(t *testing.T, url string, client valkeygo.Client) *site {
	return &site{t, url, fmt.Sprint("test", prefixes.Add(1), ":"), client}
}

func standaloneSite(t *testing.T) *site {
	t.Helper()
	server, err := standalone()
	check(t, err)
	return newSite(t, server.URL, server.Client)
}

func clusterSite(t *testing.T) *site {
	t.Helper()
	shards, err := cluster()
	check(t, err)
	return newSite(t, shards.URL, shards.Client)
}

// open returns a store that is connected, as one more process would have it.
func (s *site) open() *Store { return s.openWith(countersScript) }

func (s *site) openWith(counters *script) *Store {
	s.t.Helper()
	store, err := start(Options{URL: s.url, Prefix: s.prefix, Timeout: patience, Log: slog.New(slog.DiscardHandler)}, counters)
	check(s.t, err)
	s.t.Cleanup(func() { store.Close() })
	<-store.tried
	check(s.t, store.Err())
	return store
}

func (s *site) key(c limiters.Claim) string {
	id := newCounterID(c.Rule.Shape().ID, c.Partition)
	return string(appendKey(nil, s.prefix, &id))
}

// do runs a command on one key.
func (s *site) do(command, key string, args ...string) valkeygo.ValkeyResult {
	return s.client.Do(context.Background(), s.client.B().Arbitrary(command).Keys(key).Args(args...).Build())
}

// inOneBatch decides requests as if they had all come during the last round trip.
func inOneBatch(s *Store, batch ...*request) {
	s.mu.Lock()
	for _, r := range batch {
		r.done = make(chan struct{}, 1)
		if r.err = s.down; r.err == nil {
			s.waiting.requests = append(s.waiting.requests, r)
		} else {
			r.done <- struct{}{}
		}
	}
	s.wakeWorkerLocked()
	s.mu.Unlock()
	for _, r := range batch {
		r.err = s.await(r)
	}
}

// flush returns once the store has had this process's refunds and renewals.
func flush(s limiters.Store) error {
	_, err := s.Do(context.Background(), limiters.Peek, []limiters.Claim{claim(perHour("flush", 1), "", 1)})
	return err
}

func claim(rule *limiters.Rule, key any, cost int64) limiters.Claim {
	return limiters.Claim{Rule: rule, Partition: limiters.HashID(fmt.Append(nil, key)), Cost: cost}
}

func perHour(name string, limit int64) *limiters.Rule {
	return limiters.MustRule(name, limiters.FixedWindow{Limit: limit, Window: time.Hour})
}

// rulesOf returns a rule of each algorithm, with all permits back within a period.
func rulesOf(limit int64, period time.Duration, queue limiters.Queue) map[string]*limiters.Rule {
	return map[string]*limiters.Rule{
		"TokenBucket":   limiters.MustRule("", limiters.TokenBucket{Limit: limit, TokensPerPeriod: max(limit, 1), Period: period, Queue: queue}),
		"FixedWindow":   limiters.MustRule("", limiters.FixedWindow{Limit: limit, Window: period, Queue: queue}),
		"SlidingWindow": limiters.MustRule("", limiters.SlidingWindow{Limit: limit, Window: period, Queue: queue}),
		"Concurrency":   limiters.MustRule("", limiters.Concurrency{Limit: limit, LeaseTimeout: period, RetryAfter: period, Queue: queue}),
	}
}

func hourly(limit int64) map[string]*limiters.Rule {
	return rulesOf(limit, time.Hour, limiters.Queue{})
}

// caller is one process's gate.
type caller struct {
	*limiters.Gate
	t     *testing.T
	store limiters.Store
}

func newCaller(t *testing.T, store limiters.Store) *caller {
	return &caller{limiters.NewGate(store, limiters.GateOptions{}), t, store}
}

// ask makes a request that does not wait, and returns its answered claims.
func (c *caller) ask(want bool, claims ...limiters.Claim) []limiters.Claim {
	c.t.Helper()
	claims = slices.Clone(claims)
	verdict, err := c.Acquire(c.t.Context(), claims)
	check(c.t, err)
	equal(c.t, "granted", verdict.Granted, want)
	return claims
}

func (c *caller) remaining(of limiters.Claim) int64 {
	c.t.Helper()
	claims := []limiters.Claim{of}
	_, err := c.store.Do(c.t.Context(), limiters.Peek, claims)
	check(c.t, err)
	return claims[0].Remaining
}

func (c *caller) refund(claims []limiters.Claim) {
	c.t.Helper()
	check(c.t, c.Refund(c.t.Context(), claims))
	check(c.t, flush(c.store))
}

var check, eventually = rig.Must, rig.Eventually

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %#v, want %#v", what, got, want)
	}
}
