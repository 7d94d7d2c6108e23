package accesslog

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const (
	envoyLine    = `[2026-03-02T09:00:00.250Z] "POST /a?b=c HTTP/1.1" 201 - 5 24 120 118 "192.0.2.1, 192.0.2.2" "curl/8" "id" "shop.example" "10.0.0.1:80"`
	istioLine    = `[2026-03-02T09:00:00.250Z] "POST /a?b=c HTTP/2" 201 - via_upstream - "TLS error: 1" 5 24 120 118 "-" "curl/8" "id" "shop.example" "10.0.0.1:80" inbound|80|| 127.0.0.6:1 10.0.0.1:80 192.0.2.2:555 - default`
	combinedLine = `192.0.2.2 - a user [02/Mar/2026:10:00:00 +0100] "POST /a?b=c HTTP/1.1" 201 24 "-" "curl/8"`
	gatewayLine  = `{":authority":"shop.example","bytes_sent":24,"downstream_remote_address":"192.0.2.2:555","duration":120,"method":"POST","response_code":201,"start_time":"2026-03-02T09:00:00.250Z","user-agent":"curl/8","x-envoy-origin-path":"/a?b=c","x-forwarded-for":null,"x-request-id":"id"}`
)

var formats = map[string]string{"envoy": envoyLine, "istio": istioLine, "combined": combinedLine, "json": gatewayLine}

func readAll(t testing.TB, log string) (entries []Entry, _ Stats) {
	t.Helper()
	r, err := NewReader(strings.NewReader(log))
	for err == nil {
		var e Entry
		if err = r.Read(&e); err == nil {
			entries = append(entries, e)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return entries, r.Stats
}

func TestEachFormatGivesWhatItHas(t *testing.T) {
	agent, id := Field{"user-agent", "curl/8"}, Field{"x-request-id", "id"}
	same := func(*Entry) {}
	bare := func(e *Entry) { *e = Entry{Start: e.Start, Path: "/"} }
	for line, differ := range map[string]func(*Entry){
		envoyLine: func(e *Entry) {
			e.Peer, e.Headers = "192.0.2.2", []Field{{"x-forwarded-for", "192.0.2.1, 192.0.2.2"}, agent, id}
		},
		istioLine: same, gatewayLine: same,
		strings.NewReplacer("curl/8", `a" "b"`, "/a?b=c", `/"`).Replace(istioLine): func(e *Entry) { e.Path, e.Headers[0].Value = `/"`, `a" "b"` },
		combinedLine: func(e *Entry) {
			e.Start, e.Duration, e.Host, e.Peer, e.Headers = e.Start.Truncate(time.Second), 0, "", "192.0.2.2", []Field{agent}
		},
		`{"start_time":"2026-03-02T09:00:00.250Z","method":"POST","path":"/a?b=c","authority":"shop.example","response_code":"201","duration":"120",
		"user_agent":"curl/8","request_id":"id","x_forwarded_for":"-","downstream_remote_address":"192.0.2.2:555","upstream_service_time":"118"}`: same,
		`{"@timestamp":"2026-03-02T10:00:00.25+0100","request":"POST /a?b=c HTTP/1.1","host":"shop.example","status":201,"request_time":0.120,
		"http_user_agent":"curl/8","request_headers":{"X-Request-Id":"id"},"remote_addr":"192.0.2.2:555"}`: same,
		`{"ts":1772442000.25,"path":"/"}`: bare, `{"time":"1772442000250","uri":"/"}`: bare, `{"time":"2026-03-02 09:00:00.25Z","path":"/"}`: bare,
		`{"time":"2026-03-02 10:00:00.25 +0100 CET","path":"/"}`: bare, `{"time":"2026-03-02 09:00:00.25 UTC","path":"/"}`: bare,
		`{"ts":1772442000.25,"path":"/","duration":2592000000,"request_headers":{"X-Forwarded-For":["192.0.2.1","192.0.2.2"]}}`: func(e *Entry) {
			*e = Entry{Start: e.Start, Path: "/", Duration: 30 * 24 * time.Hour, Peer: "192.0.2.2"}
			e.Headers = []Field{{"x-forwarded-for", "192.0.2.1"}, {"x-forwarded-for", "192.0.2.2"}}
		},
		`{"ts":1772442000250000,"path":"/","jwt":{"sub":"1"},"principal":"p","response_trailers":{"N":7}}`: func(e *Entry) {
			*e = Entry{Start: e.Start, Path: "/", Claims: `{"sub":"1"}`, Principal: "p", ResponseTrailers: []Field{{"n", "7"}}}
		},
	} {
		want := Entry{
			Start: time.Date(2026, 3, 2, 9, 0, 0, 250e6, time.UTC), Duration: 120 * time.Millisecond, Status: 201,
			Method: "POST", Host: "shop.example", Path: "/a?b=c", Peer: "192.0.2.2:555", Headers: []Field{agent, id},
		}
		differ(&want)
		if got, stats := readAll(t, strings.ReplaceAll(line, "\n", "")); len(got) != 1 || !reflect.DeepEqual(got[0], want) {
			t.Errorf("%s\ngot  %+v (%+v)\nwant %+v", line, got, stats.FirstUnreadable, want)
		}
	}
}

func compress(text string) string {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return compressed.String()
}

func TestLogsAsPeopleHaveThemReadAsCleanOnes(t *testing.T) {
	const noise = "[2026-03-02 09:00:00.000][1][info][main] [source/server/server.cc:1] starting main dispatch loop\n" +
		"2026-03-02T09:00:00.000000Z\tinfo\tReadiness succeeded\n" +
		`{"level":"warning","message":"gRPC config stream closed"}` + "\n" +
		`[2026-03-02T09:00:00.000Z] "- - -" 0 - 1 2 3 - "-" "-" "-" "-" "10.0.0.1:5432"` + "\n" +
		`{"start_time":"2026-03-02T09:00:00.000Z","method":null,"path":null,"response_code":0}` + "\n" +
		`{"start_time":"2026-03-02T09:00:00.000Z","method":"GET","access_log_type":"DownstreamPeriodic"}` + "\n"
	for format, line := range formats {
		clean := line + "\n" + line + "\n"
		want, _ := readAll(t, clean)
		prefixed := func(prefix string) string { return strings.Repeat(prefix+line+"\n", 2) }
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		for name, log := range map[string]string{
			"crlf": strings.ReplaceAll(clean, "\n", "\r\n"), "boms": prefixed("\ufeff"), "utf-16": utf16,
			"blank lines": prefixed("\n \t\n"), "no last newline": strings.TrimSpace(clean), "messages": prefixed(noise),
			"long lines": prefixed(strings.Repeat(" ", 3*readSize)), "gzip": compress(clean),
			"joined gzip": compress(line+"\n") + compress(line), "compose": prefixed("envoy-1  | "),
			"kubectl": prefixed("[pod/envoy-5d8f/envoy] 2026-03-02T09:00:01.000000000Z "),
			"runtime": prefixed("2026-03-02T09:00:01.000000000Z stdout F "), "syslog": prefixed("Mar 12 09:00:01 edge envoy[1]: "),
		} {
			if got, stats := readAll(t, log); len(want) != 2 || !reflect.DeepEqual(got, want) || stats.Unreadable > 0 {
				t.Errorf("%s, %s: got %+v (%+v)", format, name, got, stats.FirstUnreadable)
			}
		}
	}
}

func TestALineThatIsCutShortNeverGivesAWrongRequest(t *testing.T) {
	for format, line := range formats {
		whole, _ := readAll(t, line)
		for end := 1; end < len(line); end++ {
			got, stats := readAll(t, line[:end])
			if len(got) == 1 && format == "combined" { // what is left may be in the common format
				got[0].Headers = whole[0].Headers
			}
			if stats.Unreadable != 1 && !reflect.DeepEqual(got, whole) {
				t.Errorf("%q gives %+v", line[:end], got)
			}
		}
	}
}

func TestUnreadableLinesAreCountedAndTheFirstIsShownWithoutSecrets(t *testing.T) {
	log := envoyLine + "\nGET /a?sig=hush " + strings.Repeat("hush", 8) + " Cookie: hush\n" + strings.Repeat("x", 2*maxLine) + "\n" +
		`{"time":"2026-03-02 09:00:00","path":"/"}` + "\n" + envoyLine + "\r" + envoyLine + "\n" + envoyLine
	entries, stats := readAll(t, log)
	want := Stats{Lines: 6, Unreadable: 4, FirstUnreadable: &BadLine{2, errFormat.Error(), "GET /a?*** *** Cookie***"}}
	if len(entries) != 2 || !reflect.DeepEqual(stats, want) {
		t.Errorf("got %d entries, %+v, %+v", len(entries), stats, stats.FirstUnreadable)
	}
}

func TestAnUnreadableLineHasItsCause(t *testing.T) {
	for log, want := range map[string]error{
		"[\n" + gatewayLine + "\n]": errArray, "[" + gatewayLine + "]": errArray, "{\n}": errJSON,
		`{"time":"2026-03-02 09:00:00,250","path":"/"}`: errZone, strings.Replace(combinedLine, " +0100", "", 1): errZone,
		`{"ts":1772442000,"path":"/","duration":1e30}`: errDuration, strings.Replace(envoyLine, " 120 ", " 120000000000 ", 1): errDuration,
		`{"ts":1772442000,"path":"/","status":1e30}`: errNumber,
		"PK\x03\x04\x14\x00\x00\x00":                 errBinary, envoyLine + strings.Repeat(" ", maxLine): errTooLong,
	} {
		if _, stats := readAll(t, log); stats.FirstUnreadable == nil || stats.FirstUnreadable.Cause != want.Error() {
			t.Errorf("%.200q: got %+v, want %q", log, stats.FirstUnreadable, want)
		}
	}
}

func TestOnlyWhatIsNoLogExpandsTooMuch(t *testing.T) {
	for text, want := range map[string]error{"\x00": errExpansion, `::1 - - [02/Mar/2026:09:00:00 +0000] "GET / HTTP/1.1" 200 1` + "\n": nil} {
		member := compress(strings.Repeat(text, (1<<20)/len(text)))
		log, err := decompress(strings.NewReader(strings.Repeat(member, 3*freeExpansion>>20)))
		if err == nil {
			_, err = io.Copy(io.Discard, log)
		}
		if !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", text, err, want)
		}
	}
}

func TestACompressedLogIsReadAsFarAsItGoes(t *testing.T) {
	compressed := compress(strings.Repeat(envoyLine+"\n", 1000))
	if entries, stats := readAll(t, compressed[:len(compressed)-20]); len(entries) < 900 || !stats.CutShort {
		t.Errorf("got %d entries, %+v", len(entries), stats)
	}
}

func TestAFailureToReadIsAnError(t *testing.T) {
	failure := errors.New("the disk is gone")
	r, err := NewReader(iotest.ErrReader(failure))
	if err == nil {
		err = r.Read(&Entry{})
	}
	if !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}

func TestALineCostsNoAllocation(t *testing.T) {
	for format, line := range formats {
		var p parser
		var e Entry
		text := []byte("[pod/envoy/envoy] " + line)
		if allocations := testing.AllocsPerRun(1000, func() { _ = p.parse(text, &e) }); allocations > 0 || e.Method == "" {
			t.Errorf("%s: %v allocations for %+v", format, allocations, e)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, line := range formats {
		f.Add([]byte(line))
	}
	f.Add([]byte(`x {"ts":1772442000.25,"request":"GET / HTTP/1.1","request_time":"0.1","jwt":{},"response_headers":{"a":[1]}}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		var fresh, used parser
		var first, second Entry
		err := fresh.parse(bytes.Clone(line), &first)
		for _, other := range formats {
			_ = used.parse([]byte(other), &second)
		}
		reused := bytes.Clone(line)
		if again := used.parse(reused, &second); !errors.Is(again, err) {
			t.Fatalf("after other lines the error is %v, and not %v", again, err)
		}
		if clear(reused); err != nil {
			return
		}
		if !reflect.DeepEqual(first, second) {
			t.Errorf("an entry depends on other lines or on the buffer:\n%+v\n%+v", first, second)
		}
		if first.Start.Before(earliest) || first.Start.After(latest) || first.Duration < 0 || first.Duration > maxDuration || first.Status < 0 {
			t.Errorf("out of range: %+v", first)
		}
	})
}

func FuzzReader(f *testing.F) {
	log := envoyLine + "\r\n\n" + gatewayLine + "\nnonsense\n" + combinedLine
	for _, seed := range []string{log, compress(log), compress(log)[:100], "\xff\xfe[\x00\n\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, log string) {
		r, err := NewReader(strings.NewReader(log))
		if err != nil {
			return
		}
		var requests int64
		for r.Read(&Entry{}) == nil {
			requests++
		}
		if requests+r.Skipped+r.Unreadable != r.Lines || (r.Unreadable > 0) != (r.FirstUnreadable != nil) {
			t.Errorf("lines are unaccounted for: %d requests, %+v", requests, r.Stats)
		}
	})
}
