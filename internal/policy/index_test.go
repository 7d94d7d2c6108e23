package policy

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// dice makes matches and requests from so few words that they often meet.
type dice struct{ *rand.Rand }

func (d dice) pick(words string) string {
	all := strings.Fields(words)
	return all[d.IntN(len(all))]
}

func (d dice) some(words string) (picked []string) {
	for range 1 + d.IntN(2) {
		picked = append(picked, d.pick(words))
	}
	return picked
}

func (d dice) match() string {
	fields := map[string]any{
		"methods":        d.some("GET post PUT"),
		"hosts":          d.some("a.b *.b *.a.b c.a.b [::1]"),
		"paths":          d.some("/ /a /a/b /ab /b"),
		"pathPrefixes":   d.some("/ /a /a/b /ab /b /a/b/c"),
		"pathRegex":      d.pick(`/a/.* ^/a/b.* (?i)/A/B /a/b|/ab a/b/ .*b /a/\x{FFFD}/c /a/b*`),
		"headers":        map[string]any{d.pick("x y host"): d.some("1 2 3 1,2 a.b")},
		"claims":         map[string]any{d.pick("role org.id"): d.some("1 2 3")},
		"hasHeaders":     append(d.some("x y z"), d.some("p q r s t u host")...),
		"missingHeaders": d.some("x y"),
		"clientIPs":      d.some("10.0.0.0/8 192.0.2.1 192.0.2.0/25 192.0.2.128/25 0.0.0.0/0 2001:db8::/32 2001:db8::1 ::/0"),
		"principals":     d.some("p q"),
		"cel":            d.pick(`request.headers.x=="1" int(request.headers.y)>1`),
	}
	match := map[string]any{}
	for range 1 + d.IntN(3) {
		name := d.pick("methods hosts paths pathPrefixes pathRegex headers claims hasHeaders missingHeaders clientIPs principals cel")
		match[name] = fields[name]
	}
	text, _ := json.Marshal(match)
	return string(text)
}

func (d dice) request() Request {
	r := get(d.pick("/ /a /a/b /ab /A/b /a/b/c/d /b/../a /a/%ff/c //a/bb?x"), "x-forwarded-for: "+d.pick("192.0.2.1 junk"))
	r.Method, r.Host, r.Principal = d.pick("GET POST put HEAD"), d.pick("a.b C.a.b:1 .b b [::1]"), d.pick("p q r")
	r.Peer = d.pick("10.0.0.1 192.0.2.1 192.0.2.200 ::ffff:192.0.2.2 2001:db8::1 2001:db9::1 junk")
	for range d.IntN(4) {
		r.Headers = append(r.Headers, Field{d.pick("x y z"), d.pick("1 2 3 1,2 2,1 1,1 ,1 1,2,3")})
	}
	payload := map[string]any{"iss": "i", "role": []any{d.pick("1 2 4"), d.pick("3 4")}, "org": map[string]any{"id": d.pick("1 2 4")}}
	r.Metadata = func() (map[string]any, error) {
		return map[string]any{jwtAuthnNamespace: map[string]any{"payload": payload}}, nil
	}
	return r
}

func TestAnIndexFindsTheFirstMatchThatHolds(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(1, 2))}
	engine, found := &Engine{}, map[int]int{}
	for range 50 {
		var matches, overrides []string
		for i := range 1 + d.IntN(24) {
			matches = append(matches, d.match())
			overrides = append(overrides, fmt.Sprintf("{name: o%d, when: %s, unlimited: {}}", i, matches[i]))
		}
		p := compile(t, "api", fmt.Sprintf("{jwt: {issuer: i, verifiedByEnvoy: true}, trustedProxies: [10.0.0.0/8], exempt: [%s], "+
			"limits: [{name: l, unlimited: {}, overrides: [%s]}]}", strings.Join(matches, ","), strings.Join(overrides, ",")))
		for range 200 {
			c := &Check{Request: d.request(), engine: engine}
			c.enter(p)
			for _, x := range []*index{p.exemptions, p.limits[0].overrides} {
				want := slices.IndexFunc(x.matches, func(m *match) bool { return m.mismatch(c, p.counts) == "" })
				if got := x.first(c, p.counts); got != want {
					t.Fatalf("found %d, want %d, for %+v among\n%s", got, want, c.Request, strings.Join(matches, "\n"))
				}
				found[want]++
			}
		}
	}
	if found[-1] < 100 || found[12] < 30 {
		t.Errorf("too few requests got far into a list: %v", found)
	}
}

// series joins n items. Each has its number in place of #.
func series(n int, item string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.NewReplacer("#.#", fmt.Sprint(i/250, ".", i%250), "#", fmt.Sprint(i)).Replace(item)
	}
	return strings.Join(items, ",")
}

func TestLongListsTakeFewSteps(t *testing.T) {
	r := with(get("/t/249/x", "x-tenant: t249", "x-249: 1"), func(r *Request) { r.Host, r.Peer, r.Principal = "a.t249.b", "10.0.249.1", "t249" })
	for match, item := range map[string]string{
		"headers: {x-tenant: [%s]}": "t#", "hosts: [%s]": "'*.t#.b'", "paths: [%s]": "/t/#/x", "pathPrefixes: [%s]": "/t/#",
		"clientIPs: [%s]": "10.#.#.0/24", "principals: [%s]": "t#", "hasHeaders: [%s]": "x-#", "pathRegex: %s": "/t/#/.*",
	} {
		when := "{methods: [GET], " + match + "}"
		specs := []string{
			fmt.Sprintf("limits: [{name: l, %s, overrides: [%s]}]", refuseAll, series(1000, "{name: o#, unlimited: {}, when: "+fmt.Sprintf(when, item)+"}")),
			fmt.Sprintf("exempt: [%s]\n%s", series(256, fmt.Sprintf(when, item)), window(0)),
		}
		if strings.Contains(match, "[") {
			specs = append(specs, fmt.Sprintf("exempt: [%s]\n%s", fmt.Sprintf(when, series(2000, item)), window(0)))
		}
		for _, spec := range specs {
			if steps := newFixture(t, spec).expect(r, Allowed).account().steps; steps > 200 {
				t.Errorf("%.100s: took %d steps", spec, steps)
			}
		}
	}
}
