package main

import (
	"math"
	"runtime/debug"
	"testing"
)

func TestTheMemoryLimitLeavesHeadroom(t *testing.T) {
	const unchanged = math.MaxInt64
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(unchanged))
	for _, tc := range []struct {
		pod, explicit string
		want          int64
		fails         bool
	}{
		{pod: "1000000000", want: 900_000_000},
		{pod: "1000000000", explicit: "off", want: unchanged},
		{want: unchanged},
		{pod: "1Gi", want: unchanged, fails: true},
		{pod: "0", want: unchanged, fails: true},
	} {
		t.Setenv(memoryLimitVariable, tc.pod)
		t.Setenv("GOMEMLIMIT", tc.explicit)
		err := limitMemory()
		if got := debug.SetMemoryLimit(unchanged); got != tc.want || (err != nil) != tc.fails {
			t.Errorf("%+v: got %d and %v", tc, got, err)
		}
	}
}
