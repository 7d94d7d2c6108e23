package policy

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"
)

const operated = `
exempt: [{paths: [/healthz]}]
limits:
- {name: writes, when: {methods: [POST]}, fixedWindow: {limit: 9, window: 1h}}
- {name: all, fixedWindow: {limit: 100000, window: 1h}}
- name: client
  by: [{header: key}, {clientIP: {ipv4Prefix: 24}}]
  fixedWindow: {limit: 1, window: 1h}
  overrides: [{name: gold, when: {hasHeaders: [gold]}, fixedWindow: {limit: 5, window: 1h}}]`

func TestExplainSaysWhyAndChangesNothing(t *testing.T) {
	f := newFixture(t, operated)
	request := get("/", "key: k")
	f.expect(request, Allowed)
	e, err := f.Explain(t.Context(), &Check{Request: request})
	if err != nil {
		t.Fatal(err)
	}
	p := e.Policies[0]
	writes, all, client := p.Limits[0], p.Limits[1], p.Limits[2]
	got := fmt.Sprint(Verdicts[e.Verdict], " ", p.Because, " ", p.ClientIP, " ", writes.Mismatch, " ", all.Claim.Remaining, client.Overrides, client.Key, client.Claim.Fits)
	if want := "denied route 192.0.2.1 methods 99999 [{gold hasHeaders}] [{header:key k} {clientIP:24,64 192.0.2.0}] false"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if e, _ = f.Explain(t.Context(), &Check{Request: get("/healthz")}); e.Policies[0].Exempt != 0 {
		t.Error("the exemption does not show")
	}
	if e, _ = f.Explain(t.Context(), &Check{Request: routed("typo")}); len(e.Unknown) != 1 {
		t.Error("the unknown name does not show")
	}
	_, _ = f.Explain(t.Context(), &Check{Request: get("/", "key: other")})
	f.expect(get("/", "key: other"), Allowed)
	if counts := f.Policies()[0].limits[2].counts; counts.Allowed.Load() != 2 || counts.Denied.Load() != 0 || len(f.Top()) > 0 || f.log.Len() > 0 {
		t.Error("explaining left a mark")
	}
}

func TestInspectAndReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, operated)
		one, other := get("/", "key: a"), get("/", "key: b")
		f.expect(other, Allowed)
		partition := f.expect(one, Allowed, Denied).Denial.Partition
		byKey := Selector{Policy: "api", Key: []string{"a", "192.0.2.99"}}
		for _, s := range []Selector{byKey, {Policy: "default/api", Partition: &partition}} {
			counters, err := f.Inspect(t.Context(), s)
			var got []string
			for _, c := range counters {
				got = append(got, fmt.Sprint(c.Limit, c.Override, " ", c.Used, c.Remaining, c.Reset))
			}
			if want := []string{"writes 0 9 0s", "all 2 99998 1h0m0s", "client 1 0 1h0m0s", "clientgold 0 5 0s"}; err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %q (%v), want %q", got, err, want)
			}
		}
		reset := func(s Selector, want int) {
			if cleared, err := f.Reset(t.Context(), s, Everywhere); err != nil || cleared != want {
				t.Errorf("%+v cleared %d (%v), want %d", s, cleared, err, want)
			}
		}
		reset(byKey, 1)
		f.expect(one, Allowed)
		f.expect(other, Denied)
		reset(Selector{Policy: "api", Limit: "client"}, 2)
		if got := f.expect(other, Allowed).claims[0].State.Used; got != 4 {
			t.Errorf("the limit for all has %d used, want 4", got)
		}
		for _, s := range []Selector{{Policy: "nope", Limit: "all"}, {Policy: "api", Limit: "nope"}, {Policy: "api", Key: []string{"a"}}} {
			if _, err := f.Reset(t.Context(), s, Everywhere); !errors.Is(err, ErrNotFound) {
				t.Errorf("%+v: %v", s, err)
			}
		}
	})
}

func TestTopKeepsNoReplacedPolicyInMemory(t *testing.T) {
	spec := `limits: [{name: l, by: [{cel: request.path}], ` + refuseAll + `}]`
	f := newFixture(t, spec)
	f.expect(get("/"), Denied)
	replaced := weak.Make(f.Policies()[0])
	f.edit(spec)
	runtime.GC()
	if top := f.Top(); replaced.Value() != nil || len(top) != 1 || top[0].Limit != "l" {
		t.Errorf("the replaced policy is %p, and the top is %+v", replaced.Value(), top)
	}
}

func TestTopFindsTheMostRefusedInAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, `limits: [{name: l, by: [{pathSegment: 1}, {header: key}], `+refuseAll+`}]`)
		f.expect(get("/heavy", "key: secret"), Denied, Denied, Denied, Denied)
		time.Sleep(30 * time.Second)
		for i := range 20_000 {
			f.send(get(fmt.Sprint("/", i), "key: k"))
			if i%1000 == 0 {
				f.send(get("/heavy", "key: secret"))
			}
		}
		check := func(want uint64) {
			top := f.Top()
			if key := fmt.Sprint(top[0].Key); len(top) > topSets*topWays || top[0].Refusals != want || key != "[{pathSegment:1 heavy} {header:key ***}]" {
				t.Errorf("of %d, the first is %+v; want %d refusals", len(top), top[0], want)
			}
		}
		check(24)
		time.Sleep(30 * time.Second)
		check(20)
		time.Sleep(30 * time.Second)
		if top := f.Top(); len(top) > 0 {
			t.Errorf("%d are left after the window", len(top))
		}
	})
}
