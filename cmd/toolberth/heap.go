package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// leastRoom is how much may be allocated between two collections. Go's own rule,
	// as much as is live, would have a small process collect every few hundred calls.
	leastRoom = 12 << 20
	// A process that allocates under quietBytes in a quietTime returns what it has
	// come to hold beyond its last rest, if that is over worthReturning. Go would
	// take minutes, since it does not collect while nothing is allocated.
	quietTime      = 3 * time.Second
	quietBytes     = 2 << 20
	worthReturning = 8 << 20
)

// largeGarbage is the process's, as the heap is.
var largeGarbage = make(chan struct{}, 1)

// noteLargeGarbage says that now is a good time to collect. Left to itself, Go
// collects when the next large result arrives, and so counts that one as live.
func noteLargeGarbage() {
	select {
	case largeGarbage <- struct{}{}:
	default:
	}
}

// tendHeap paces the garbage collector until stop is called. An operator who has
// set GOGC or GOMEMLIMIT gets Go's behaviour untouched.
func tendHeap() (stop func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var tending sync.WaitGroup
	tending.Go(func() { paceCollector(ctx) })
	tending.Go(func() { returnMemory(ctx) })
	return func() {
		cancel()
		tending.Wait()
	}
}

func paceCollector(ctx context.Context) {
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
	const step, most = 10, 300 // at 300, Go's least heap is leastRoom
	room := max(leastRoom, live-leastRoom)
	return int(min(100*room/max(live, 1), most)) / step * step
}

func returnMemory(ctx context.Context) {
	held := func() int64 {
		return readMetric("/memory/classes/total:bytes") - readMetric("/memory/classes/heap/released:bytes")
	}
	tick := time.NewTicker(quietTime)
	defer tick.Stop()
	var allocated, swept int64 // the bytes allocated by the last tick, and by the last large garbage
	for atRest := held(); ; {
		select {
		case <-tick.C:
		case <-largeGarbage:
			// Only if it may free more than it has to read, so that it costs no more than the results did.
			if now := readMetric("/gc/heap/allocs:bytes"); now-swept > max(worthReturning, readMetric("/gc/scan/heap:bytes")) {
				swept = now
				runtime.GC()
			}
			continue
		case <-ctx.Done():
			return
		}
		before := allocated
		allocated, atRest = readMetric("/gc/heap/allocs:bytes"), min(atRest, held())
		// The quarter keeps a large heap from paying for whole collections that return little.
		if allocated-before < quietBytes && held()-atRest > max(worthReturning, atRest/4) {
			runtime.GC() // pools let go only at the second
			debug.FreeOSMemory()
			atRest = held()
		}
	}
}

func readMetric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
