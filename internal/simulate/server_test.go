package simulate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/limiters"
)

// call is a request. Its times are to the nanosecond, as the server orders things of one instant by chance.
type call struct {
	id, status        int
	start, duration   time.Duration
	method, peer, fee string
}

// fate is all that a client could tell.
type fate struct {
	verdict            policy.Verdict
	denial, shadow     policy.Denial
	waited, retryAfter time.Duration
}

func fateOf(c *policy.Check, waited time.Duration) fate {
	return fate{c.Verdict, c.Denial, c.ShadowDenial, waited, c.RetryAfter}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomSpec gives only its first limit a queue, as waiters that move between queues at one instant race in the server.
func randomSpec(random *rand.Rand) string {
	var limits []string
	for i := range 1 + random.IntN(3) {
		size, period := 2+random.IntN(8), fmt.Sprint(pick(random, 1009, 3001, 7013)+10*i, "ms")
		algorithm := pick(random,
			fmt.Sprintf("tokenBucket: {limit: %d, tokensPerPeriod: 2, period: %s}", size, period),
			fmt.Sprintf("fixedWindow: {limit: %d, window: %s}", size, period),
			fmt.Sprintf("slidingWindow: {limit: %d, window: %s, segments: 4}", size, period),
			fmt.Sprintf("quota: {limit: %d, per: Minute}", 10*size),
			fmt.Sprintf("concurrency: {limit: %d, leaseTimeout: %s}", size, pick(random, "2111ms", "31s")))
		fields := []string{
			fmt.Sprint("name: l", i), algorithm, pick(random, "", "by: [{clientIP: {}}]", "by: [{header: x-fee}], ifMissing: "+pick(random, "Skip", "Deny")),
			pick(random, "", "", "when: {methods: [POST]}"), pick(random, "", "", `costExpression: 'int(request.headers["x-fee"])'`),
		}
		if i == 0 {
			fields = append(fields, fmt.Sprintf("queue: {limit: %d, order: %s, maxWait: %s}",
				1+random.IntN(6), pick(random, "OldestFirst", "NewestFirst"), pick(random, "777ms", "4567ms", "1m")))
		} else {
			fields = append(fields, pick(random, "", "mode: Shadow"))
		}
		if !strings.HasPrefix(algorithm, "concurrency") {
			fields = append(fields, pick(random, "", "finalCostExpression: 'response.code == 200 ? 0 : 3'"))
		}
		limits = append(limits, "{"+strings.Join(slices.DeleteFunc(fields, func(f string) bool { return f == "" }), ", ")+"}")
	}
	return "{limits: [" + strings.Join(limits, ", ") + "]}"
}

func randomCalls(random *rand.Rand) []call {
	calls := make([]call, 200)
	for i := range calls {
		calls[i] = call{
			id: i, status: pick(random, 200, 500), start: time.Duration(random.Int64N(int64(70 * time.Second))),
			duration: time.Duration(1 + random.Int64N(pick[int64](random, 1e9, 1e9, 8e9, 50e9))),
			method:   pick(random, "GET", "POST"), peer: pick(random, "192.0.2.1", "192.0.2.2"), fee: pick(random, "", "0", "1", "1", "2"),
		}
	}
	return calls
}

// serve gives the calls to an engine on the real clock, each in its own goroutine, as the server does.
func serve(t *testing.T, options Options, calls []call) (began time.Time, _ []fate) {
	fates := make([]fate, len(calls))
	synctest.Test(t, func(t *testing.T) {
		began = time.Now()
		engine := policy.NewEngine(policy.Options{
			Store: limiters.NewMemory(limiters.MemoryOptions{}), RootNamespace: "default", MaxWaiters: options.MaxWaiters, Log: slog.Default(),
		})
		engine.Swap(options.Policies)
		var running sync.WaitGroup
		for _, c := range calls {
			running.Go(func() {
				var err error
				if fates[c.id], err = c.send(engine, options); err != nil {
					t.Error(err)
				}
			})
		}
		running.Wait()
	})
	return began, fates
}

func (c call) send(engine *policy.Engine, options Options) (f fate, err error) {
	time.Sleep(c.start)
	check := &policy.Check{Request: policy.Request{
		Method: c.method, Peer: c.peer, Headers: []policy.Field{{Name: "x-fee", Value: c.fee}}, Context: []policy.Field{{Name: "policy", Value: "api"}},
	}}
	ctx, cancel := context.WithTimeout(context.Background(), options.Timeout)
	defer cancel()
	arrived := time.Now()
	err = engine.Decide(ctx, check)
	f, ctx = fateOf(check, time.Since(arrived)), context.Background()
	ticket, left := string(check.Ticket), c.duration
	for ; ticket != "" && left > options.RenewEvery; left -= options.RenewEvery {
		time.Sleep(options.RenewEvery)
		err = errors.Join(err, engine.Renew(ctx, ticket))
	}
	if time.Sleep(left); ticket != "" {
		err = errors.Join(err, engine.Release(ctx, ticket, 0))
	}
	if len(check.Bill) > 0 {
		synctest.Wait() // a release and a final cost race in the server; here the waiters that were served go first
		err = errors.Join(err, engine.Settle(ctx, string(check.Bill), &policy.Response{Code: c.status}))
	}
	return f, err
}

// logOf is in the order in which the calls ended.
func logOf(began time.Time, calls []call) io.Reader {
	var log strings.Builder
	for _, c := range slices.SortedFunc(slices.Values(calls), func(a, b call) int { return int(a.start + a.duration - b.start - b.duration) }) {
		log.WriteString(line(0, "start_time", began.Add(c.start), "duration", (float64(c.duration)+0.5)/1e6, "path", fmt.Sprint(c.id),
			"method", c.method, "downstream_remote_address", c.peer, "x-fee", c.fee, "response_code", c.status))
	}
	return strings.NewReader(log.String())
}

func TestASimulationGivesTheServersVerdicts(t *testing.T) {
	type kind struct{ allowed, waited bool }
	kinds := map[kind]int{}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		spec, calls := randomSpec(random), randomCalls(random)
		began, want := serve(t, optionsFor(t, spec), calls)
		got := map[string]fate{}
		_, err := newReplay(optionsFor(t, spec), func(r *request, waited time.Duration) {
			got[r.entry.Path] = fateOf(&r.check, waited)
		}).play(logOf(began, calls))
		must(t, err)
		expect(t, len(got), len(want))
		for id, want := range want {
			kinds[kind{want.verdict == policy.Allowed, want.waited > 0}]++
			if got := got[fmt.Sprint(id)]; got != want {
				t.Fatalf("seed %d, %s\n%+v\ngot  %+v\nwant %+v", seed, spec, calls[id], got, want)
			}
		}
	}
	if len(kinds) != 4 {
		t.Errorf("not every kind of outcome came up: %v", kinds)
	}
}
