package policy

import (
	"fmt"
	"net/url"
	"path"
	"strings"
	"testing"

	"headgate.dev/headgate/limiters"
)

func partitionOf(parts ...string) limiters.ID {
	var data []byte
	for _, part := range parts {
		data = append(append(data, byte(len(part))), part...)
	}
	return limiters.HashID(data)
}

func TestKeys(t *testing.T) {
	missing, unclear := []string{"missing"}, []string{"unclear"}
	is := func(parts ...string) []string { return parts }
	for _, tc := range []struct {
		by      string
		request Request
		want    []string
	}{
		{`{header: X-Key}`, get("/", "x-key: k"), is("k")},
		{`{header: k}`, get("/", "k: a,a", "k: a"), is("a")},
		{`{header: k}`, get("/", "k: a, b"), is("a, b")},
		{`{header: k}`, get("/", "k: a,b"), unclear},
		{`{header: k}`, get("/", "k: a", "k: b"), unclear},
		{`{header: k}`, get("/", "k: ,b"), unclear},
		{`{header: k}`, get("/", "k: ,"), missing},
		{`{header: k}`, get("/", "k: "), missing},
		{`{header: k}`, get("/"), missing},
		{`{header: host}`, get("/"), is("example.com")},

		{`{query: k}`, get("/?x=1&%6b=a%20b&k=a+b"), is("a b")},
		{`{query: k}`, get("/?k=%zz%4"), is("%zz%4")},
		{`{query: k}`, get("/?k=a,b"), is("a,b")},
		{`{query: k}`, get("/?k=a&k=b"), unclear},
		{`{query: k}`, get("/?k&K=a"), missing},

		{`{cookie: k}`, get("/", `cookie: j=1;k="a=b" ; x`), is("a=b")},
		{`{cookie: k}`, get("/", "cookie: k=a; j=2,k=a"), is("a")},
		{`{cookie: k}`, get("/", "cookie: k=a; j=2,k=b"), unclear},
		{`{cookie: k}`, get("/", "cookie: k=a", "cookie: k=b"), unclear},
		{`{cookie: k}`, get("/", "cookie: j=1, k=b"), missing},

		{`{pathSegment: 2}`, get("/api//x/../%61/b?c"), is("a")},
		{`{pathSegment: 2}`, get("/api/"), missing},
		{`{principal: {}}`, with(get("/"), func(r *Request) { r.Principal = "p" }), is("p")},
		{`{principal: {}}`, get("/"), missing},

		{`{clientIP: {}}`, from("192.0.2.1", "x-forwarded-for: 192.0.2.2"), is("192.0.2.1")},
		{`{clientIP: {}}`, from("10.0.0.1"), is("10.0.0.1")},
		{`{clientIP: {}}`, from("10.0.0.1", "x-forwarded-for: 192.0.2.9, 192.0.2.2:80,,10.0.0.2, 10.0.0.1"), is("192.0.2.2")},
		{`{clientIP: {}}`, from("10.0.0.1", "x-forwarded-for: 192.0.2.2", "x-forwarded-for: 10.0.0.2"), is("192.0.2.2")},
		{`{clientIP: {}}`, from("10.0.0.1", "x-forwarded-for: 10.0.0.3,10.0.0.2"), is("10.0.0.3")},
		{`{clientIP: {}}`, from("10.0.0.1", "x-forwarded-for: 192.0.2.2, junk, 10.0.0.2"), is("10.0.0.2")},
		{`{clientIP: {}}`, from("::ffff:10.0.0.1", "x-forwarded-for: [2001:db8:0:1::7]:443"), is("2001:db8:0:1::")},
		{`{clientIP: {}}`, from("fe80::1%eth0"), is("fe80::")},
		{`{clientIP: {ipv4Prefix: 24}}`, from("::ffff:192.0.2.7"), is("192.0.2.0")},
		{`{clientIP: {}}`, from(""), missing},

		{`{cel: 'request.headers.k.lowerAscii()'}`, get("/", "k: A"), is("a")},
		{`{cel: 'request.headers.k.lowerAscii()'}`, get("/", "k: A,a"), is("a")},
		{`{cel: 'size(request.path)'}`, get("/ab"), is("3")},
		{`{cel: 'request.headers.k'}`, get("/"), missing},
		{`{cel: 'request.headers.k'}`, get("/", "k: a,b"), unclear},
		{`{cel: 'int(request.headers.k)'}`, get("/", "k: a"), unclear},

		{`{header: b}, {header: a}`, get("/", "a: 1", "b: 2"), is("1", "2")},
		{`{header: b}, {header: a}`, get("/", "a: 1"), missing},
	} {
		t.Run(tc.by, func(t *testing.T) {
			send := func(ifMissing string) *Check {
				const spec = "{trustedProxies: [10.0.0.0/8], limits: [{name: l, by: [%s], ifMissing: %s, %s}]}"
				return newFixture(t, fmt.Sprintf(spec, tc.by, ifMissing, refuseAll)).send(tc.request)
			}
			want, verdicts := partitionOf(tc.want...), [2]Verdict{Denied, Denied}
			switch tc.want[0] {
			case missing[0]:
				want, verdicts = partitionOf(), [2]Verdict{Allowed, MissingKey}
			case unclear[0]:
				want = partitionOf()
			}
			if got := send("Share").Denial.Partition; got != want {
				t.Errorf("%+v is not in the partition of %q", tc.request, tc.want)
			}
			if got := [2]Verdict{send("Skip").Verdict, send("Deny").Verdict}; got != verdicts {
				t.Errorf("%+v under Skip and Deny: %v, want %v", tc.request, got, verdicts)
			}
		})
	}
}

func TestEachPolicyTrustsItsOwnProxies(t *testing.T) {
	const limits = "limits: [{name: l, by: [{clientIP: {}}], fixedWindow: {limit: 1, window: 1m}}]"
	f := newFixture(t, limits)
	var err error
	if f.options.TrustedProxies, err = ParseAddresses([]string{"10.0.0.0/8"}); err != nil {
		t.Fatal(err)
	}
	f.Swap([]*Policy{compile(t, "server", limits), compile(t, "none", "trustedProxies: []\n"+limits)})
	request := from("10.0.0.1", "x-forwarded-for: 192.0.2.1")
	request.Context = routed("server,none").Context
	claims := f.send(request).claims
	if claims[0].Partition != partitionOf("192.0.2.1") || claims[1].Partition != partitionOf("10.0.0.1") {
		t.Error("the policies did not find their own clients")
	}
}

// FuzzPath holds the cleaning of paths to the standard library's.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{"", "/", "a", "/a/./b/../c/", "//%2e%2E/%2f", "/a..b", "/.a", "/%", "/%4", "/a+b?c#d", "/.../x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		got := (&Check{Request: Request{Path: target}}).cleanPath()
		raw, _ := splitTarget(target)
		decoded, err := url.PathUnescape(raw)
		if err != nil {
			decoded = got.text // a broken escape: at least the result is clean
		} else if got.climbed != strings.Contains(decoded, "..") {
			t.Errorf("%q: climbed is %v", target, got.climbed)
		}
		if want := path.Clean("/" + decoded); got.text != want {
			t.Errorf("%q: got %q, want %q", target, got.text, want)
		}
	})
}
