package admin

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode"

	"google.golang.org/grpc"

	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/limiters"
)

func send(method, path, body string, headers ...string) *httptest.ResponseRecorder {
	engine := policy.NewEngine(policy.Options{Store: limiters.NewMemory(limiters.MemoryOptions{}), MaxWaiters: 1, Log: slog.New(slog.DiscardHandler)})
	request := httptest.NewRequest(method, "http://127.0.0.1:9003"+path, strings.NewReader(body))
	request.Header.Set("Content-Type", contentType)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Set(name, value)
		}
	}
	response := httptest.NewRecorder()
	Handler(engine, "").ServeHTTP(response, request)
	return response
}

func TestOnlyProgramsAreAnswered(t *testing.T) {
	for header, want := range map[string]int{
		"User-Agent: curl/8.5.0":         http.StatusOK,
		"User-Agent: Go-http-client/1.1": http.StatusOK,
		"Host: LocalHost:41234":          http.StatusOK,
		"Host: [::1]:9003":               http.StatusOK,
		"Host: rebound.example:9003":     http.StatusForbidden,
		"Host: localhost.example":        http.StatusForbidden,
		"Host: 127.0.0.1.example":        http.StatusForbidden,
		"Origin: https://page.example":   http.StatusForbidden,
		"Origin: null":                   http.StatusForbidden,
		"Referer: https://page.example/": http.StatusForbidden,
		"Sec-Fetch-Site: same-site":      http.StatusForbidden,
		"User-Agent: Mozilla/5.0 (X11)":  http.StatusForbidden,
	} {
		for path, method := range map[string]string{pathTop: http.MethodPost, "/debug/pprof/heap": http.MethodGet} {
			if got := send(method, path, "{}", header).Code; got != want {
				t.Errorf("%s with %s: got %d, want %d", path, header, got, want)
			}
		}
	}
}

func TestBadCallsAreRefused(t *testing.T) {
	for _, c := range []struct {
		method, kind, body string
		want               int
	}{
		{http.MethodGet, contentType, "{}", http.StatusMethodNotAllowed},
		{http.MethodOptions, contentType, "{}", http.StatusMethodNotAllowed},
		{http.MethodPost, "text/plain", "{}", http.StatusUnsupportedMediaType},
		{http.MethodPost, "text/plain; application/json", "{}", http.StatusUnsupportedMediaType},
		{http.MethodPost, "application/x-www-form-urlencoded", "{}", http.StatusUnsupportedMediaType},
		{http.MethodPost, "", "{}", http.StatusUnsupportedMediaType},
		{http.MethodPost, contentType, `{"policy": "` + strings.Repeat("a", maxRequestBytes) + `"}`, http.StatusRequestEntityTooLarge},
		{http.MethodPost, contentType, `{"policy": "a/b"}`, http.StatusBadRequest},
		{http.MethodPost, contentType, `{"policy": "a/b", "limit": "l", "keys": ["k"]}`, http.StatusBadRequest},
		{http.MethodPost, contentType, `{"policy": "a/b", "limit": "l", "partition": ""}`, http.StatusBadRequest},
		{http.MethodPost, contentType, `{"policy": "a/b", "key": [""]}`, http.StatusBadRequest},
		{http.MethodPost, contentType + "; charset=utf-8", `{"policy": "a/b", "limit": "l"}`, http.StatusNotFound},
	} {
		if got := send(c.method, pathReset, c.body, "Content-Type: "+c.kind); got.Code != c.want {
			t.Errorf("%s %s %.60s: got %d, want %d: %s", c.method, c.kind, c.body, got.Code, c.want, got.Body)
		}
	}
}

func TestAnotherProgramsPortIsNotTakenForHeadgate(t *testing.T) {
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	report := Fleet{ReplicaAt(other.Listener.Addr().String(), 0)}.Top(t.Context(), "", 0)
	if err := report.Err(); !report.Empty() || !strings.Contains(err.Error(), "answered 404 Not Found, which is not how") {
		t.Errorf("got %+v", report)
	}
}

func TestTheGRPCPortIsSaidNotToBeTheAdminPort(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	defer server.Stop()
	go func() { _ = server.Serve(listener) }() // it ends when it is stopped
	report := Fleet{ReplicaAt(listener.Addr().String(), 0)}.Top(t.Context(), "", 0)
	expectSaid(t, fmt.Sprint(report.Err()), "not the admin port")
}

func TestWhatClientsChooseIsPrintedAsPlainText(t *testing.T) {
	const hostile = "a\x1b[2J\r\n\tb\u009b\u202e\u2066\u2028\x7f\U000e0041"
	key := []KeyPart{{"pathSegment:1", hostile}}
	top := &TopReport{Refused: []Refused{{Key: key}}}
	explained := &ExplainReport{Explanation: Explanation{UnknownPolicies: []string{hostile}, Policies: []PolicyTrace{{Limits: []LimitTrace{{Key: key}}}}}}
	var encoded strings.Builder
	if err := WriteJSON(&encoded, top); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{top.Text(), explained.Text(), encoded.String(), Failure{Message: hostile}.Error()} {
		if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("not plain: %q", text)
		}
	}
	if lines := strings.Count(top.Text(), "\n"); lines != 2 {
		t.Errorf("one row and its heading take %d lines", lines)
	}
	var decoded TopReport
	if err := json.Unmarshal([]byte(encoded.String()), &decoded); err != nil || decoded.Refused[0].Key[0].Value != hostile {
		t.Errorf("the JSON decodes to %+v (%v)", decoded, err)
	}
}

func TestTopAddsUpBeforeItRanks(t *testing.T) {
	replica := func(own string) answer[[]Refused] {
		return answer[[]Refused]{reply: reply[[]Refused]{Result: []Refused{{Partition: own, Refusals: 3}, {Partition: "both", Refusals: 2}}}}
	}
	got := convert(addUp([]answer[[]Refused]{replica("b"), replica("a")}), func(r Refused) string { return fmt.Sprint(r.Partition, r.Refusals) })
	if fmt.Sprint(got) != "[both4 a3 b3]" {
		t.Errorf("got %v", got)
	}
}

func TestAnAddressShowsItsNetwork(t *testing.T) {
	for value, want := range map[string]string{"192.0.2.7": "192.0.2.7", "2001:db8::": "2001:db8::/64", "": ""} {
		if got := keyPartOf(policy.KeyPart{Source: "clientIP:32,64", Value: value}); got != (KeyPart{"clientIP", want}) {
			t.Errorf("%q shows as %v", value, got)
		}
	}
}
