package workers_test

import (
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func through(t *testing.T, s *client.Server, tool string) <-chan error {
	return inBackground(func() (client.Result, error) { return s.Call(fleettest.Context(t), tool, nil) })
}

func TestACallThroughAnOutdatedSnapshotIsRefused(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "echo")
	old := f.Add(spec)
	s.SetTools(mcptest.Tools("echo", "new")...)
	changed := f.Await("s", fleettest.Has("new"))
	wantCode(t, <-through(t, old, "echo"), events.StaleSnapshot)

	refreshed := mustRefresh(t, f.Client, "s")
	wantCode(t, <-through(t, changed, "echo"), events.StaleSnapshot)
	if s.Counts().Executions != 0 {
		t.Fatalf("counts = %+v", s.Counts())
	}
	if err := <-through(t, refreshed, "echo"); err != nil {
		t.Fatal(err)
	}
}

func TestTheOwnerRefusesASnapshotCallThatWaitedThroughAChange(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "block", "echo")
	spec.Limits.Concurrency = 1
	old := f.Add(spec)
	blocked := callInBackground(t.Context(), f.Client, "block")
	s.Wait(t, running(1))
	queued := through(t, old, "echo")
	awaitQueued(t, f, 1)
	s.SetTools(mcptest.Tools("block", "echo", "new")...)
	f.Await("s", fleettest.Has("new")) // a notification's refresh waits for no call
	s.Unblock()
	if wantCode(t, <-queued, events.StaleSnapshot); <-blocked != nil || s.Executions("echo") != 0 {
		t.Fatalf("counts = %+v", s.Counts())
	}
}

func awaitQueued(t *testing.T, f *fleettest.Fleet, n int) {
	t.Helper()
	waittest.Until(t, "calls to queue", func() bool {
		a, _ := f.Activity(t.Context(), "s", client.Caller{})
		return a.Queued == n
	})
}

func TestAnEquivalentRepublicationRefusesNothing(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.Stdio, "echo")
	old := f.Add(spec)
	if _, err := f.Reconnect(fleettest.Context(t), "s"); err != nil {
		t.Fatal(err)
	}
	heir := f.StartWorker(f.NATS.Connect())
	f.Worker.Shutdown(fleettest.Context(t))
	f.Await("s", func(s *client.Server) bool { return fleettest.Ready(s) && s.Status().Owner == heir.ID() })
	if err := <-through(t, old, "echo"); err != nil || s.Counts().Listings != 3 {
		t.Fatalf("%v, %+v", err, s.Counts())
	}
}

// stageRefresh starts an explicit refresh while a snapshot call runs, and returns
// once the refresh has fetched and is waiting for that call.
func stageRefresh(t *testing.T, f *fleettest.Fleet, s *mcptest.Server, old *client.Server) (call, refresh <-chan error) {
	t.Helper()
	call = through(t, old, "block")
	s.Wait(t, running(1))
	var last time.Time
	listedAgain := func() bool {
		a, _ := f.Activity(t.Context(), "s", client.Caller{})
		if !a.Listed.After(last) {
			return false
		}
		last = a.Listed
		return true
	}
	// The owner notes its first listing only after it has published it.
	waittest.Until(t, "the first listing", listedAgain)
	refresh = inBackground(func() (*client.Server, error) { return f.Refresh(fleettest.Context(t), "s") })
	waittest.Until(t, "the fetch", listedAgain)
	return call, refresh
}

func TestAnExplicitRefreshWaitsForAdmittedSnapshotCalls(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "block", "echo")
	old := f.Add(spec)
	s.SetQuiet(true)
	s.SetTools(mcptest.Tools("block", "echo", "fetched")...)
	admitted, refresh := stageRefresh(t, f, s, old)
	s.SetTools(mcptest.Tools("block", "echo", "later")...)

	queued := through(t, old, "echo")
	awaitQueued(t, f, 1)
	mustCall(t, f.Client, "s", "echo", `{}`) // a plain call does not queue
	if now, _ := f.Snapshot().Server("s"); now.Status().Revision != old.Status().Revision {
		t.Fatal("the refresh published under a running snapshot call")
	}

	s.Unblock()
	if a, b := <-admitted, <-refresh; a != nil || b != nil {
		t.Fatal(a, b)
	}
	wantCode(t, <-queued, events.StaleSnapshot)
	now, _ := f.Snapshot().Server("s")
	if wantTools(t, now, "block", "echo", "fetched"); s.Counts().Listings != 2 || s.Executions("echo") != 1 {
		t.Fatalf("counts = %+v", s.Counts())
	}
}

func TestAWaitingRefreshHoldsUpNoNotificationAndUndoesNone(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "block")
	admitted, refresh := stageRefresh(t, f, s, f.Add(spec))
	s.SetTools(mcptest.Tools("block", "newer")...)
	f.Await("s", fleettest.Has("newer"))
	s.Unblock()
	if a, b := <-admitted, <-refresh; a != nil || b != nil {
		t.Fatal(a, b)
	}
	now, _ := f.Snapshot().Server("s")
	wantTools(t, now, "block", "newer")
}

func TestARefreshThatWaitsTooLongIsBusy(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "block", "echo")
	spec.Limits.RefreshWait = ms(50)
	old := f.Add(spec)
	admitted, refresh := stageRefresh(t, f, s, old)
	wantCode(t, <-refresh, events.Busy)
	if err := <-through(t, old, "echo"); err != nil {
		t.Fatalf("the snapshot did not survive a refresh that failed: %v", err)
	}
	s.Unblock()
	if err := <-admitted; err != nil {
		t.Fatal(err)
	}
}

func TestARefreshOfARemovedServerPublishesNothing(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "block")
	old := f.Add(spec)
	s.SetQuiet(true)
	s.SetTools(mcptest.Tools("block", "fetched")...)
	admitted, refresh := stageRefresh(t, f, s, old)
	if err := f.Remove(fleettest.Context(t), "s"); err != nil {
		t.Fatal(err)
	}
	wantCode(t, <-refresh, events.UnknownServer)
	wantCode(t, <-admitted, events.OutcomeUnknown)
	waittest.Until(t, "the removed event", func() bool { return len(f.Events("s", events.Removed)) == 1 })
	if updates := f.Events("s", events.CatalogUpdated); len(updates) != 1 {
		t.Fatalf("events = %+v", updates)
	}
}
