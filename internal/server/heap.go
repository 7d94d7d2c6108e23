package server

import "runtime"

// heapRoom is how much more garbage may gather between collections. gRPC makes
// a few kilobytes for each call, so with a small heap the collector would hardly rest.
const heapRoom = 16 << 20

// keepHeapRoom raises the heap's goal until the result is called. Go has no setting for
// a least goal, but it counts this array, which is never touched and so takes no memory.
func keepHeapRoom() (release func()) {
	ballast := make([]byte, heapRoom)
	return func() { runtime.KeepAlive(ballast) }
}
