package load

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http2/hpack"
)

// Every request holds keyTemplate once. The client writes the key's number over its zeros.
const (
	keyHeader   = "x-api-key"
	keyTemplate = "ak_live_0000000000"
	keyDigits   = 10
)

// A Verdict is what a server said about one request.
type Verdict int

// The verdicts. Failed is any answer but the other two.
const (
	Failed Verdict = iota
	Allowed
	Denied
	verdicts
)

// An API is one kind of request, and how to read its reply.
type API struct {
	headers []hpack.HeaderField
	success hpack.HeaderField // a reply's last header block must hold this

	// Both are nil for plain HTTP, where the key is in a header and success means allowed.
	message []byte
	judge   func(reply []byte) Verdict
}

const browserHost, browserPath = "api.example.com", "/v1/orders/81723?expand=items"

// browserHeaders are those of a browser's API call. With them a CheckRequest is 1.2 kB.
var browserHeaders = fields(
	":authority", browserHost, ":method", "GET", ":path", browserPath, ":scheme", "https",
	"accept", "application/json, text/plain, */*",
	"accept-encoding", "gzip, deflate, br, zstd",
	"accept-language", "en-US,en;q=0.9",
	"authorization", "Bearer "+strings.Repeat("notARealToken", 22),
	"cookie", "session="+strings.Repeat("5f3c", 16)+"; theme=dark; _ga=GA1.2.1234567890.1700000000",
	"origin", "https://app.example.com",
	"referer", "https://app.example.com/orders",
	"sec-fetch-mode", "cors",
	"sec-fetch-site", "same-site",
	"user-agent", "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
	"x-forwarded-for", "203.0.113.57",
	"x-forwarded-proto", "https",
	"x-request-id", "7b0c1c1e-52f4-4d0b-9a51-3f6f0e6b8c21",
)

// Browser is the request itself, for sending through Envoy.
func Browser() API {
	return API{headers: browserHeaders, success: hpack.HeaderField{Name: ":status", Value: "200"}}
}

// ExtAuthz is Envoy's check of the Browser request, in either header mode.
func ExtAuthz(policy string, rawHeaders bool) API {
	return grpcAPI("/envoy.service.auth.v3.Authorization/Check", checkRequest(policy, rawHeaders), func(reply []byte) Verdict {
		code := findNumber(findMessage(reply, 1), 1)                       // status.code
		httpStatus := findNumber(findMessage(findMessage(reply, 2), 1), 1) // denied_response.status.code
		return verdict(code == 0, httpStatus == http.StatusTooManyRequests)
	})
}

// RateLimitService is Envoy's rate-limit protocol, with the one descriptor api_key.
func RateLimitService(domain string) API {
	request := slices.Concat(text(1, domain), message(2, pair(1, "api_key", keyTemplate)))
	return grpcAPI("/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit", request, func(reply []byte) Verdict {
		code := findNumber(reply, 1) // overall_code
		return verdict(code == 1, code == 2)
	})
}

// Gubernator is that server's own protocol, where the request brings its limit.
func Gubernator(name string, perDay uint64) API {
	day := uint64((24 * time.Hour).Milliseconds())
	request := message(1, text(1, name), text(2, keyTemplate), number(3, 1), number(4, perDay), number(5, day))
	return grpcAPI("/pb.gubernator.V1/GetRateLimits", request, func(reply []byte) Verdict {
		response := findMessage(reply, 1)
		if response == nil || findMessage(response, 5) != nil { // error
			return Failed
		}
		status := findNumber(response, 1)
		return verdict(status == 0, status == 1)
	})
}

// grpcAPI sends the headers that Envoy's gRPC client does.
func grpcAPI(method string, request []byte, judge func([]byte) Verdict) API {
	headers := fields(":method", "POST", ":scheme", "http", ":path", method, ":authority", "ratelimit",
		"te", "trailers", "content-type", "application/grpc", "x-envoy-internal", "true", "x-forwarded-for", "10.244.1.17",
		"grpc-timeout", "1000m", "x-envoy-expected-rq-timeout-ms", "1000")
	return API{headers: headers, success: hpack.HeaderField{Name: "grpc-status", Value: "0"}, message: request, judge: judge}
}

// checkRequest encodes an envoy.service.auth.v3.CheckRequest.
func checkRequest(policy string, rawHeaders bool) []byte {
	now := time.Now()
	timestamp := message(1, number(1, uint64(now.Unix())), number(2, uint64(now.Nanosecond())))
	request := message(2, text(1, "13750983127364819273"), text(2, "GET"), checkHeaders(rawHeaders),
		text(4, browserPath), text(5, browserHost), text(6, "https"), text(10, "HTTP/2"))
	return message(1,
		message(1, peer("203.0.113.57", 51544)),
		message(2, peer("10.244.1.17", 8443)),
		message(4, timestamp, request),
		pair(10, "policy", policy), message(11), message(13))
}

// checkHeaders puts the key last, which is the worst case for a decoder that scans.
func checkHeaders(raw bool) []byte {
	var headers, headerMap []byte
	for _, h := range slices.Concat(browserHeaders, fields(keyHeader, keyTemplate)) {
		headers = append(headers, pair(3, h.Name, h.Value)...)
		headerMap = append(headerMap, message(1, text(1, h.Name), text(3, h.Value))...)
	}
	if raw {
		return message(13, headerMap)
	}
	return headers
}

func peer(ip string, port uint64) []byte { return message(1, message(1, text(2, ip), number(3, port))) }

func fields(namesAndValues ...string) (list []hpack.HeaderField) {
	for field := range slices.Chunk(namesAndValues, 2) {
		list = append(list, hpack.HeaderField{Name: field[0], Value: field[1]})
	}
	return list
}

func verdict(allowed, denied bool) Verdict {
	switch {
	case allowed:
		return Allowed
	case denied:
		return Denied
	}
	return Failed
}
