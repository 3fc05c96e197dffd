package node

import (
	"runtime/debug"

	"github.com/toolberth/toolberth/internal/budget"
)

// heapSlack is what a process may have besides its budget for calls before Go collects early.
const heapSlack = 160 << 20

// heapLimit keeps Go's soft memory limit, without which the garbage of large calls
// could grow as large as their budget again.
type heapLimit struct {
	calls    *budget.Budget
	original int64
	// cycles counts the collections at the last update, and peak is the most that calls
	// held between the last two.
	cycles, peak int64
}

func newHeapLimit(calls *budget.Budget) *heapLimit {
	return &heapLimit{calls: calls, original: debug.SetMemoryLimit(softLimit(calls.Stats().Limit, 0))}
}

// update follows what the process holds besides calls, which only a collection finds out.
func (h *heapLimit) update() {
	cycles := readMetric("/gc/cycles/total:gc-cycles")
	if cycles == h.cycles {
		return
	}
	peak := h.calls.TakePeak()
	rest := readMetric("/gc/heap/live:bytes") + readMetric("/memory/classes/heap/stacks:bytes") - max(peak, h.peak)
	h.cycles, h.peak = cycles, peak
	debug.SetMemoryLimit(softLimit(h.calls.Stats().Limit, rest))
}

func (h *heapLimit) restore() { debug.SetMemoryLimit(h.original) }

// softLimit leaves all that is not calls the room to double, as Go does by itself, so
// that a large fleet is collected no more often than it would be with no limit.
func softLimit(calls, rest int64) int64 { return calls + max(heapSlack, 2*rest+rest/4) }
