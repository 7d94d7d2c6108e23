package authz

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"sigs.k8s.io/yaml"

	"headgate.dev/headgate/api/v1alpha1"
	"headgate.dev/headgate/internal/metrics"
	"headgate.dev/headgate/internal/policy"
	"headgate.dev/headgate/limiters"
)

// newTestServer returns a server whose one policy, "api", has this spec.
func newTestServer(t testing.TB, spec string) *Server {
	t.Helper()
	obj := &v1alpha1.RateLimitPolicy{}
	obj.Namespace, obj.Name = "default", "api"
	if err := yaml.UnmarshalStrict([]byte(spec), &obj.Spec); err != nil {
		t.Fatal(err)
	}
	p, faults := policy.Compile(obj, "default")
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	log := slog.New(slog.DiscardHandler)
	engine := policy.NewEngine(policy.Options{Store: limiters.NewMemory(limiters.MemoryOptions{}), RootNamespace: "default", MaxWaiters: 9, Live: true, Log: log})
	engine.Swap([]*policy.Policy{p})
	s := NewServer(engine, log, Instruments{Latency: metrics.NewTimings().Check})
	t.Cleanup(s.grpc.Stop)
	return s
}

// stream stands in for gRPC's transport, so that what is left is this project's own code.
type stream struct {
	grpc.ServerStream
	ctx     context.Context
	codec   codec
	request mem.BufferSlice
	sendErr error
}

func newStream(t testing.TB, request string) *stream {
	encoded := encode(t, parse(t, &authv3.CheckRequest{}, request))
	message := mem.BufferSlice{mem.SliceBuffer(encoded)}
	return &stream{ctx: grpc.NewContextWithServerTransportStream(context.Background(), transport{request: message}), codec: newCodec(), request: message}
}

type transport struct {
	grpc.ServerTransportStream
	request mem.BufferSlice
}

func (transport) RecvCompress() string { return "" }

func (t transport) ReadMessageHeader(prefix []byte) error {
	binary.BigEndian.PutUint32(prefix[1:], uint32(t.request.Len()))
	return nil
}

func (t transport) Read(int) (mem.BufferSlice, error) { return t.request, nil }

func (s *stream) Context() context.Context { return s.ctx }

func (s *stream) RecvMsg(m any) error { return s.codec.Unmarshal(s.request, m) }

func (s *stream) SendMsg(m any) error {
	reply, err := s.codec.Marshal(m)
	reply.Free()
	return errors.Join(err, s.sendErr)
}

const browserRequest = `{"attributes": {
	"source": {"address": {"socketAddress": {"address": "10.0.0.1", "portValue": 50000}}, "principal": "spiffe://a"},
	"request": {"http": {"method": "GET", "path": "/v1//orders/%37?page=a%20b", "host": "API.example.com:443", "headers": {
		":authority": "API.example.com:443", ":method": "GET", ":path": "/v1//orders/%37?page=a%20b", ":scheme": "https",
		"accept": "application/json, */*", "accept-encoding": "gzip, br", "accept-language": "en-GB,en;q=0.9",
		"cookie": "theme=dark; session=0123456789abcdef", "origin": "https://example.com", "referer": "https://example.com/orders",
		"user-agent": "Mozilla/5.0", "x-forwarded-for": "[2001:db8::1]:80, 10.0.0.2", "x-forwarded-proto": "https",
		"x-request-id": "00000000-0000-4000-8000-000000000000", "x-api-key": "key-0123456789"}}},
	"contextExtensions": {"policy": "api, default/api"}
}}`

const plenty = "fixedWindow: {limit: 1000000000000, window: 1h}"

// withoutCEL has a policy for each way through the code that needs no expression.
var withoutCEL = map[string]string{
	"one limit":      `limits: [{name: l, by: [{header: x-api-key}], ` + plenty + `}]`,
	"denied":         `limits: [{name: l, by: [{header: x-api-key}], fixedWindow: {limit: 1, window: 1h}}]`,
	"shadow denied":  `limits: [{name: l, mode: Shadow, fixedWindow: {limit: 1, window: 1h}}]`,
	"missing key":    `limits: [{name: l, by: [{header: nope}], ifMissing: Deny, ` + plenty + `}]`,
	"token bucket":   `limits: [{name: l, tokenBucket: {limit: 1000000000000, tokensPerPeriod: 1, period: 1s}, queue: {limit: 5}}]`,
	"sliding window": `limits: [{name: l, by: [{clientIP: {}}], slidingWindow: {limit: 1000000000000, window: 1h}}]`,
	"concurrency":    `limits: [{name: l, concurrency: {limit: 1000000, leaseTimeout: 1ms}}]`,
	"quota":          `limits: [{name: l, finalCostExpression: "2", quota: {limit: 1000000000000, timeZone: Asia/Tokyo}}]`,
	"every key": `{trustedProxies: [10.0.0.0/8], limits: [{name: l, ` + plenty + `,
		by: [{header: x-api-key}, {query: page}, {cookie: session}, {pathSegment: 3}, {clientIP: {}}, {principal: {}}]}]}`,
	"every match": `{exempt: [{paths: [/healthz]}], limits: [{name: l, unlimited: {}, overrides: [{name: o, ` + plenty + `,
		when: {methods: [GET], hosts: ["*.example.com"], pathPrefixes: [/v1], pathRegex: '/v1/orders/\d+', headers: {x-forwarded-proto: [https]},
			hasHeaders: [accept-language], missingHeaders: [nope], clientIPs: [10.0.0.0/8], principals: ["spiffe://a"]}}]}]}`,
}

func TestACheckWhoseReplyIsLostCostsNothing(t *testing.T) {
	s, stream := newTestServer(t, `limits: [{name: l, fixedWindow: {limit: 1, window: 1h}}]`), newStream(t, browserRequest)
	for _, stream.sendErr = range []error{context.Canceled, nil, nil} {
		if err := s.check(nil, stream); !errors.Is(err, stream.sendErr) {
			t.Fatal(err)
		}
	}
	if allowed, denied := s.engine.Checks(policy.Allowed), s.engine.Checks(policy.Denied); allowed != 2 || denied != 1 {
		t.Errorf("%d allowed and %d denied, want the lost one and the next allowed", allowed, denied)
	}
}

func TestExpressionsSeeMetadata(t *testing.T) {
	s := newTestServer(t, `limits: [{name: l, when: {cel: 'metadata.jwt.sub == "u" && context.tier == "gold"'},
		costExpression: metadata.jwt.n, fixedWindow: {limit: 3, window: 1h}}]`)
	stream := newStream(t, fullRequest)
	if err := errors.Join(s.check(nil, stream), s.check(nil, stream)); err != nil {
		t.Fatal(err)
	}
	for _, counts := range s.engine.Policies()[0].Counts() {
		if got := [...]uint64{counts.Allowed.Load(), counts.Denied.Load(), counts.ExpressionErrors.Load()}; got != [...]uint64{1, 1, 0} {
			t.Errorf("allowed, denied, errors: %v; want a cost of 2 each", got)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	run := func(name, spec string) {
		b.Run(name, func(b *testing.B) {
			s, stream := newTestServer(b, spec), newStream(b, browserRequest)
			b.ReportAllocs()
			for b.Loop() {
				if err := s.check(nil, stream); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	for name, spec := range withoutCEL {
		run(name, spec)
	}
	run("CEL", `limits: [{name: l, by: [{cel: 'request.headers["x-api-key"]'}], `+plenty+`}]`)
}
