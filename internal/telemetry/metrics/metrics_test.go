package metrics

import (
	"testing"
	"time"
)

func TestCountingACallAllocatesNothing(t *testing.T) {
	calls := new(Set).Timers("calls", "Calls.", "outcome", CallOutcomes("ok")...)
	for _, outcome := range []string{"ok", "busy", "never declared"} {
		if n := testing.AllocsPerRun(10, func() { calls.Of(outcome).Observe(time.Second) }); n != 0 {
			t.Errorf("%s: %v allocations", outcome, n)
		}
	}
}
