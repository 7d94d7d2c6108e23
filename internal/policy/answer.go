package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headgate.dev/headgate/api/v1alpha1"
)

// The headers that a decision's figures go into.
const (
	HeaderRetryAfter = "retry-after"
	HeaderLimit      = "x-ratelimit-limit"
	HeaderRemaining  = "x-ratelimit-remaining"
	HeaderReset      = "x-ratelimit-reset"
)

// maxHeaderValueLength keeps a denial within what proxies and clients accept.
const maxHeaderValueLength = 4096

// Answer is the part of a refusal that is the same for every request.
type Answer struct {
	Status int
	// ContentType is empty where the proxy's default will do.
	ContentType string
	Headers     []Field
	Body        string
	// Message stands in for the body where that is one line of text, as in gRPC.
	Message string
}

var (
	unknownPolicyAnswer = problem(http.StatusInternalServerError, "The route names a rate limit policy that is not known.", "")
	unsentHeaderAnswer  = problem(http.StatusInternalServerError, "A rate limit policy reads a header that the gateway does not pass to it.", "")
	uncheckedAnswer     = problem(http.StatusServiceUnavailable, "The rate limit cannot be checked at the moment.", "")
)

// problem returns an answer in the format of RFC 9457.
func problem(status int, detail, limit string) *Answer {
	body, _ := json.Marshal(struct { // strings and a number always encode
		Title  string `json:"title"`
		Status int    `json:"status"`
		Detail string `json:"detail"`
		Limit  string `json:"limit,omitempty"`
	}{cmp.Or(http.StatusText(status), "Rate Limited"), status, detail, limit})
	return &Answer{Status: status, ContentType: "application/problem+json", Body: string(body) + "\n", Message: detail}
}

func keylessAnswer(limit string) *Answer {
	return problem(http.StatusBadRequest, fmt.Sprintf("The request lacks the key that the rate limit %s counts by.", limit), limit)
}

// response is a policy's `response`.
type response struct {
	status         int
	contentType    string
	headers        []Field
	body           *string
	balanceHeaders bool
}

func (r response) denial(limit string) *Answer {
	answer := problem(r.status, fmt.Sprintf("The request exceeds the rate limit %s.", limit), limit)
	if r.body != nil {
		answer.ContentType, answer.Body, answer.Message = "", *r.body, *r.body
	}
	answer.ContentType, answer.Headers = cmp.Or(r.contentType, answer.ContentType), r.headers
	return answer
}

func (c *compiler) response(at *field.Path, spec *v1alpha1.Response) response {
	spec = cmp.Or(spec, &v1alpha1.Response{})
	r := response{
		status:         int(optional(c, at.Child("status"), spec.Status, http.StatusTooManyRequests, 400, 599)),
		body:           spec.Body,
		balanceHeaders: spec.RateLimitHeaders == nil || *spec.RateLimitHeaders,
	}
	if spec.Body != nil {
		c.short(at.Child("body"), *spec.Body, v1alpha1.MaxBodyLength)
	}
	if !c.fits(at.Child("headers"), len(spec.Headers), v1alpha1.MaxResponseHeaders) {
		return r
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(spec.Headers)) {
		at := at.Child("headers").Key(name)
		header := c.responseHeader(at, name, spec.Headers[name], r.balanceHeaders)
		if seen[header.Name] {
			c.add(field.Duplicate(at, header.Name))
		}
		if seen[header.Name] = true; header.Name == "content-type" {
			r.contentType = header.Value
		} else {
			r.headers = append(r.headers, header)
		}
	}
	return r
}

// responseHeader must be strict, as Envoy sends whatever it is given to the client.
func (c *compiler) responseHeader(at *field.Path, name, value string, balanceHeaders bool) Field {
	header := Field{Name: c.headerName(at, name), Value: strings.Trim(value, " \t")}
	switch header.Name {
	case HeaderRetryAfter, "grpc-status", "grpc-message", "grpc-retry-pushback-ms":
		c.forbid(at, "Headgate sets this header")
	case HeaderLimit, HeaderRemaining, HeaderReset:
		if balanceHeaders {
			c.forbid(at, "Headgate sets this header, unless rateLimitHeaders is false")
		}
	case "content-length", "transfer-encoding", "connection", "keep-alive", "proxy-connection", "te", "upgrade", "host":
		c.forbid(at, "this header belongs to the proxy")
	}
	if c.short(at, value, maxHeaderValueLength) && !httpguts.ValidHeaderFieldValue(value) {
		c.invalid(at, value, "a header's value must be one line, without control characters")
	}
	return header
}

// headerName checks a header's name, and returns it in lower case.
func (c *compiler) headerName(at *field.Path, name string) string {
	if !httpguts.ValidHeaderFieldName(name) {
		c.invalid(at, name, "a header's name must be letters, digits and marks such as '-', without spaces or colons")
	}
	return strings.ToLower(name)
}
