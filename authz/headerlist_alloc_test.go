//go:build !race

package authz

import "testing"

func TestAHeaderListAllocatesNothing(t *testing.T) {
	s, stream := newTestServer(t, withoutCEL["one limit"]), newStream(t, browserRequest)
	stream.ctx = fromEnvoy(stream.ctx, enoughHeaders)
	var err error
	if allocations := testing.AllocsPerRun(1000, func() { err = s.check(nil, stream) }); allocations != 0 || err != nil {
		t.Errorf("%v allocations a check, and the error %v", allocations, err)
	}
}
