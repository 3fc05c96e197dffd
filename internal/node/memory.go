package node

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/wake"
)

const (
	// A process that allocates under quietBytes in a quietTime returns what it has
	// come to hold beyond its last rest, if that is over worthReturning. Go would
	// take minutes, since it does not collect while nothing is allocated. A large fleet
	// polls without pause, so for it quiet is one quietShare of what it holds.
	quietTime      = 3 * time.Second
	quietBytes     = 2 << 20
	quietShare     = 128
	worthReturning = 8 << 20
)

// memoryReleaser gives the memory of large results back to the system.
type memoryReleaser struct {
	largeGarbage wake.Signal
	cancel       context.CancelFunc
	running      sync.WaitGroup
}

// startMemoryReleaser returns one that runs until it is stopped. An operator who has
// set GOGC or GOMEMLIMIT gets Go's behaviour untouched.
func startMemoryReleaser(calls *budget.Budget) *memoryReleaser {
	ctx, cancel := context.WithCancel(context.Background())
	m := &memoryReleaser{largeGarbage: wake.NewSignal(), cancel: cancel}
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		m.running.Go(func() { m.run(ctx, calls) })
		m.running.Go(func() { paceCollector(ctx) })
	}
	return m
}

func (m *memoryReleaser) stop() {
	m.cancel()
	m.running.Wait()
}

// noteLargeGarbage says that now is a good time to collect. Left to itself, Go
// collects when the next large result arrives, and so counts that one as live.
func (m *memoryReleaser) noteLargeGarbage() {
	m.largeGarbage.Raise()
}

func (m *memoryReleaser) run(ctx context.Context, calls *budget.Budget) {
	limit := newHeapLimit(calls)
	defer limit.restore()
	held := func() int64 {
		return readMetric("/memory/classes/total:bytes") - readMetric("/memory/classes/heap/released:bytes")
	}
	tick := time.NewTicker(quietTime)
	defer tick.Stop()
	var allocated, swept int64 // the bytes allocated by the last tick, and by the last large garbage
	for atRest := held(); ; {
		select {
		case <-tick.C:
		case <-m.largeGarbage:
			// Only if it may free more than it has to read, so that it costs no more than the results did.
			if now := readMetric("/gc/heap/allocs:bytes"); now-swept > max(worthReturning, readMetric("/gc/scan/heap:bytes")) {
				swept = now
				runtime.GC()
			}
			continue
		case <-ctx.Done():
			return
		}
		limit.update()
		before := allocated
		allocated, atRest = readMetric("/gc/heap/allocs:bytes"), min(atRest, held())
		// The quarter keeps a large heap from paying for whole collections that return little.
		if allocated-before < max(quietBytes, held()/quietShare) && held()-atRest > max(worthReturning, atRest/4) {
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
