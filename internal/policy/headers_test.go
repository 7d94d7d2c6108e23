package policy

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"headgate.dev/headgate/api/v1alpha1"
)

const roomy = "fixedWindow: {limit: 1000, window: 1h}"

func sending(list HeaderList, headers ...string) Request {
	return with(get("/", headers...), func(r *Request) { r.SentHeaders = list })
}

func TestThePartsOfAPolicyThatReadHeaders(t *testing.T) {
	limit := func(fields string) string { return "limits: [{name: l, " + fields + ", " + roomy + "}]" }
	const verifying = "jwt: {issuer: i, jwksURI: 'https://id.example/keys'}, "
	for spec, want := range map[string]string{
		limit("by: [{query: q}, {pathSegment: 1}, {principal: {}}, {header: Host}]"):                                           "",
		limit("by: [{header: X-B}, {cookie: c}, {clientIP: {}}, {header: x-a}]"):                                               "cookie x-a x-b x-forwarded-for",
		limit("when: {headers: {X-A: [v]}, hasHeaders: [b, x-a], missingHeaders: [c]}"):                                        "b c x-a",
		limit("when: {clientIPs: [10.0.0.1]}"):                                                                                 "x-forwarded-for",
		limit(`costExpression: 'int(request.headers.n)'`):                                                                      "n",
		limit(`finalCostExpression: 'int(response.headers[response.trailers.n])'`):                                             "",
		limit("overrides: [{name: o, when: {hasHeaders: [a]}, by: [{header: b}], " + roomy + "}]"):                             "a b",
		"exempt: [{hasHeaders: [a]}], " + limit("cost: 1"):                                                                     "a",
		"limits: [{name: l, by: [{header: a}], unlimited: {}}]":                                                                "",
		"limits: [{name: l, by: [{header: a}], unlimited: {}, overrides: [{name: o, when: {methods: [GET]}, " + roomy + "}]}]": "a",
		verifying + limit("by: [{jwtClaim: sub}]"):                                                                             "authorization x-forwarded-for",
		verifying + limit("when: {claims: {plan: [a]}}"):                                                                       "authorization x-forwarded-for",
		verifying + limit("when: {cel: has(jwt.sub)}"):                                                                         "authorization x-forwarded-for",
		"jwt: {issuer: i, verifiedByEnvoy: true}, " + limit("by: [{jwtClaim: sub}]"):                                           "",
	} {
		if got, err := compile(t, "api", "{"+spec+"}").Headers(); strings.Join(got, " ") != want || err != nil {
			t.Errorf("%s reads %q (error: %v), want %q", spec, got, err, want)
		}
	}
}

func TestTheHeadersThatAnExpressionReads(t *testing.T) {
	for expression, want := range map[string]string{
		`request.headers["X-A"] == request.headers.b`:                                "b x-a",
		`has(request.headers.a) && "b" in request.headers`:                           "a b",
		`request.method == "PUT" ? request.headers.a == "" : has(request.headers.b)`: "a b",
		`["x"].exists(v, {"k": [request.headers.a]}.k[0] == v)`:                      "a",
		`[1].exists(request, .request.headers.a == "")`:                              "a",
		`request.headers[":scheme"] == request.headers.host`:                         ":scheme",
		`request.headers[""] == request.headers["no such, name"]`:                    "",
		`request.cookies[request.host] == client.ip`:                                 "cookie x-forwarded-for",
		`[{}].exists(jwt, size(jwt) == 0)`:                                           "",
		`request.headers["x-" + request.method] == ""`:                               computedName,
		`request.method in request.headers`:                                          computedName,
		`request.headers.exists(name, name.startsWith("x-"))`:                        computedName,
		`size(request.headers) > 9`:                                                  computedName,
		`[request.headers][0].a == ""`:                                               computedName,
		`dyn(request.headers).a == ""`:                                               computedName,
		`(true ? request.headers : context).a == ""`:                                 computedName,
		`{"a": ""} == request.headers`:                                               computedName,
	} {
		p := compile(t, "api", fmt.Sprintf("{jwt: {issuer: i, verifiedByEnvoy: true}, limits: [{name: l, when: {cel: '%s'}, %s}]}", expression, roomy))
		if _, err := p.Headers(); strings.Join(p.headers, " ") != want || (err != nil) != (want == computedName) {
			t.Errorf("%s reads %q (error: %v), want %q", expression, p.headers, err, want)
		}
	}
}

// A new field that inputsOf does not know of could read a header unnoticed.
func TestEveryFieldOfAMatchAndAKeyIsAnInput(t *testing.T) {
	var key [1]v1alpha1.Key
	var when v1alpha1.Match
	spec := &v1alpha1.RateLimitPolicySpec{Limits: []v1alpha1.Limit{{By: key[:], When: &when}}}
	reads := map[expressionText][]input{{"request.host", onRequests}: {{variable: "request.host"}}}
	for _, part := range []any{&key[0], &when} {
		for field, value := range reflect.ValueOf(part).Elem().Fields() {
			samples := []any{"request.host", []string{"a"}, map[string][]string{"a": nil}}
			if field.Type.Kind() == reflect.Pointer {
				samples = append(samples, reflect.New(field.Type.Elem()).Interface())
			}
			value.Set(reflect.ValueOf(samples[slices.IndexFunc(samples, func(s any) bool { return reflect.TypeOf(s) == field.Type })]))
			if inputs := inputsOf(spec, reads); len(inputs) != 1 {
				t.Errorf("%s has the inputs %v", field.Name, inputs)
			}
			value.SetZero()
		}
	}
}

func TestAPolicysOwnHeadersDecideAsAllDo(t *testing.T) {
	const spec = `{trustedProxies: [192.0.2.1], exempt: [{headers: {a: ["1"]}, missingHeaders: [b]}], limits: [
  {name: one, when: {cel: '"c" in request.headers || request.cookies.k == "1"'}, by: [{clientIP: {}}], quota: {limit: 90}},
  {name: two, by: [{header: d}], ifMissing: Deny, costExpression: size(request.headers.e), quota: {limit: 90},
   overrides: [{name: o, when: {hasHeaders: [f]}, by: [{cookie: k}], quota: {limit: 40}}]}]}`
	all, few := newFixture(t, spec), newFixture(t, spec)
	names, _ := few.Policies()[0].Headers()
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		headers := slices.DeleteFunc([]string{"a: 1", "b: 1", "c: 1", "d: 1", "d: 2", "e: 11", "f: 1", "g: 1", "cookie: k=1", "x-forwarded-for: 10.0.0.1"},
			func(string) bool { return random.IntN(2) == 0 })
		request := sending(HeaderList(strings.Join(names, ",")), headers...)
		request.Headers = slices.DeleteFunc(request.Headers, func(f Field) bool { return !slices.Contains(names, f.Name) })
		want, got := all.send(get("/", headers...)), few.send(request)
		if got.Verdict != want.Verdict || got.Denial != want.Denial || got.Balance.Remaining != want.Balance.Remaining {
			t.Fatalf("%q: got %+v, want %+v", headers, got.Decision, want.Decision)
		}
	}
}

func TestAListHasWholeNamesInAnyOrder(t *testing.T) {
	for list, want := range map[HeaderList]bool{
		"key,x-plan": true, "a,key,m,x-plan,z": true, "x-plan,a,key": true,
		"key": false, "x-plan": false, "x-key,x-plan": false, "key,x-plans": false, ",": false,
	} {
		if got := list.hasAll([]string{"key", "x-plan"}); got != want {
			t.Errorf("%q: got %t", list, got)
		}
	}
}

func TestAnUnsentHeaderRefusesAndChargesNothing(t *testing.T) {
	const once = "{name: once, fixedWindow: {limit: 1, window: 1h}}"
	for spec, want := range map[string]string{
		"limits: [" + once + ", {name: l, by: [{header: b}], ifMissing: Skip, " + roomy + "}]":    "headers=b sent=a refused=true",
		"{exempt: [{missingHeaders: [a, b, c]}], limits: [" + once + "]}":                         `headers=b,c sent=a refused=true fix="run headgate wire again, and add`,
		"limits: [" + once + ", {name: l, costExpression: size(request.headers), " + roomy + "}]": "without --send-header",
	} {
		f := newFixture(t, spec)
		f.options.AllowUnknown = true
		if c := f.expect(sending("a"), UnknownPolicy, UnknownPolicy); c.Answer.Status != 500 || f.UnknownNames() != 2 {
			t.Errorf("%s: the status is %d, and the count %d", spec, c.Answer.Status, f.UnknownNames())
		}
		if log := f.log.String(); strings.Count(log, "policy=default/api") != 1 || !strings.Contains(log, want) {
			t.Errorf("%s: want one line with %q, got:\n%s", spec, want, log)
		}
		f.expect(get("/", "a: 1", "b: 1", "c: 1"), Allowed, Denied)
	}
}

func TestAnUnsentHeaderConcernsOnlyThePoliciesThatApply(t *testing.T) {
	f := newFixture(t, "limits: [{name: l, by: [{header: b}], "+roomy+"}]")
	f.expect(with(sending("a"), func(r *Request) { r.Context = nil }), Allowed)
	if f.expect(sending("a,b"), Allowed); f.log.Len() > 0 {
		t.Errorf("the log has %q", &f.log)
	}
}

func TestAnUnsentHeaderSkipsShadowLimitsAndNoOthers(t *testing.T) {
	f := newFixture(t, `limits: [{name: blind, mode: Shadow, by: [{header: b}], ifMissing: Deny, `+refuseAll+`},
  {name: sighted, mode: Shadow, by: [{header: a}], `+refuseAll+`}, {name: once, fixedWindow: {limit: 1, window: 1h}}]`)
	if c := f.expect(sending("a"), Allowed, Denied); c.ShadowDenial.Limit != "sighted" {
		t.Errorf("the shadow denial is %+v", c.ShadowDenial)
	}
	if c := f.expect(get("/"), Denied); c.ShadowDenial.Limit != "blind" {
		t.Errorf("with all headers, the shadow denial is %+v", c.ShadowDenial)
	}
	if log := f.log.String(); !strings.Contains(log, "headers=b sent=a refused=false") || f.UnknownNames() != 0 || f.UnsentHeaders() != 2 {
		t.Errorf("%d of %d were counted as refused, and the log has %q", f.UnknownNames(), f.UnsentHeaders(), log)
	}

	f.edit("{mode: Shadow, exempt: [{hasHeaders: [b]}], limits: [{name: l, " + refuseAll + "}]}")
	if c := f.expect(sending("a"), Allowed); c.ShadowDenial.Limit != "" {
		t.Errorf("behind an exemption that cannot be told, the shadow denial is %+v", c.ShadowDenial)
	}
}
