package node

import (
	"context"
	"runtime"
	"runtime/debug"
)

// leastRoom is how much may be allocated between two collections. Go's own rule,
// as much as is live, would have a small process collect every few hundred calls.
const leastRoom = 24 << 20

// paceCollector sets GOGC after each collection, until ctx ends.
func paceCollector(ctx context.Context) {
	defer debug.SetGCPercent(100)
	collected := make(chan struct{}, 1)
	for percent := 100; ; {
		live := readMetric("/gc/heap/live:bytes") + readMetric("/gc/scan/stack:bytes") + readMetric("/gc/scan/globals:bytes")
		if next := gcPercent(live); next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
		// Nothing refers to the object, so its cleanup follows the next collection.
		runtime.AddCleanup(new(*byte), func(c chan struct{}) { c <- struct{}{} }, collected)
		select {
		case <-collected:
		case <-ctx.Done():
			return
		}
	}
}

// gcPercent returns the GOGC for so many live bytes: leastRoom for a small heap,
// and nearly Go's 100 for a large one. It moves in steps, since a change stops
// the world.
func gcPercent(live int64) int {
	const step, most = 10, 400 // so that a process at rest stays small
	room := max(leastRoom, live-leastRoom/2)
	return int(min(100*room/max(live, 1), most)) / step * step
}
