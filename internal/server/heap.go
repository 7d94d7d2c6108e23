package server

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// minHeapRoom is the least garbage that may gather between collections. gRPC makes a few kilobytes
// for each call, so with Go's default a small heap is collected often enough to set the 99th percentile.
const minHeapRoom = 64 << 20

// tuneCollector lets the heap grow by minHeapRoom or by half, whichever is more, until ctx ends.
// Go has no setting for that, so it is worked out after each collection. GOGC overrules it.
func tuneCollector(ctx context.Context) {
	if ctx.Err() != nil || os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	const smallestHeap = 4 << 20 // that Go reckons with
	debug.SetGCPercent(int(max(50, 100*minHeapRoom/max(live[0].Value.Uint64(), smallestHeap))))
	runtime.AddCleanup(new([32]byte), tuneCollector, ctx)
}
