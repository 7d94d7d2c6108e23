package authz

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/service/accesslog/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/limiters"
)

func parse[M proto.Message](t testing.TB, message M, text string) M {
	t.Helper()
	if err := protojson.Unmarshal([]byte(text), message); err != nil {
		t.Fatal(err)
	}
	return message
}

func encode(t testing.TB, message proto.Message) []byte {
	t.Helper()
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func scan(message []byte) scanner { return scanner{rest: message, malformed: new(bool)} }

var fullRequest = `{"attributes": {
	"source": {"address": {"socketAddress": {"address": "192.0.2.1", "portValue": 5}}, "principal": "spiffe://a"},
	"destination": {"address": {"socketAddress": {"address": "10.0.0.1"}}, "principal": "spiffe://b"},
	"request": {"time": "2030-01-01T00:00:00Z", "http": {"id": "1", "method": "GET", "path": "/a?b=%20", "host": "A:1", "size": 9,
		"headers": {"a": "1", "empty": "", "long": "` + strings.Repeat("x", 200) + `"}}},
	"contextExtensions": {"policy": "api", "tier": "gold"},
	"metadataContext": {"filterMetadata": {"jwt": {"sub": "u", "n": 2}}},
	"routeMetadataContext": {"filterMetadata": {"other": {}, "envoy-gateway": {"resources": [{"kind": "HTTPRoute", "namespace": "shop", "name": "r", "sectionName": "s"}]}}}
}}`

const rawRequest = `{"attributes": {"request": {"http": {"headerMap": {"headers": [
	{"key": "a", "rawValue": "/w=="}, {"key": "a", "rawValue": "Mg=="}, {"key": "b"}]}}}}}`

func TestATruncatedRequestIsAnError(t *testing.T) {
	encoded := encode(t, parse(t, &authv3.CheckRequest{}, rawRequest))
	for size := 1; size < len(encoded); size++ {
		if _, err := scanRequest(scan(encoded[:size]), &policy.Request{}); err == nil {
			t.Errorf("the first %d bytes were accepted", size)
		}
	}
}

func TestRepliesDecodeAsIntended(t *testing.T) {
	header := func(name, value string) string {
		return `{"header": {"key": "` + name + `", "value": "` + value + `"}, "appendAction": "OVERWRITE_IF_EXISTS_OR_ADD"}`
	}
	balance := policy.Balance{Limit: 1 << 53, Remaining: 0, Reset: time.Second + 1}
	balanceHeaders := header("x-ratelimit-limit", "9007199254740992") + "," + header("x-ratelimit-remaining", "0") + "," + header("x-ratelimit-reset", "2")
	body := strings.Repeat("b", 1<<14)
	answer := &policy.Answer{Status: 429, ContentType: "a/b", Headers: []policy.Field{{Name: "x", Value: "y"}}, Body: body, Message: "m"}
	denial := policy.Denial{Policy: "a/p", Limit: "l", Partition: limiters.ID{0xab}}
	const denialJSON = `{"policy": "a/p", "limit": "l", "partition": "ab000000000000000000000000000000"}`
	for name, tc := range map[string]struct {
		contentType string
		decision    policy.Decision
		want        string
	}{
		"nothing applies": {"", policy.Decision{}, `{"status": {}, "okResponse": {}}`},
		"allowed": {"", policy.Decision{Balance: balance, HasBalance: true, ShadowDenial: denial, Ticket: []byte("T"), Bill: []byte("B")},
			`{"status": {}, "okResponse": {"responseHeadersToAdd": [` + balanceHeaders + `]},
			"dynamicMetadata": {"headgate_lease": true, "headgate_lease:T": true, "headgate_bill:B": true, "headgate_shadow_denial": ` + denialJSON + `}}`},
		"denied": {"application/grpc-web", policy.Decision{Verdict: policy.Denied, Answer: answer, RetryAfter: 1, Balance: balance, HasBalance: true, Denial: denial},
			`{"status": {"code": 8}, "dynamicMetadata": {"headgate_denial": ` + denialJSON + `}, "deniedResponse": {"status": {"code": 429}, "body": "` + body + `",
			"headers": [` + header("retry-after", "1") + "," + balanceHeaders + "," + header("x", "y") + "," + header("content-type", "a/b") + `]}}`},
		"denied gRPC": {"application/grpc+proto", policy.Decision{Verdict: policy.Denied, Answer: answer, RetryAfter: 1500 * time.Millisecond},
			`{"status": {"code": 8}, "deniedResponse": {"status": {"code": 429}, "body": "m", "headers": [` +
				header("retry-after", "2") + "," + header("x", "y") + "," + header("grpc-status", "8") + "," + header("grpc-retry-pushback-ms", "1500") + `]}}`},
		"never passes": {"", policy.Decision{Verdict: policy.MissingKey, Answer: &policy.Answer{Status: 400}},
			`{"status": {"code": 3}, "deniedResponse": {"status": {"code": 400}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			var w writer
			w.checkResponse(&policy.Check{Request: policy.Request{Headers: []policy.Field{{Name: "content-type", Value: tc.contentType}}}, Decision: tc.decision})
			got := &authv3.CheckResponse{}
			if err := proto.Unmarshal(w.bytes, got); err != nil || !proto.Equal(got, parse(t, &authv3.CheckResponse{}, tc.want)) {
				t.Errorf("got %.900s (%v)", got, err)
			}
		})
	}
}

func TestScanAccessLogs(t *testing.T) {
	entry := func(kind, filter, fields string) string {
		return `{"request": {"path": "/"}, "response": {"responseCode": 401, "responseHeaders": {"a": "1"}, "responseTrailers": {"b": "2"}}, "commonProperties": {"accessLogType": "` + kind + `", "sampleRate": 1,
			"metadata": {"filterMetadata": {"` + filter + `": {` + fields + `}}}}}`
	}
	message := parse(t, &accesslogv3.StreamAccessLogsMessage{}, `{"identifier": {"logName": "a"}, "httpLogs": {"logEntry": [`+
		entry("DownstreamEnd", metadataNamespace, `"headgate_lease": true, "headgate_lease:A": true, "headgate_lease:B": true`)+","+
		entry("DownstreamEnd", "another", `"headgate_lease:C": true`)+`, {},`+
		entry("DownstreamPeriodic", metadataNamespace, `"headgate_lease:D": true`)+`]}}`)
	var got []string
	err := scanAccessLogs(scan(encode(t, message)), func(entry *logEntry, key string) {
		if ticket, ok := strings.CutPrefix(key, ticketKeyPrefix); ok {
			got = append(got, ticket+" "+entry.kind.String())
		}
		if r := entry.decodeResponse(); fmt.Sprint(r.Code, r.Headers, r.Trailers) != "401 [{a 1}] [{b 2}]" {
			t.Errorf("got the response %+v", r)
		}
	})
	slices.Sort(got)
	if want := []string{"A DownstreamEnd", "B DownstreamEnd", "D DownstreamPeriodic"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}
