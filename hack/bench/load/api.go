package load

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http2/hpack"
)

// A Verdict is what a server said about one request.
type Verdict int

// The verdicts. Miscounted is allowed with a balance that was not expected, and Failed is any other answer.
const (
	Failed Verdict = iota
	Allowed
	Denied
	Miscounted
	verdicts
)

// An API is one kind of request, and how to read its reply.
type API struct {
	headers []hpack.HeaderField
	success hpack.HeaderField // a reply's last header block must hold this

	// Both are nil for plain HTTP, where the key is in a header and success means allowed.
	message []byte
	judge   func(key int, reply []byte) Verdict

	slots []Slot // besides Key and Address
}

// Parts of the Browser request.
const (
	Cookies = "session=5f3c5f3c5f3c5f3c5f3c5f3c5f3c5f3c5f3c5f3c5f3c5f3c5f3c5f3c5f3c5f3c; theme=dark; _ga=GA1.2.1234567890.1700000000"

	keyHeader   = "x-api-key"
	browserHost = "api.example.com"
	browserPath = "/v1/orders/81723?expand=items"
	browserIP   = "203.0.113.57"
	referer     = "https://app.example.com/orders"
	requestID   = "7b0c1c1e-52f4-4d0b-9a51-3f6f0e6b8c21"
	userAgent   = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
)

// browserHeaders are those of a browser's API call. With them a CheckRequest is 1.2 kB.
var browserHeaders = fields(
	":authority", browserHost, ":method", "GET", ":path", browserPath, ":scheme", "https",
	"accept", "application/json, text/plain, */*",
	"accept-encoding", "gzip, deflate, br, zstd",
	"accept-language", "en-US,en;q=0.9",
	"authorization", "Bearer "+strings.Repeat("notARealToken", 22),
	"cookie", Cookies,
	"origin", "https://app.example.com",
	"referer", referer,
	"sec-fetch-mode", "cors",
	"sec-fetch-site", "same-site",
	"user-agent", userAgent,
	"x-forwarded-for", browserIP,
	"x-forwarded-proto", "https",
	"x-request-id", requestID,
)

// Browser is the request itself, for sending to Envoy or to any server of HTTP/2.
func Browser() API {
	return API{headers: browserHeaders, success: hpack.HeaderField{Name: ":status", Value: "200"}}
}

// RateLimitService is Envoy's rate-limit protocol, with the one descriptor api_key.
func RateLimitService(domain string) API {
	request := slices.Concat(text(1, domain), message(2, pair(1, "api_key", Key)))
	return grpcAPI("/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit", request, func(_ int, reply []byte) Verdict {
		code := findNumber(reply, 1) // overall_code
		return verdict(code == 1, code == 2)
	})
}

// Gubernator is that server's own protocol, where the request brings its limit.
func Gubernator(name string, perDay uint64) API {
	day := uint64((24 * time.Hour).Milliseconds())
	request := message(1, text(1, name), text(2, Key), number(3, 1), number(4, perDay), number(5, day))
	return grpcAPI("/pb.gubernator.V1/GetRateLimits", request, func(_ int, reply []byte) Verdict {
		response := findMessage(reply, 1)
		if response == nil || findMessage(response, 5) != nil { // error
			return Failed
		}
		status := findNumber(response, 1)
		return verdict(status == 0, status == 1)
	})
}

// grpcAPI sends the headers that Envoy's gRPC client does.
func grpcAPI(method string, request []byte, judge func(int, []byte) Verdict) API {
	headers := fields(":method", "POST", ":scheme", "http", ":path", method, ":authority", "ratelimit",
		"te", "trailers", "content-type", "application/grpc", "x-envoy-internal", "true", "x-forwarded-for", "10.244.1.17",
		"grpc-timeout", "20000m", "x-envoy-expected-rq-timeout-ms", "20000")
	return API{headers: headers, success: hpack.HeaderField{Name: "grpc-status", Value: "0"}, message: request, judge: judge}
}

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
