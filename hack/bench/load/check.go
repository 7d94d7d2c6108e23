package load

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"golang.org/x/net/http2/hpack"
)

// A Check is Envoy's ext_authz call about the Browser request. A field that is set replaces that part of it.
type Check struct {
	Policy                    string
	Path, ClientIP, Principal string
	// Headers are names and values in turn.
	Headers    []string
	RawHeaders bool
	// Claims, names and values in turn, are those of a token that Envoy has verified.
	Claims []string
	// Slots vary from call to call, as Key and Address do.
	Slots []Slot
}

// A Balance is what an allowed reply's rate-limit headers say. It is zero if there are none.
type Balance struct{ Limit, Used int64 }

// An Expectation says whether a balance is right for a key.
type Expectation func(key int, b Balance) bool

// ExtAuthz sends the check. Unless expected is nil, it judges the balance of each allowed reply.
func ExtAuthz(check Check, expected Expectation) API {
	api := grpcAPI("/envoy.service.auth.v3.Authorization/Check", check.encode(), func(key int, reply []byte) Verdict {
		code := findNumber(findMessage(reply, 1), 1)                       // status.code
		httpStatus := findNumber(findMessage(findMessage(reply, 2), 1), 1) // denied_response.status.code
		if code == 0 && expected != nil && !expected(key, balanceOf(reply)) {
			return Miscounted
		}
		return verdict(code == 0, httpStatus == http.StatusTooManyRequests)
	})
	api.slots = check.Slots
	return api
}

func balanceOf(reply []byte) Balance {
	read := func(name string) (value int64) {
		for option := range messages(findMessage(reply, 3), 6) { // ok_response.response_headers_to_add
			if header := findMessage(option, 1); bytes.EqualFold(findMessage(header, 1), []byte(name)) {
				value, _ = strconv.ParseInt(string(findMessage(header, 2)), 10, 64)
			}
		}
		return value
	}
	limit := read("x-ratelimit-limit")
	return Balance{Limit: limit, Used: limit - read("x-ratelimit-remaining")}
}

// encode returns an envoy.service.auth.v3.CheckRequest.
func (c Check) encode() []byte {
	now, path := time.Now(), cmp.Or(c.Path, browserPath)
	timestamp := message(1, number(1, uint64(now.Unix())), number(2, uint64(now.Nanosecond())))
	request := message(2, text(1, "13750983127364819273"), text(2, "GET"), c.encodeHeaders(path),
		text(4, path), text(5, browserHost), text(6, "https"), text(10, "HTTP/2"))
	source := message(1, socketAddress(cmp.Or(c.ClientIP, browserIP), 51544))
	if c.Principal != "" {
		source = append(source, text(4, c.Principal)...)
	}
	return message(1,
		message(1, source),
		message(2, message(1, socketAddress("10.244.1.17", 8443))),
		message(4, timestamp, request),
		pair(10, "policy", c.Policy), message(11, c.encodeMetadata()), message(13))
}

// encodeHeaders puts those that a policy reads last, which is the worst case for a decoder that scans.
func (c Check) encodeHeaders(path string) []byte {
	own := slices.Concat(fields(":path", path), fields(c.Headers...), fields(keyHeader, Key))
	others := slices.DeleteFunc(slices.Clone(browserHeaders), func(h hpack.HeaderField) bool {
		return slices.ContainsFunc(own, func(o hpack.HeaderField) bool { return o.Name == h.Name })
	})
	var headers, headerMap []byte
	for _, h := range slices.Concat(others, own) {
		headers = append(headers, pair(3, h.Name, h.Value)...)
		headerMap = append(headerMap, message(1, text(1, h.Name), text(3, h.Value))...)
	}
	if c.RawHeaders {
		return message(13, headerMap)
	}
	return headers
}

func (c Check) encodeMetadata() []byte {
	if c.Claims == nil {
		return nil
	}
	var payload []byte
	for _, claim := range fields(c.Claims...) {
		payload = append(payload, entry(claim.Name, text(3, claim.Value))...) // string_value
	}
	return entry("envoy.filters.http.jwt_authn", entry("payload", message(5, payload))) // struct_value
}

// entry encodes a member of a Struct's fields or of a Metadata's filter_metadata.
func entry(key string, value ...[]byte) []byte { return message(1, text(1, key), message(2, value...)) }

// socketAddress encodes an envoy.config.core.v3.Address.
func socketAddress(ip string, port uint64) []byte { return message(1, text(2, ip), number(3, port)) }
