package server

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// minHeapGoal is the least size at which the heap is collected. gRPC makes 5 kB of garbage for each
// call, so at half this size more than one call in a hundred meets a collection.
const minHeapGoal = 120 << 20

// tuneCollector lets the heap grow to minHeapGoal or by half, whichever is more, until ctx ends.
// Go has no setting for that, so it is worked out after each collection. GOGC overrules it.
func tuneCollector(ctx context.Context) {
	if ctx.Err() != nil || os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	debug.SetGCPercent(gcPercent(int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64()+samples[2].Value.Uint64())))
	runtime.AddCleanup(new([32]byte), tuneCollector, ctx)
}

// gcPercent allows for Go's rules: the percentage is of the roots too, and it scales a least goal of 4 MiB.
func gcPercent(live, roots int64) int {
	return int(max(50, 100*(minHeapGoal-live)/max(live+roots, 4<<20)))
}
