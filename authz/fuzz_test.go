package authz

import (
	"cmp"
	"encoding/binary"
	"io"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	datav3 "github.com/envoyproxy/go-control-plane/envoy/data/accesslog/v3"
	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/service/accesslog/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/limiters"
)

// speller writes a message in another of the ways that protobuf allows: with fields out of order, messages in
// two parts, values that a later one replaces, unknown fields, and numbers in more bytes than they need.
type speller struct{ *rand.Rand }

func (s speller) sometimes() bool { return s.IntN(4) == 0 }

func (s speller) varint(dst []byte, value uint64) []byte {
	if dst = protowire.AppendVarint(dst, value); value < 1<<56 && s.IntN(8) == 0 {
		dst[len(dst)-1] |= 0x80
		return append(dst, 0)
	}
	return dst
}

func (s speller) tag(number protowire.Number, kind protowire.Type) []byte {
	return s.varint(nil, protowire.EncodeTag(number, kind))
}

func (s speller) bytes(number protowire.Number, payload []byte) []byte {
	return append(s.varint(s.tag(number, protowire.BytesType), uint64(len(payload))), payload...)
}

// fields returns the encoded fields of a message of this type. Those with the same number keep their order.
func (s speller) fields(encoded []byte, of protoreflect.MessageDescriptor) [][]byte {
	byNumber := map[protowire.Number][][]byte{}
	for len(encoded) > 0 {
		number, kind, size := protowire.ConsumeField(encoded)
		byNumber[number] = append(byNumber[number], s.field(encoded[protowire.SizeTag(number):size], kind, of.Fields().ByNumber(number))...)
		encoded = encoded[size:]
	}
	runs := [][][]byte{}
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		runs = append(runs, byNumber[number])
	}
	if s.sometimes() {
		const unknown = 999
		group := slices.Concat(s.tag(unknown, protowire.StartGroupType), s.bytes(1, []byte("in a group")), s.tag(unknown, protowire.EndGroupType))
		ofAnotherType := append(s.tag(protowire.Number(1+s.IntN(2)), protowire.Fixed32Type), "four"...)
		runs = append(runs, [][]byte{group}, [][]byte{ofAnotherType}, [][]byte{s.bytes(unknown, []byte("unknown"))})
	}
	s.Shuffle(len(runs), reflect.Swapper(runs))
	return slices.Concat(runs...)
}

func (s speller) field(value []byte, kind protowire.Type, field protoreflect.FieldDescriptor) (spelt [][]byte) {
	number, again := field.Number(), field.Cardinality() != protoreflect.Repeated && s.sometimes()
	switch payload, _ := protowire.ConsumeBytes(value); {
	case field.Kind() == protoreflect.MessageKind:
		inner := s.fields(payload, field.Message())
		if cut := s.IntN(len(inner) + 1); again {
			spelt, inner = append(spelt, s.bytes(number, slices.Concat(inner[:cut]...))), inner[cut:]
		}
		return append(spelt, s.bytes(number, slices.Concat(inner...)))
	case kind == protowire.BytesType:
		if again {
			spelt = append(spelt, s.bytes(number, []byte("replaced")))
		}
		return append(spelt, s.bytes(number, payload))
	case kind == protowire.VarintType && again:
		spelt = append(spelt, s.varint(s.tag(number, kind), 5))
	}
	return append(spelt, append(s.tag(number, kind), value...))
}

// respell decodes input into message with the generated types, and returns another spelling of what they read. It
// differs from input in having no key twice in a map and one field of each oneof, as what any encoder writes does.
func respell(t *testing.T, input []byte, message proto.Message, seed uint64) (spelt []byte, ok bool) {
	decoder := proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxMetadataDepth}
	if decoder.Unmarshal(input, message) != nil {
		return nil, false
	}
	encoded := encode(t, message)
	spelt = slices.Concat(speller{rand.New(rand.NewPCG(seed, 0))}.fields(encoded, message.ProtoReflect().Descriptor())...)
	again := message.ProtoReflect().New().Interface()
	if err := decoder.Unmarshal(spelt, again); err != nil || !slices.Equal(encode(t, again), encoded) {
		t.Fatalf("the speller made %v (%v) of %v", again, err, message)
	}
	return spelt, true
}

func addSpellings(f *testing.F, message proto.Message, texts ...string) {
	for _, text := range texts {
		for seed := range uint64(16) {
			f.Add(encode(f, parse(f, message, text)), seed)
		}
	}
}

func fields(m map[string]string) (fields []policy.Field) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		fields = append(fields, policy.Field{Name: name, Value: m[name]})
	}
	return fields
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+.80v\nwant %+.80v", what, got, want)
	}
}

func sameMetadata(t *testing.T, decode func() (map[string]any, error), metadata *corev3.Metadata) {
	t.Helper()
	want := map[string]any{}
	for filter, values := range metadata.GetFilterMetadata() {
		want[filter] = values.AsMap()
	}
	got, err := decode()
	same(t, "the metadata and its error", []any{got, err}, []any{want, nil})
}

// generatedView is what the generated types make of a request.
func generatedView(attributes *authv3.AttributeContext) policy.Request {
	http := attributes.GetRequest().GetHttp()
	r := policy.Request{
		Method: http.GetMethod(), Host: http.GetHost(), Path: http.GetPath(),
		Peer:      attributes.GetSource().GetAddress().GetSocketAddress().GetAddress(),
		Principal: attributes.GetSource().GetPrincipal(),
		Headers:   fields(http.GetHeaders()), Context: fields(attributes.GetContextExtensions()),
	}
	for _, h := range http.GetHeaderMap().GetHeaders() {
		r.Headers = append(r.Headers, policy.Field{Name: h.GetKey(), Value: cmp.Or(string(h.GetRawValue()), h.GetValue())})
	}
	gateway := attributes.GetRouteMetadataContext().GetFilterMetadata()["envoy-gateway"]
	if resources := gateway.GetFields()["resources"].GetListValue().GetValues(); len(resources) > 0 {
		text := func(name string) string { return resources[0].GetStructValue().GetFields()[name].GetStringValue() }
		r.Route = policy.Target{Kind: text("kind"), Namespace: text("namespace"), Name: text("name"), Section: text("sectionName")}
	}
	return r
}

// sendsBoth reports whether a request has both of two fields of which Envoy's API allows one.
func sendsBoth(http *authv3.AttributeContext_HttpRequest) bool {
	return slices.ContainsFunc(http.GetHeaderMap().GetHeaders(), func(h *corev3.HeaderValue) bool {
		return len(http.GetHeaders()) > 0 || h.GetValue() != "" && len(h.GetRawValue()) > 0
	})
}

const everyKind = `{"null": null, "number": -1.5, "text": "a", "true": true, "false": false, "struct": {"a": {}, "b": 0}, "list": [[], "", {"a": [1]}]}`

func FuzzScanRequest(f *testing.F) {
	addSpellings(f, &authv3.CheckRequest{}, fullRequest, rawRequest, `{"attributes": {"metadataContext": {"filterMetadata": {"a": `+everyKind+`, "b": {}}}}}`)
	f.Fuzz(func(t *testing.T, input []byte, seed uint64) {
		metadata, scanErr := scanRequest(scan(input), &policy.Request{})
		_, metadataErr := decodeMetadata(metadata)
		message := &authv3.CheckRequest{}
		spelt, ok := respell(t, input, message, seed)
		if !ok || sendsBoth(message.GetAttributes().GetRequest().GetHttp()) {
			return
		}
		var got policy.Request
		metadata, err := scanRequest(scan(spelt), &got)
		same(t, "the error", cmp.Or(scanErr, metadataErr, err), nil)
		same(t, "the request", got, generatedView(message.GetAttributes()))
		sameMetadata(t, func() (map[string]any, error) { return decodeMetadata(metadata) }, message.GetAttributes().GetMetadataContext())
	})
}

// logged is what the server reads of a log entry, for one key in its metadata.
type logged struct {
	key                     string
	kind                    datav3.AccessLogType
	firstUpstream, duration time.Duration
	code                    int
	headers, trailers       []policy.Field
}

func FuzzScanAccessLogs(f *testing.F) {
	const entry = `{"request": {"path": "/"}, "response": {"responseCode": 401, "responseHeaders": {"a": "1", "c": ""}, "responseTrailers": {"b": "2"}},
		"commonProperties": {"accessLogType": "DownstreamEnd", "sampleRate": 1, "timeToFirstUpstreamTxByte": "1.5s", "duration": "315576000000.25s",
			"metadata": {"filterMetadata": {"a": ` + everyKind + `, "` + metadataNamespace + `": {"headgate_lease": true, "headgate_lease:A": true}}}}}`
	addSpellings(f, &accesslogv3.StreamAccessLogsMessage{}, `{"identifier": {"logName": "a"}, "httpLogs": {"logEntry": [`+entry+`, {}, `+entry+`]}}`)
	f.Fuzz(func(t *testing.T, input []byte, seed uint64) {
		scanErr := scanAccessLogs(scan(input), func(e *logEntry, _ string) {
			_, _ = e.decodeResponse().Metadata()
			same(t, "the time upstream is below zero", e.upstreamTime() < 0, false)
		})
		message := &accesslogv3.StreamAccessLogsMessage{}
		spelt, ok := respell(t, input, message, seed)
		if !ok {
			return
		}
		var got, want []logged
		var metadata []*corev3.Metadata
		for _, e := range message.GetHttpLogs().GetLogEntry() {
			common, r := e.GetCommonProperties(), e.GetResponse()
			for _, key := range slices.Sorted(maps.Keys(common.GetMetadata().GetFilterMetadata()[metadataNamespace].GetFields())) {
				metadata = append(metadata, common.GetMetadata())
				want = append(want, logged{
					key, common.GetAccessLogType(), common.GetTimeToFirstUpstreamTxByte().AsDuration(), common.GetDuration().AsDuration(),
					int(r.GetResponseCode().GetValue()), fields(r.GetResponseHeaders()), fields(r.GetResponseTrailers()),
				})
			}
		}
		err := scanAccessLogs(scan(spelt), func(e *logEntry, key string) {
			r := e.decodeResponse()
			sameMetadata(t, r.Metadata, metadata[len(got)])
			got = append(got, logged{key, e.kind, e.firstUpstream, e.duration, r.Code, r.Headers, r.Trailers})
		})
		same(t, "the error", cmp.Or(scanErr, err), nil)
		same(t, "the entries", got, want)
	})
}

// embed puts a payload in a field, and that in a field, from the last number to the first.
func embed(payload []byte, numbers ...protowire.Number) []byte {
	for _, number := range slices.Backward(numbers) {
		payload = protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), payload)
	}
	return payload
}

func mapEntry(number protowire.Number, key string, value []byte) []byte {
	return embed(append(embed([]byte(key), entryKey), embed(value, entryValue)...), number)
}

func TestOneOddValueSpoilsNoOtherMetadata(t *testing.T) {
	var deep []byte
	for range 2 * maxMetadataDepth {
		deep = embed(deep, valueList, listValues)
	}
	got, err := decodeMetadata(mapEntry(metadataFilters, "filter", slices.Concat(
		mapEntry(structFields, "deep", deep), mapEntry(structFields, "\xff", embed([]byte("\xc0"), valueString)))))
	fields, _ := got["filter"].(map[string]any)
	depth := 0
	for list, _ := fields["deep"].([]any); len(list) > 0; list, _ = list[0].([]any) {
		depth++
	}
	same(t, "the text, the depth and the error", []any{fields["\xff"], depth, err}, []any{"\xc0", maxMetadataDepth, nil})
}

// logStream is an access log that ends after its messages.
type logStream struct {
	*stream
	messages [][]byte
}

func (s *logStream) RecvMsg(m any) error {
	if len(s.messages) == 0 {
		return io.EOF
	}
	s.request, s.messages = mem.BufferSlice{mem.SliceBuffer(s.messages[0])}, s.messages[1:]
	return s.stream.RecvMsg(m)
}

func finalEntry(key string) []byte {
	ended := binary.AppendUvarint(protowire.AppendTag(nil, commonLogType, protowire.VarintType), uint64(datav3.AccessLogType_DownstreamEnd))
	metadata := embed(mapEntry(metadataFilters, metadataNamespace, mapEntry(structFields, key, nil)), commonMetadata)
	return embed(append(metadata, ended...), entryCommon)
}

// FuzzLogStream holds that no entry or message costs the others on its stream their leases.
func FuzzLogStream(f *testing.F) {
	for _, seed := range [][]byte{{0xff}, embed([]byte{0x0a, 0x7f}, entryCommon), finalEntry(ticketKeyPrefix + "\xff"), finalEntry(billKeyPrefix)} {
		f.Add(seed)
	}
	s := newTestServer(f, `limits: [{name: l, concurrency: {limit: 3, leaseTimeout: 1h}}]`)
	f.Fuzz(func(t *testing.T, odd []byte) {
		var sound [3][]byte
		for i := range sound {
			c := &policy.Check{Request: policy.Request{Context: []policy.Field{{Name: "policy", Value: "api"}}}}
			same(t, "the check's error", s.engine.Decide(t.Context(), c), nil)
			same(t, "the verdict", c.Verdict, policy.Allowed)
			sound[i] = embed(finalEntry(ticketKeyPrefix+string(c.Ticket)), logsEntry)
		}
		before := s.engine.Leases().Released.Load()
		err := s.readAccessLogs(&logStream{newStream(t, `{}`), [][]byte{
			embed(slices.Concat(sound[0], embed(odd, logsEntry), sound[1]), messageHTTPLogs), odd, embed(sound[2], messageHTTPLogs),
		}})
		same(t, "the end of the stream", err, io.EOF)
		same(t, "all were released", s.engine.Leases().Released.Load()-before >= 3, true)
	})
}

func ceiling(d, unit time.Duration) string {
	negative := big.NewInt(-int64(d))
	return negative.Neg(negative.Div(negative, big.NewInt(int64(unit)))).String() // Div rounds down
}

// FuzzReply holds the writer to the generated types. The padding takes each length past the sizes at which it needs another byte.
func FuzzReply(f *testing.F) {
	for _, padding := range []uint16{0, 1, 90, 110, 127, 128, 16350, 16383, 16384} {
		f.Add(uint8(padding), padding%4 == 0, "a", padding, int64(padding)*1e7, int64(limiters.MaxCount))
	}
	f.Fuzz(func(t *testing.T, verdict uint8, grpc bool, text string, padding uint16, wait, count int64) {
		const century = 100 * 365 * 24 * time.Hour // the limiters report no longer time
		after := time.Duration(wait)
		if text += strings.Repeat("x", int(padding)); text == "" || !utf8.ValidString(text) || after < 0 || after > century {
			return
		}
		c := &policy.Check{Decision: policy.Decision{
			Verdict: policy.Verdict(verdict) % policy.Cancelled, RetryAfter: after,
			Answer:     &policy.Answer{Status: 429, Headers: []policy.Field{{Name: text, Value: text}}, Body: text + "body", Message: text},
			HasBalance: true, Balance: policy.Balance{Limit: count, Remaining: count / 2, Reset: after},
			Denial: policy.Denial{Policy: text, Limit: "l", Partition: limiters.HashID([]byte(text))}, Ticket: []byte(text), Bill: []byte(text),
		}}
		headers := []policy.Field{
			{Name: policy.HeaderLimit, Value: strconv.FormatInt(count, 10)}, {Name: policy.HeaderRemaining, Value: strconv.FormatInt(count/2, 10)},
			{Name: policy.HeaderReset, Value: ceiling(after, time.Second)},
		}
		body := ""
		if c.Verdict != policy.Allowed {
			if body, headers = c.Answer.Body, append(headers, c.Answer.Headers...); after > 0 {
				headers = slices.Insert(headers, 0, policy.Field{Name: policy.HeaderRetryAfter, Value: ceiling(after, time.Second)})
			}
			if grpc {
				c.Headers = []policy.Field{{Name: "content-type", Value: "application/grpc"}}
				body, headers = text, append(headers, policy.Field{Name: "grpc-status", Value: strconv.Itoa(int(grpcCodes[c.Verdict]))})
			}
			if grpc && after > 0 {
				pushback := ceiling(min(after, math.MaxInt32*time.Millisecond), time.Millisecond)
				headers = append(headers, policy.Field{Name: "grpc-retry-pushback-ms", Value: pushback})
			}
		}

		var w writer
		w.checkResponse(c)
		reply := &authv3.CheckResponse{}
		same(t, "the error", proto.Unmarshal(w.bytes, reply), nil)
		same(t, "Envoy lets it through", reply.GetStatus().GetCode() == 0, c.Verdict == policy.Allowed)
		var got []policy.Field
		for _, h := range append(reply.GetOkResponse().GetResponseHeadersToAdd(), reply.GetDeniedResponse().GetHeaders()...) {
			got = append(got, policy.Field{Name: h.GetHeader().GetKey(), Value: h.GetHeader().GetValue()})
		}
		same(t, "the headers", got, headers)
		same(t, "the body", reply.GetDeniedResponse().GetBody(), body)
		same(t, "the metadata", reply.GetDynamicMetadata().AsMap(), map[string]any{
			leaseKey: true, ticketKeyPrefix + text: true, billKeyPrefix + text: true,
			denialKey: map[string]any{"policy": text, "limit": "l", "partition": c.Denial.Partition.String()},
		})
	})
}
