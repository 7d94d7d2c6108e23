package policy

import (
	"fmt"
	"testing"
)

func TestFinalCosts(t *testing.T) {
	metadata := func() (map[string]any, error) { return map[string]any{"llm": map[string]any{"tokens": 6.2}}, nil }
	for _, tc := range []struct {
		expression string
		response   Response
		want       int64
	}{
		{`response.code == 401 ? 1 : 0`, Response{Code: 200}, 0},
		{`response.code == 401 ? 1 : 0`, Response{}, 3},
		{`has(response.headers.cost) ? 1 : 0`, Response{}, 3},
		{`int(response.headers["X-Cost"])`, Response{Headers: []Field{{"x-cost", "40"}}}, 40},
		{`int(response.headers["x-cost"])`, Response{Headers: []Field{{"x-cost", "-1"}}}, 3},
		{`int(response.headers["x-cost"])`, Response{Code: 200}, 3},
		{`int(response.trailers["x-cost"])`, Response{Headers: []Field{{"x-cost", "1"}}, Trailers: []Field{{"x-cost", "9"}}}, 9},
		{`metadata.llm.tokens`, Response{Metadata: metadata}, 7},
	} {
		spec := fmt.Sprintf("limits: [{name: l, cost: 3, finalCostExpression: '%s', fixedWindow: {limit: 100, window: 1h}}]", tc.expression)
		f := newFixture(t, spec)
		bill := string(f.expect(get("/"), Allowed).Bill)
		f.edit(spec)
		for range 2 {
			if err := f.Settle(t.Context(), bill, &tc.response); err != nil {
				t.Fatal(err)
			}
		}
		f.Flush()
		if got := 100 - 3 - f.send(get("/")).Balance.Remaining; got != tc.want {
			t.Errorf("%s on %+v cost %d, want %d", tc.expression, tc.response, got, tc.want)
		}
	}
}

func TestOnlyAGrantedRequestGetsABill(t *testing.T) {
	f := newFixture(t, `limits: [{name: l, finalCostExpression: "0", fixedWindow: {limit: 1, window: 1h}}]`)
	bill := string(f.expect(get("/"), Allowed).Bill)
	if c := f.expect(get("/"), Denied); len(c.Bill) > 0 {
		t.Error("a refused request has a bill")
	}
	f.edit(`limits: [{name: l, fixedWindow: {limit: 1, window: 1h}}]`)
	if err := f.Settle(t.Context(), bill, &Response{}); err != nil {
		t.Fatal(err)
	}
	f.Flush()
	f.expect(get("/"), Denied) // with the expression gone, the first charge stands
}

func TestOnlyAKeyedQuotaIsSharedWithItsOverrides(t *testing.T) {
	for by, want := range map[string]int64{"[{clientIP: {}}]": 3, "[]": 4} {
		f := newFixture(t, fmt.Sprintf(`limits: [{name: l, by: %s, quota: {limit: 2, per: Year},
			overrides: [{name: gold, when: {paths: [/gold]}, quota: {limit: 5, per: Year, timeZone: UTC}}]}]`, by))
		f.expect(get("/"), Allowed)
		if got := f.send(get("/gold")).Balance.Remaining; got != want {
			t.Errorf("by %s: %d left, want %d", by, got, want)
		}
	}
}
