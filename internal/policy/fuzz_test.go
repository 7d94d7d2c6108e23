package policy

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func addEach(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
}

// percentEncode escapes the bytes whose bits are set in which.
func percentEncode(text string, which uint64) string {
	var encoded strings.Builder
	for i, b := range []byte(text) {
		if which>>(i%64)&1 == 1 || strings.IndexByte("%?#", b) >= 0 {
			fmt.Fprintf(&encoded, [...]string{"%%%02x", "%%%02X"}[i%2], b)
		} else {
			encoded.WriteByte(b)
		}
	}
	return encoded.String()
}

// FuzzPathSpellings holds that no way to write a path escapes a limit on it, and that none with ".." earns an exemption.
func FuzzPathSpellings(f *testing.F) {
	for i, rest := range []string{"", "a", "a/b/", "%2e", "a..b", "\xff\n?#", "a+b"} {
		f.Add(rest, uint8(i), uint64(0x5a5a5a5a5a)>>i)
	}
	limited := newFixture(f, `limits: [{name: l, when: {pathPrefixes: [/api/v1]}, by: [{pathSegment: 3}], `+refuseAll+`}]`)
	exempt := newFixture(f, `{exempt: [{pathPrefixes: [/api/v1]}], limits: [{name: l, `+refuseAll+`}]}`)
	f.Fuzz(func(t *testing.T, rest string, slash uint8, escaped uint64) {
		if slices.Contains(strings.Split(rest, "/"), "..") {
			return // it may be another path
		}
		limited.t, exempt.t = t, t
		plain := "/api/v1/" + rest
		respelt := strings.ReplaceAll(plain+"/", "/", [...]string{"/", "//", "/./", "/x/../"}[slash%4])
		request := get(percentEncode(respelt, escaped) + "?a=/../..")
		if got, want := limited.expect(request, Denied).Denial, limited.send(get(percentEncode(plain, 0))).Denial; got != want {
			t.Errorf("%q is not counted with %q", request.Path, plain)
		}
		if passes := exempt.send(request).Verdict == Allowed; passes == strings.Contains(respelt, "..") {
			t.Errorf("%q: exempt is %v", request.Path, passes)
		}
	})
}

var escapeOrRefused = regexp.MustCompile(`%[[:xdigit:]]{2}|[%;]`)

// FuzzQuery holds parameters to net/url, which is given what it would refuse as escapes.
func FuzzQuery(f *testing.F) {
	addEach(f, "", "k", "k=a&j=b&k=c&k=c", "%6b=a+b&k=a%20b", "k=%&%=%4&%zz", "k=a;j=b", "=a&&k==", "k=?a", strings.Repeat("b=1&a=2&b=3&", 99))
	f.Fuzz(func(t *testing.T, query string) {
		sent, _, _ := strings.Cut(query, "#")
		want, err := url.ParseQuery(escapeOrRefused.ReplaceAllStringFunc(sent, func(found string) string {
			if len(found) == 1 {
				return url.QueryEscape(found)
			}
			return found
		}))
		if err != nil {
			return // more parameters than it takes
		}
		delete(want, "")
		c := &Check{Request: get("/?" + query)}
		for _, field := range append(slices.Clone(c.fields(fromQuery)), Field{Name: "k"}) {
			if got := c.valuesFrom(fromQuery, field.Name); !slices.Equal(got, slices.Compact(slices.Clone(want[field.Name]))) {
				t.Errorf("%q: %q is %q, want %q", query, field.Name, got, want[field.Name])
			}
		}
		for name := range want {
			if len(c.valuesFrom(fromQuery, name)) == 0 {
				t.Errorf("%q: %q is missing", query, name)
			}
		}
	})
}

// inBothModes returns a request with these lines of a header in each of the two ways that Envoy sends them.
func inBothModes(name string, lines []string) (raw, joined *Check) {
	raw, joined = &Check{Request: get("/")}, &Check{Request: get("/")}
	for _, line := range lines {
		raw.Headers = append(raw.Headers, Field{name, line}, Field{"other", "k=other"})
	}
	joined.Headers = []Field{{name, strings.Join(lines, ",")}}
	return raw, joined
}

// headerLines splits text into lines, and trims them as Envoy does.
func headerLines(text string) (lines []string) {
	for line := range strings.SplitSeq(text, "\n") {
		lines = append(lines, strings.Trim(line, " \t"))
	}
	return lines
}

// FuzzCookies holds that nothing else in the header hides a cookie that a backend on net/http would see.
func FuzzCookies(f *testing.F) {
	addEach(f, "k=a", `j=1;k="a=b" ; x`, "k=a; j=2\nk=b", `j="; k=a; i="`, "j=1, k=b; k=c", "j=,\n;k =a", "k=a,b", "k= a;\tk=\"")
	f.Fuzz(func(t *testing.T, text string) {
		lines := headerLines(text)
		raw, joined := inBothModes("cookie", lines)
		for _, cookie := range (&http.Request{Header: http.Header{"Cookie": lines}}).Cookies() {
			got := slices.Clone(raw.valuesFrom(fromCookies, cookie.Name))
			if inJoined := joined.valuesFrom(fromCookies, cookie.Name); !slices.Equal(got, inJoined) {
				t.Errorf("%q: %s is %q in raw headers, and %q in joined ones", text, cookie.Name, got, inJoined)
			}
			// A comma may be Envoy's, so a value ends there. What comes before still names one partition.
			seen := func(value string) bool {
				return strings.TrimSpace(value) == strings.TrimSpace(cookie.Value) || strings.Contains(cookie.Value, ",")
			}
			if cookie.Value != "" && !slices.ContainsFunc(got, seen) {
				t.Errorf("%q: %s is %q, without %q", text, cookie.Name, got, cookie.Value)
			}
		}
	})
}

// FuzzRepeatedHeader holds a header's values to a model, and the key and the matches to the rules for repeats.
func FuzzRepeatedHeader(f *testing.F) {
	addEach(f, "", "a", "a\na", "a\nb", "a,a", "a, a", "\na", "a,", ",", "b,, a", "a,\n a")
	fixture := newFixture(f, `limits: [
		{name: when, when: {headers: {k: [a]}}, `+refuseAll+`},
		{name: key, by: [{header: k}], ifMissing: Skip, `+refuseAll+`, overrides: [{name: o, when: {headers: {k: [a]}}, unlimited: {}}]}]`)
	f.Fuzz(func(t *testing.T, text string) {
		fixture.t = t
		lines := headerLines(text)
		var values []string
		for i, piece := range strings.Split(strings.Join(lines, ","), ",") {
			if i > 0 && strings.HasPrefix(piece, " ") {
				values[len(values)-1] += "," + piece
			} else {
				values = append(values, piece)
			}
		}
		values = slices.Compact(values)
		var want [2]any // the limits that apply, and the last one's partition
		switch hasA := slices.Contains(values, "a"); {
		case len(values) > 1 && hasA:
			want = [2]any{2, sharedPartition}
		case len(values) > 1, hasA:
			want = [2]any{1, sharedPartition}
		case values[0] != "":
			var key tuple
			key.add(values[0])
			want = [2]any{1, key.finish()}
		}
		raw, joined := inBothModes("k", lines)
		for _, c := range []*Check{raw, joined} {
			var got [2]any
			if claims := fixture.send(c.Request).claims; len(claims) > 0 {
				got = [2]any{len(claims), claims[len(claims)-1].Partition}
			}
			if gotValues := c.valuesFrom(fromHeaders, "k"); !slices.Equal(gotValues, values) || got != want {
				t.Errorf("%q: got %q and %v, want %q and %v", c.Headers, gotValues, got, values, want)
			}
		}
	})
}

var capitals = regexp.MustCompile("[A-Z]+")

// FuzzHost holds hosts to the standard library, and holds that no port hides one.
func FuzzHost(f *testing.F) {
	addEach(f, "", "Example.COM.", "example.com:443", "example.com:", "[::A]", "[::1]:80", "1:1", "80]", "\u212a", "[")
	f.Fuzz(func(t *testing.T, text string) {
		if got := normalizeHost("A.test.:" + text); got != "a.test" {
			t.Errorf("the port %q gives the host %q", text, got)
		}
		host, _, err := net.SplitHostPort(text)
		if err != nil {
			host, _, err = net.SplitHostPort(text + ":")
		}
		if err != nil {
			return
		}
		if strings.HasPrefix(text, "[") {
			host = "[" + host + "]"
		}
		want := capitals.ReplaceAllStringFunc(strings.TrimRight(host, "."), strings.ToLower)
		if got := normalizeHost(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	})
}

// FuzzAddress holds one entry of X-Forwarded-For to net/netip.
func FuzzAddress(f *testing.F) {
	addEach(f, "", "192.0.2.1", "192.0.2.1:80", "::ffff:192.0.2.1", "[2001:db8::1]:443", "fe80::1%eth0", "[fe80::1%a:b]:1", "::", "unknown")
	f.Fuzz(func(t *testing.T, text string) {
		want, err := netip.ParseAddr(text)
		if err != nil {
			var withPort netip.AddrPort
			withPort, err = netip.ParseAddrPort(text)
			want = withPort.Addr()
		}
		switch got := parseAddress(text); {
		case got.Is4In6() || got.Zone() != "":
			t.Errorf("%q: %v is a second name for an address", text, got)
		case err == nil && got != want.WithZone("").Unmap():
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	})
}

// FuzzForwardedFor holds the walk through X-Forwarded-For to a model, and holds that nothing a client sends moves it.
func FuzzForwardedFor(f *testing.F) {
	addEach(f, "", ",", "192.0.2.9", "192.0.2.9, 10.0.0.3\n\n10.0.0.2:80,", "192.0.2.9,junk,10.0.0.2", ",10.0.0.2", "[::ffff:10.0.0.2")
	trusted, err := ParseAddresses([]string{"10.0.0.0/8"})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		expect := func(peer, text string, ip netip.Addr, isProxy bool) {
			raw, joined := inBothModes("x-forwarded-for", headerLines(text))
			for _, c := range []*Check{raw, joined} {
				c.Peer = peer
				if c.trust(trusted); c.findClient().ip != ip || c.client.isProxy != isProxy {
					t.Errorf("%q from %s: got %+v, want %v, %v", c.Headers, peer, c.client, ip, isProxy)
				}
			}
		}
		client := netip.MustParseAddr("192.0.2.1")
		expect("192.0.2.1", text, client, false)
		expect("10.0.0.1", text+",192.0.2.1, 10.0.0.2", client, false)

		ip, isProxy := netip.MustParseAddr("10.0.0.1"), false
		for _, entry := range slices.Backward(strings.Split(strings.ReplaceAll(text, "\n", ","), ",")) {
			if entry = strings.TrimSpace(entry); entry != "" && trusted.Contains(ip) && !isProxy {
				if isProxy = !parseAddress(entry).IsValid(); !isProxy {
					ip = parseAddress(entry)
				}
			}
		}
		expect("10.0.0.1", text, ip, isProxy)
	})
}
