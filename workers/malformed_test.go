package workers_test

import (
	"errors"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// overwrite puts a value in the place of the record of "s".
func overwrite(t *testing.T, f *fleettest.Fleet, value string) *store.Store {
	t.Helper()
	b, err := store.New(f.NATS.Connect(), "")
	if err == nil {
		err = b.Records.Put(fleettest.Context(t), "default.s", []byte(value))
	}
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestApplyRepairsAnOverwrittenRecord(t *testing.T) {
	t.Parallel()
	for name, value := range map[string]string{
		"not JSON":         "garbage",
		"a NATS answer":    `{"stream":"KV_toolberth_catalog","seq":7}`,
		"another's record": `{"v":1,"tenant":"acme","name":"s","uid":"abc","revision":9}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleettest.Start(t)
			_, spec := scripted(t, events.HTTP, "echo")
			before := f.Add(spec)
			waittest.Until(t, "the event", func() bool { return len(f.Events("s", events.CatalogUpdated)) == 1 })
			overwrite(t, f, value)

			// Records arrive in order, so the mirror has seen the bad one by then.
			_, other := scripted(t, events.HTTP)
			other.Name = "other"
			f.Add(other)
			wantTools(t, f.Await("s", fleettest.Ready), "echo")
			mustCall(t, f.Client, "s", "echo", "{}")

			fresh := f.NewClient(f.NATS.Connect(), client.Options{})
			if _, err := fresh.Apply(fleettest.Context(t), []events.Spec{spec}, client.ApplyOptions{}); err != nil {
				t.Fatal(err)
			}
			after := f.Await("s", func(s *client.Server) bool { return s.Record().UID != before.Record().UID && fleettest.Ready(s) })
			if was, is := before.Status().Revision, after.Status().Revision; is <= was {
				t.Errorf("the revision went from %d to %d", was, is)
			}
			mustCall(t, f.Client, "s", "echo", "{}")
		})
	}
}

func TestAnOverwrittenRecordHoldsNoJobAndCanBeRemoved(t *testing.T) {
	t.Parallel()
	f, ctx := fleettest.Start(t), fleettest.Context(t)
	s, spec := scripted(t, events.Stdio, "echo")
	f.Add(spec)
	b := overwrite(t, f, "garbage")
	if err := f.Queue(ctx, events.Refresh, "s"); err != nil {
		t.Fatal(err)
	}
	waittest.Until(t, "the job to be dropped", func() bool {
		job, err := b.Jobs.Last(ctx, "refresh.default.s")
		return err == nil && job.Seq == 0
	})
	if err := f.Remove(ctx, "s"); err != nil {
		t.Fatal(err)
	}
	s.Child(t, 0).WaitExit(t)
	waittest.Until(t, "the removal's event", func() bool { return len(f.Events("s", events.Removed)) == 1 })
}

func TestARecordOfANewerFormatIsNotTakenForGarbage(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	overwrite(t, f, `{"v":99,"name":{"changed":"shape"}}`)
	if err := f.Remove(fleettest.Context(t), "s"); !errors.Is(err, store.ErrNewerFormat) {
		t.Errorf("error = %v", err)
	}
}
