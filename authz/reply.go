package authz

import (
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc/codes"

	"headgate.dev/headgate/internal/policy"
)

// Field numbers in a CheckResponse.
const (
	replyStatus   = 1
	replyDenied   = 2
	replyOK       = 3
	replyMetadata = 4
	statusCode    = 1 // of an RPC status and of an HTTP one

	deniedStatus      = 1
	deniedHeaders     = 2
	deniedBody        = 3
	okResponseHeaders = 6

	optionHeader       = 1
	optionAppendAction = 3
)

// The keys that a reply sets in Envoy's dynamic metadata.
const (
	denialKey       = "headgate_denial"
	shadowDenialKey = "headgate_shadow_denial"
	// leaseKey says that the request's log entries are needed. It is for the access log's filter to match.
	leaseKey = "headgate_lease"
	// ticketKeyPrefix is followed by the ticket. All ext_authz filters write to one
	// namespace, where a second check would overwrite a key that was always the same.
	ticketKeyPrefix = "headgate_lease:"
	billKeyPrefix   = "headgate_bill:"
)

// grpcCodes has the status of each verdict, for Envoy and for a caller that speaks gRPC.
var grpcCodes = [len(policy.Verdicts)]codes.Code{
	policy.Allowed:       codes.OK,
	policy.Denied:        codes.ResourceExhausted,
	policy.MissingKey:    codes.InvalidArgument,
	policy.UnknownPolicy: codes.Internal,
	policy.StoreFailed:   codes.Unavailable,
	policy.Overloaded:    codes.Unavailable,
	policy.Cancelled:     codes.Canceled,
}

// checkResponse appends the CheckResponse for a decided check.
func (w *writer) checkResponse(c *policy.Check) {
	// This code alone tells Envoy whether to let the request through.
	status := w.begin(replyStatus)
	w.number(statusCode, uint64(grpcCodes[c.Verdict]))
	w.end(status)

	if c.Verdict == policy.Allowed {
		ok := w.begin(replyOK)
		w.balance(okResponseHeaders, &c.Decision)
		w.end(ok)
	} else {
		w.denied(c)
	}
	if len(c.Ticket)+len(c.Bill) > 0 || c.Denial.Policy != "" || c.ShadowDenial.Policy != "" {
		w.metadata(&c.Decision)
	}
}

func (w *writer) denied(c *policy.Check) {
	denied := w.begin(replyDenied)
	status := w.begin(deniedStatus)
	w.number(statusCode, uint64(c.Answer.Status))
	w.end(status)

	if c.RetryAfter > 0 {
		w.numberHeader(deniedHeaders, policy.HeaderRetryAfter, roundUp(c.RetryAfter, time.Second))
	}
	w.balance(deniedHeaders, &c.Decision)
	for _, header := range c.Answer.Headers {
		w.header(deniedHeaders, header.Name, header.Value)
	}
	if isGRPC(c.Header("content-type")) {
		w.grpcDenial(c)
	} else {
		if c.Answer.ContentType != "" {
			w.header(deniedHeaders, "content-type", c.Answer.ContentType)
		}
		w.text(deniedBody, c.Answer.Body)
	}
	w.end(denied)
}

// grpcDenial leaves the content type to Envoy, which makes the body the status's message.
func (w *writer) grpcDenial(c *policy.Check) {
	// Left to itself, Envoy turns 429 into UNAVAILABLE, which clients retry at once.
	w.numberHeader(deniedHeaders, "grpc-status", int64(grpcCodes[c.Verdict]))
	if c.RetryAfter > 0 {
		w.numberHeader(deniedHeaders, "grpc-retry-pushback-ms", min(roundUp(c.RetryAfter, time.Millisecond), 1<<31-1))
	}
	w.text(deniedBody, c.Answer.Message)
}

func isGRPC(contentType string) bool {
	rest, ok := strings.CutPrefix(contentType, "application/grpc")
	return ok && (rest == "" || rest[0] == '+')
}

func roundUp(d, unit time.Duration) int64 { return int64((d + unit - 1) / unit) }

func (w *writer) balance(number byte, d *policy.Decision) {
	if d.HasBalance {
		w.numberHeader(number, policy.HeaderLimit, d.Balance.Limit)
		w.numberHeader(number, policy.HeaderRemaining, d.Balance.Remaining)
		w.numberHeader(number, policy.HeaderReset, roundUp(d.Balance.Reset, time.Second))
	}
}

func (w *writer) numberHeader(number byte, name string, value int64) {
	var digits [20]byte
	w.header(number, name, view(strconv.AppendInt(digits[:0], value, 10)))
}

func (w *writer) header(number byte, name, value string) {
	option := w.begin(number)
	header := w.begin(optionHeader)
	w.text(entryKey, name)
	w.text(entryValue, value)
	w.end(header)
	// Envoy's default would add a second line beside the backend's.
	w.number(optionAppendAction, uint64(corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD))
	w.end(option)
}

func (w *writer) metadata(d *policy.Decision) {
	metadata := w.begin(replyMetadata)
	if len(d.Ticket)+len(d.Bill) > 0 {
		w.flag(leaseKey, nil)
	}
	if len(d.Ticket) > 0 {
		w.flag(ticketKeyPrefix, d.Ticket)
	}
	if len(d.Bill) > 0 {
		w.flag(billKeyPrefix, d.Bill)
	}
	w.denial(denialKey, &d.Denial)
	w.denial(shadowDenialKey, &d.ShadowDenial)
	w.end(metadata)
}

// flag appends a Struct's field that is true.
func (w *writer) flag(key string, suffix []byte) {
	entry := w.begin(structFields)
	name := w.begin(entryKey)
	w.bytes = append(append(w.bytes, key...), suffix...)
	w.end(name)
	value := w.begin(entryValue)
	w.number(valueBool, 1)
	w.end(value)
	w.end(entry)
}

func (w *writer) denial(key string, d *policy.Denial) {
	if d.Policy == "" {
		return
	}
	var partition [2 * len(d.Partition)]byte
	hex.Encode(partition[:], d.Partition[:])

	entry := w.begin(structFields)
	w.text(entryKey, key)
	value := w.begin(entryValue)
	fields := w.begin(valueStruct)
	w.textField("policy", d.Policy)
	w.textField("limit", d.Limit)
	w.textField("partition", view(partition[:]))
	w.end(fields)
	w.end(value)
	w.end(entry)
}

// textField appends a Struct's field that is a string.
func (w *writer) textField(key, text string) {
	entry := w.begin(structFields)
	w.text(entryKey, key)
	value := w.begin(entryValue)
	w.text(valueString, text)
	w.end(value)
	w.end(entry)
}
