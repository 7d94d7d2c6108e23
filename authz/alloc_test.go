//go:build !race

package authz

import "testing"

func TestACheckAllocatesNothing(t *testing.T) {
	for name, spec := range withoutCEL {
		t.Run(name, func(t *testing.T) {
			s, stream := newTestServer(t, spec), newStream(t, browserRequest)
			allocations := testing.AllocsPerRun(1000, func() {
				if err := s.check(nil, stream); err != nil {
					t.Fatal(err)
				}
			})
			if allocations != 0 {
				t.Errorf("%v allocations a check", allocations)
			}
		})
	}
}
