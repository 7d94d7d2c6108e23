package policy

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// numbered fills size bytes with copies of format, each with a random number.
func numbered(format string, size int) string {
	var text strings.Builder
	for random := rand.New(rand.NewPCG(1, 2)); text.Len() < size; {
		fmt.Fprintf(&text, format, random.Uint32N(1<<20))
	}
	return text.String()
}

func filled(part string, size int) string { return strings.Repeat(part, size/len(part)) }

func manyHeaders(size int) Request {
	return get("/", strings.Split(numbered("h%x: 1\n", size), "\n")...)
}

// BenchmarkLargeRequests sends the requests that cost the most for their size, at the most that Envoy accepts by
// default and at the most that it can be set to. The MB/s must not fall with the size. They leap where the budget refuses.
func BenchmarkLargeRequests(b *testing.B) {
	const hosts = `[a.test, b.test, c.test, d.test, e.test, f.test, g.test, h.test, "*.i.test"]` // a smaller map hashes nothing
	for _, bc := range []struct {
		name, limit string
		request     func(size int) Request
	}{
		{"path", `by: [{pathSegment: 2}]`, func(n int) Request { return get(filled("/a", n/2) + filled("/%2e.", n/2)) }},
		{"parameters", `by: [{query: k}]`, func(n int) Request { return get("/?" + numbered("%x&", n)) }},
		{"one parameter", `by: [{query: k}]`, func(n int) Request { return get("/?" + filled("k&j&", n)) }},
		{"cookies", `by: [{cookie: k}]`, func(n int) Request { return get("/", "cookie: "+numbered("%x=;", n)) }},
		{"values", `by: [{header: k}]`, func(n int) Request { return get("/", "k: "+filled("a,b,", n)) }},
		{"headers", `by: [{header: k}]`, manyHeaders},
		{"proxies", `by: [{clientIP: {}}]`, func(n int) Request { return from("10.0.0.1", "x-forwarded-for: "+filled("10.0.0.2,", n)) }},
		{"host", `when: {hosts: ` + hosts + `}`, func(n int) Request { return with(get("/"), func(r *Request) { r.Host = filled("a.", n) }) }},
		{"CEL values", `when: {cel: 'request.headers.k == request.headers.j + "c"'}`, func(n int) Request {
			return get("/", "k: "+filled("a,b,", n/2), "j: "+filled("a", n/2))
		}},
		{"CEL parameters", `when: {cel: 'request.query.exists(name, request.query[name] == "c")'}`, func(n int) Request {
			return get("/?" + numbered("%[1]x&%[1]x=1&", n))
		}},
		{"CEL headers", `when: {cel: 'request.headers.exists(name, request.headers[name] == "c")'}`, manyHeaders},
	} {
		for _, kiB := range []int{60, 8192} {
			b.Run(fmt.Sprintf("%s/%d KiB", bc.name, kiB), func(b *testing.B) {
				f := newFixture(b, fmt.Sprintf("{trustedProxies: [10.0.0.0/8], limits: [{name: l, %s, %s}]}", bc.limit, refuseAll))
				request := bc.request(kiB << 10)
				b.SetBytes(int64(kiB) << 10)
				for b.Loop() {
					f.send(request)
				}
			})
		}
	}
}
