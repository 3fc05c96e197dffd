package upkeep_test

import (
	"slices"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/workers"
	"github.com/toolberth/toolberth/workers/internal/upkeep"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEventsAreDroppedOnlyOnceTheirServerHasBeenRemovedForLong(t *testing.T) {
	t.Parallel()
	ctx := fleettest.Context(t)
	s, err := store.New(natstest.Start(t).Connect(), "")
	must(t, err)
	_, err = s.Provision(ctx, "key", 1, nil)
	must(t, err)
	private, present := events.PrivateKey("gone"), []byte("{}")
	writes := map[events.Key][][]byte{
		"t.removed": {present, nil}, "t.lately": {present}, "t.again": {present, nil, present}, "t.lost": nil,
		private: nil, events.PrivateKey("open"): {present},
	}
	for key, values := range writes {
		for _, typ := range []events.Type{events.Connected, events.Removed} {
			_, err := s.Events.Publish(ctx, string(key)+"."+string(typ), present)
			must(t, err)
		}
		for _, value := range values {
			must(t, s.Records.Put(ctx, string(key), value))
		}
	}
	now := time.Now()
	must(t, s.Records.Put(ctx, "t.lately", nil))

	// Its mirror is cut off, and knows of no record.
	sweeper := &upkeep.EventSweeper{Store: s, Keep: 24 * time.Hour, Mirrored: func(events.Key) store.Stored { return store.Stored{} }}
	for _, step := range []struct {
		after time.Duration
		drops events.Key
	}{{59 * time.Minute, ""}, {time.Hour, private}, {23 * time.Hour, ""}, {24 * time.Hour, "t.removed"}, {100 * time.Hour, "t.lately"}} {
		must(t, sweeper.Sweep(ctx, now.Add(step.after)))
		delete(writes, step.drops)
		left, err := s.KeysWithEvents(ctx)
		must(t, err)
		if len(left) != len(writes) || slices.Contains(left, step.drops) {
			t.Fatalf("after %v, %q have events; want all of before but %q", step.after, left, step.drops)
		}
	}
}

func TestAReaderThatMissedADroppedRemovalIsGivenTheState(t *testing.T) {
	t.Parallel()
	ctx, f := fleettest.Context(t), fleettest.Start(t, func(o *workers.Options) { o.KeepRemoved = time.Millisecond })
	s, err := store.New(f.NATS.Connect(), "")
	must(t, err)
	endpoint := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}).Endpoint(events.HTTP)
	f.Add(events.Spec{Name: "stays", Endpoint: endpoint})
	var position uint64
	waittest.Until(t, "the first event", func() bool {
		m, _ := s.Events.Last(ctx, "default.stays.*")
		position = m.Seq
		return position > 0
	})
	f.Add(events.Spec{Name: "goes", Endpoint: endpoint})
	first := func() (change client.Change) {
		for change = range f.WatchEvents(ctx, position) {
			break
		}
		return change
	}
	if change := first(); change.Event == nil {
		t.Fatalf("with nothing dropped, it got %+v", change)
	}

	must(t, f.Remove(ctx, "goes"))
	waittest.Until(t, "its events are dropped", func() bool {
		record, _ := s.Records.Latest(ctx, "default.goes")
		left, _ := s.KeysWithEvents(ctx)
		return record.Seq > 0 && record.Value == nil && slices.Equal(left, []events.Key{"default.stays"})
	})
	if change := first(); change.Event != nil || change.Name != "stays" {
		t.Errorf("it got %+v, and not the state", change)
	}
}
