package policy

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func window(limit int) string {
	return fmt.Sprintf("limits: [{name: l, fixedWindow: {limit: %d, window: 1m}}]", limit)
}

func TestWhichPoliciesApply(t *testing.T) {
	inNamespace := func(namespace, names string) Request {
		return with(routed(names), func(r *Request) { r.Route.Namespace = namespace })
	}
	for _, tc := range []struct {
		request Request
		want    string
	}{
		{routed(""), "default/all default/every"},
		{routed(" shop/api ,, api,default/api, every"), "default/all default/every shop/api default/api"},
		{inNamespace("shop", "shop/api,api"), "default/all default/every shop/api default/api"},
		{inNamespace("bank", "shop/api"), "unknown"},
		{routed("api,typo"), "unknown"},
		{routed("only"), "unknown"},
	} {
		f := newFixture(t, window(1))
		f.Swap([]*Policy{
			compile(t, "api", window(1)), compile(t, "shop/api", window(1)), compile(t, "shop/only", window(1)),
			compile(t, "every", "global: true\n"+window(1)), compile(t, "all", "global: true\n"+window(1)),
		})
		c := f.send(tc.request)
		var got []string
		for _, t := range c.tiers {
			got = append(got, t.limit.policy.name)
		}
		if c.Verdict == UnknownPolicy && c.Answer.Status == 500 {
			got = append(got, "unknown")
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%v: got %v, want %v", tc.request.Context, got, tc.want)
		}
	}
}

func TestAnUnknownNameIsLoggedAndMayBeIgnored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, window(1))
		f.expect(routed("typo,api"), UnknownPolicy, UnknownPolicy)
		f.options.AllowUnknown = true
		time.Sleep(10 * time.Second)
		f.expect(routed("typo,api"), Allowed, Denied)
		if got := strings.Count(f.log.String(), "policy=typo"); got != 2 {
			t.Errorf("logged %d times, want once in each 10s:\n%s", got, &f.log)
		}
	})
}

func TestTheAnswerJoinsAllLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, window(1))
		f.Swap([]*Policy{
			compile(t, "api", `
limits:
- {name: roomy, fixedWindow: {limit: 9, window: 1d}}
- {name: hour, fixedWindow: {limit: 1, window: 1h}}`),
			compile(t, "all", "global: true\nresponse: {status: 503, headers: {X-A: ' b '}}\n"+window(1)),
		})
		f.expect(get("/"), Allowed)
		time.Sleep(time.Second)
		c := f.expect(get("/"), Denied)
		want := Decision{
			Verdict: Denied, RetryAfter: time.Hour - time.Second,
			Balance: Balance{Limit: 1, Reset: time.Hour - time.Second}, HasBalance: true,
			Denial: Denial{"default/all", "l", sharedPartition},
			Answer: &Answer{
				Status: 503, ContentType: "application/problem+json", Headers: []Field{{"x-a", "b"}},
				Body:    `{"title":"Service Unavailable","status":503,"detail":"The request exceeds the rate limit l.","limit":"l"}` + "\n",
				Message: "The request exceeds the rate limit l.",
			},
		}
		if !reflect.DeepEqual(c.Decision, want) {
			t.Errorf("got %+v %+v\nwant %+v %+v", c.Decision, c.Answer, want, want.Answer)
		}
		if got := c.claims[1].Remaining; got != 8 {
			t.Errorf("the refusal left %d of the roomy limit, want 8", got)
		}
	})
}

func TestCosts(t *testing.T) {
	f := newFixture(t, `limits: [{name: l, costExpression: int(request.query.n), fixedWindow: {limit: 10, window: 1h}}]`)
	for _, step := range []struct {
		n         string
		verdict   Verdict
		remaining int64
		retry     bool
	}{
		{"0", Allowed, 10, false},
		{"4", Allowed, 6, false},
		{"-3", Allowed, 5, false},
		{"junk", Allowed, 4, false},
		{"5", Denied, 4, true},
		{"11", Denied, 4, false},
		{"9223372036854775807", Denied, 4, false},
		{"4", Allowed, 0, false},
		{"0", Denied, 0, true},
	} {
		if c := f.expect(get("/?n="+step.n), step.verdict); c.Balance.Remaining != step.remaining || (c.RetryAfter > 0) != step.retry {
			t.Errorf("cost %s: %+v, want %+v", step.n, c.Decision, step)
		}
	}
	if got := f.Policies()[0].limits[0].counts.ExpressionErrors.Load(); got != 2 {
		t.Errorf("counted %d errors, want 2", got)
	}
}

func TestRepeatingAValueCutsNoCost(t *testing.T) {
	for _, tc := range []struct {
		expression string
		request    Request
		cost       int64
	}{
		{`request.query.expand != "" ? 50 : 1`, get("/?expand=a&expand=b"), 50},
		{`int(request.headers.n)`, get("/", "n: 2,7,junk"), 7},
		{`int(request.query.n)`, get("/?" + strings.Repeat("n=1&n=2&", 200) + "n=9&n=1"), 9},
		{`size(request.headers.ids.split(","))`, get("/", "ids: a,a,a,a"), 4},
	} {
		f := newFixture(t, fmt.Sprintf("limits: [{name: l, costExpression: '%s', fixedWindow: {limit: 100, window: 1h}}]", tc.expression))
		if got := 100 - f.send(tc.request).Balance.Remaining; got != tc.cost {
			t.Errorf("%s cost %d, want %d", tc.expression, got, tc.cost)
		}
	}
}

func TestAQueryIsDecodedOnce(t *testing.T) {
	f := newFixture(t, `limits: [{name: l, when: {cel: 'request.query.exists(k, request.query[k] == "x")'}, `+refuseAll+`}]`)
	path := "/?"
	for i := range 2000 {
		path += fmt.Sprintf("+%d=+&", i)
	}
	if c := f.expect(get(path), Allowed); len(c.text) > len(path) {
		t.Errorf("decoded %d bytes of a path of %d", len(c.text), len(path))
	}
}

func TestTheFirstPolicyThatRefusesAnswers(t *testing.T) {
	f := newFixture(t, window(1))
	f.Swap([]*Policy{
		compile(t, "first", "response: {rateLimitHeaders: false}\n"+window(1)),
		compile(t, "roomy", window(9)),
		compile(t, "keyed", `limits: [{name: l, by: [{header: k}], ifMissing: Deny, fixedWindow: {limit: 9, window: 1m}}]`),
	})
	f.expect(routed("first,keyed"), MissingKey)
	f.expect(routed("first"), Allowed)
	f.expect(routed("first,keyed"), Denied)
	f.expect(routed("keyed,first"), MissingKey)
	if c := f.expect(routed("roomy,first"), Denied); c.HasBalance {
		t.Errorf("a denial without rate limit headers shows %+v", c.Balance)
	}
}

func TestShadowNeverShows(t *testing.T) {
	f := newFixture(t, `
mode: Shadow
limits:
- {name: rate, fixedWindow: {limit: 1, window: 1m}, queue: {limit: 5}}
- {name: keyed, when: {paths: [/keyed]}, by: [{header: k}], ifMissing: Deny, fixedWindow: {limit: 1, window: 1m}}`)
	if c := f.expect(get("/"), Allowed, Allowed); c.HasBalance || c.RetryAfter != 0 || c.ShadowDenial.Limit != "rate" || c.Denial.Limit != "" {
		t.Errorf("got %+v, want only a shadow denial", c.Decision)
	}
	if c := f.expect(get("/keyed"), Allowed); c.ShadowDenial.Limit != "keyed" {
		t.Errorf("got %+v, want a shadow denial for the missing key", c.Decision)
	}
}

func TestWhichEditsKeepUsage(t *testing.T) {
	const before = `limits: [{name: l, by: [{header: A}, {header: b}], tokenBucket: {limit: 2, tokensPerPeriod: 1, period: 1h}}]`
	for _, tc := range []struct {
		from, to  string
		remaining int64
	}{
		{"limit: 2", "limit: 5", 2},
		{"tokensPerPeriod: 1", "tokensPerPeriod: 2", 0},
		{"1h", "60m", 0},
		{"{header: A}, {header: b}", "{header: b}, {header: a}", 0},
		{"name: l,", "name: first, unlimited: {}}, {name: l, queue: {limit: 1},", 0},
		{"1h", "2h", 1},
		{"name: l", "name: m", 1},
		{"{header: b}", "{query: b}", 1},
	} {
		f := newFixture(t, "mode: Shadow\n"+before)
		request := get("/?b=2", "a: 1", "b: 2")
		f.expect(request, Allowed, Allowed)
		f.edit(strings.Replace(before, tc.from, tc.to, 1))
		if got := f.send(request).Balance.Remaining; got != tc.remaining {
			t.Errorf("%s to %s: %d left, want %d", tc.from, tc.to, got, tc.remaining)
		}
	}
}

func TestCountsOutliveEdits(t *testing.T) {
	f := newFixture(t, window(1))
	f.expect(get("/"), Allowed, Denied)
	f.edit(window(2))
	f.expect(get("/"), Allowed, Denied, Denied)
	counts := f.Policies()[0].limits[0].counts
	if got := [...]uint64{counts.Allowed.Load(), counts.Denied.Load(), f.Checks(Allowed), f.Checks(Denied)}; got != [...]uint64{2, 3, 2, 3} {
		t.Errorf("got %v", got)
	}
}

func TestALeaseOutlivesAnEditAndIsReleasedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, `limits: [{name: l, concurrency: {limit: 1, leaseTimeout: 10s}}]`)
		ticket := string(f.expect(get("/"), Allowed).Ticket)
		f.edit(`limits: [{name: l, concurrency: {limit: 1, retryAfter: 7s}}]`)
		time.Sleep(9 * time.Second)
		err := f.Renew(t.Context(), ticket)
		time.Sleep(9 * time.Second)
		if got := f.expect(get("/"), Denied).RetryAfter; got != 7*time.Second {
			t.Errorf("Retry-After is %v, want 7s", got)
		}
		err = errors.Join(err, f.Release(t.Context(), ticket, 0))
		f.expect(get("/"), Allowed)
		err = errors.Join(err, f.Release(t.Context(), ticket, 0))
		f.expect(get("/"), Denied)
		if err != nil {
			t.Error(err)
		}
	})
}

func TestUndoGivesBackEveryLimit(t *testing.T) {
	f := newFixture(t, `
limits:
- {name: a, concurrency: {limit: 1}}
- {name: b, slidingWindow: {limit: 1, window: 1h}}
- {name: c, tokenBucket: {limit: 1, tokensPerPeriod: 1, period: 1h}}`)
	if err := f.Undo(t.Context(), f.expect(get("/"), Allowed)); err != nil {
		t.Fatal(err)
	}
	f.expect(get("/"), Allowed, Denied)
}

func TestHowAWaitEnds(t *testing.T) {
	const spec = `limits: [{name: l, concurrency: {limit: 1}, queue: {limit: 1}}]`
	nothing := func(*fixture, context.CancelFunc) {}
	for name, tc := range map[string]struct {
		timeout time.Duration
		at1s    func(*fixture, context.CancelFunc)
		verdict Verdict
		after   time.Duration
	}{
		"maxWait":           {time.Hour, nothing, Denied, 10 * time.Second},
		"Envoy's timeout":   {5 * time.Second, nothing, Denied, 4500 * time.Millisecond},
		"a hang-up":         {time.Hour, func(_ *fixture, cancel context.CancelFunc) { cancel() }, Cancelled, time.Second},
		"a drain":           {time.Hour, func(f *fixture, _ context.CancelFunc) { f.Drain() }, Denied, time.Second},
		"shadow mode":       {time.Hour, func(f *fixture, _ context.CancelFunc) { f.edit("mode: Shadow\n" + spec) }, Allowed, time.Second},
		"another algorithm": {time.Hour, func(f *fixture, _ context.CancelFunc) { f.edit(window(0)) }, Denied, time.Second},
		"a higher limit":    {time.Hour, func(f *fixture, _ context.CancelFunc) { f.edit(strings.Replace(spec, "1", "2", 1)) }, Allowed, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, spec)
				f.expect(get("/"), Allowed)
				ctx, cancel := context.WithTimeout(t.Context(), tc.timeout)
				defer cancel()
				time.AfterFunc(time.Second, func() { tc.at1s(f, cancel) })
				c, began := &Check{Request: get("/")}, time.Now()
				err := f.Decide(ctx, c)
				if c.Verdict != tc.verdict || time.Since(began) != tc.after || (err != nil) != (tc.verdict == Cancelled) || f.Waiters() != 0 {
					t.Errorf("%s after %v (%v), want %s after %v", Verdicts[c.Verdict], time.Since(began), err, Verdicts[tc.verdict], tc.after)
				}
			})
		})
	}
}
