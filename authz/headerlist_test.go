package authz

import (
	"context"
	"testing"

	"google.golang.org/grpc/metadata"

	"headgate.dev/headgate/internal/policy"
)

// fromEnvoy returns the context of a call from an Envoy that sends these headers, or all for "".
func fromEnvoy(ctx context.Context, list string) context.Context {
	md := metadata.Pairs(":authority", "headgate-checks", "content-type", "application/grpc", "x-envoy-internal", "true")
	if list != "" {
		md.Set(policy.HeaderListKey, list)
	}
	return metadata.NewIncomingContext(ctx, md)
}

const enoughHeaders = "content-type,x-api-key,x-forwarded-for"

func TestEachCheckIsHeldToItsOwnEnvoysList(t *testing.T) {
	s, stream := newTestServer(t, withoutCEL["one limit"]), newStream(t, browserRequest)
	for _, list := range []string{"content-type", "", enoughHeaders} {
		stream.ctx = fromEnvoy(stream.ctx, list)
		if err := s.check(nil, stream); err != nil {
			t.Fatal(err)
		}
	}
	if refused, allowed := s.engine.Checks(policy.UnknownPolicy), s.engine.Checks(policy.Allowed); refused != 1 || allowed != 2 {
		t.Errorf("%d refused and %d allowed, want only the first refused", refused, allowed)
	}
}

func BenchmarkHeaderList(b *testing.B) {
	for name, list := range map[string]string{"without": "", "with": enoughHeaders} {
		b.Run(name, func(b *testing.B) {
			s, stream := newTestServer(b, withoutCEL["one limit"]), newStream(b, browserRequest)
			stream.ctx = fromEnvoy(stream.ctx, list)
			b.ReportAllocs()
			for b.Loop() {
				if err := s.check(nil, stream); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
