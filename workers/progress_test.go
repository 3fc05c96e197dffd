package workers_test

import (
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
)

func TestProgressKeepsACallAliveThoughItsCallerAskedForNone(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	_, spec := scripted(t, events.HTTP, "progress")
	spec.Limits.Call = ms(1000)
	f.Add(spec)
	mustCall(t, f.Client, "s", "progress", `{"steps":30,"ms":50}`)
}
