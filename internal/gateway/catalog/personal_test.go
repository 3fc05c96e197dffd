package catalog

import (
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
)

func TestACallersCatalogComesOnceItsInstanceCanBeHad(t *testing.T) {
	t.Parallel()
	f, _ := mergedView(t)
	_, spec := serving(t, "a", "x")
	f.Add(spec)
	s := f.Await("a", fleettest.Has("x"))
	shared := newEntry(s, s.Record(), nil, DefaultNameLength)

	without := withoutInstance("alice", shared, nil, events.Unavailable)
	equal(t, "tools with no instance", len(without.items(merged, Tools)), 0)
	equal(t, "tools after that", len(newEntry(s, shared.record, without, DefaultNameLength).items(merged, Tools)), 1)
}
