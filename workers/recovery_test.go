package workers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/workers"
)

var broken = mcptest.Fail(-32603, "the list is broken")

func TestAFailedFirstListingIsAnErrorAndNotAnEmptyCatalog(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport events.Transport) {
		f := fleettest.Start(t)
		s, spec := scripted(t, transport, "echo")
		heal := s.Answer("tools/list", broken)
		spec.Limits = events.Limits{BackoffMin: hour, BackoffMax: hour}
		f.Register(spec)

		status := f.Await("s", failedTimes(2)).Status()
		if status.Listed || status.State != events.Reconnecting || !strings.Contains(status.Error, "the list is broken") {
			t.Fatalf("status = %+v", status)
		}
		s.Wait(t, func(c mcptest.Counts) bool { return c.Sessions == 0 && c.Listings == 2 })

		heal()
		mustCall(t, f.Client, "s", "echo", `{}`) // a waiting call brings the next try forward
		wantTools(t, f.Await("s", fleettest.Ready), "echo")
	})
}

func TestAFailedListingEvictsAndOneJobReconnects(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "old")
	first := f.Add(spec).Status()

	s.Intercept("tools/list", mcptest.Times(1, broken))
	s.SetTools(mcptest.Tool("new"))
	after := f.Await("s", fleettest.Has("new")).Status()
	if after.State != events.Ready || after.Stale || after.Revision != first.Revision+1 {
		t.Fatalf("status = %+v", after)
	}
	s.Wait(t, func(c mcptest.Counts) bool { return c.Sessions == 1 })
	if c := s.Counts(); c.Connections != 2 || c.Listings != 3 {
		t.Fatalf("counts = %+v, want 2 connections and 3 listings", c)
	}

	waittest.Until(t, "the events", func() bool { return len(f.Events("s", events.CatalogUpdated)) == 2 })
	evicted, jobs := f.Events("s", events.Evicted), f.Jobs("s", events.Reconnect)
	if len(evicted) != 1 || evicted[0].Cause != events.CauseListing || len(jobs) != 1 || jobs[0].Eviction != evicted[0].ID {
		t.Fatalf("evicted = %+v, jobs = %+v", evicted, jobs)
	}
	if e := f.Events("s", events.CatalogUpdated)[1]; fmt.Sprint(e.Added, e.Removed, e.Breaking) != "[new] [old] true" {
		t.Fatalf("event = %+v", e)
	}
}

func TestAFailedRefreshKeepsTheCatalogAndTheConnectionCarriesCalls(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "counter")
	spec.Limits = events.Limits{BackoffMin: hour, BackoffMax: hour}
	before := f.Add(spec).Status()
	mustCall(t, f.Client, "s", "counter", `{}`)

	heal := s.Answer("tools/list", broken)
	_, err := f.Refresh(fleettest.Context(t), "s")
	wantCode(t, err, events.Unavailable)
	stale := f.Await("s", failedTimes(2)) // the replacement has failed too
	if status := stale.Status(); !status.Stale || status.Revision != before.Revision {
		t.Fatalf("status = %+v", status)
	}
	wantTools(t, stale, "counter")
	if got := mustCall(t, f.Client, "s", "counter", `{}`).Text(); got != "2" {
		t.Fatalf("counter = %s: the call did not use the old session", got)
	}
	s.Wait(t, func(c mcptest.Counts) bool { return c.Sessions == 1 && c.Connections == 2 })

	heal() // an explicit refresh ignores the backoff and the cooldown
	if status := mustRefresh(t, f.Client, "s").Status(); status.Stale || status.Revision != before.Revision {
		t.Fatalf("status = %+v", status)
	}
}

func TestAChildThatStillAnswersIsListedOnceMoreAndKept(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.Stdio, "counter")
	f.Add(spec)
	mustCall(t, f.Client, "s", "counter", `{}`)

	s.Intercept("tools/list", mcptest.Times(1, broken))
	s.SetTools(mcptest.Tools("counter", "new")...)
	f.Await("s", fleettest.Has("new"))
	if result := mustCall(t, f.Client, "s", "counter", `{}`); result.Text() != "2" || result.StateLost || s.Counts().Children != 1 {
		t.Fatalf("result = %s, %+v", result.JSON, s.Counts())
	}
}

func TestALostConnectionIsNoticedWithoutACall(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport events.Transport) {
		f := fleettest.Start(t)
		s, spec := scripted(t, transport, "old")
		f.Add(spec)
		s.SetQuiet(true)
		s.SetTools(mcptest.Tool("new"))
		s.DropSessions(404)
		f.Await("s", fleettest.Has("new"))
		if c := s.Counts(); c.Connections != 2 || c.Executions != 0 {
			t.Fatalf("counts = %+v", c)
		}
	})
}

func TestAGapInNotificationsListsAgainOnTheSameConnection(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "old")
	f.Add(spec)
	s.SetQuiet(true)
	s.SetTools(mcptest.Tool("new"))
	s.BreakStreams()
	f.Await("s", fleettest.Has("new"))
	if c := s.Counts(); c.Connections != 1 || len(f.Events("s", events.Evicted)) != 0 {
		t.Fatalf("counts = %+v", c)
	}
}

func TestRecoveryNeverGivesUp(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "echo")
	spec.Limits = events.Limits{BackoffMin: ms(1), BackoffMax: ms(2)}
	heal := s.Answer("initialize", mcptest.Status(503))
	f.Register(spec)
	for n := 10; n <= 70; n += 10 { // in steps, since each wait has its own patience
		f.Await("s", failedTimes(n))
	}
	heal()
	wantTools(t, f.Await("s", fleettest.Ready), "echo")
}

func TestHungServersDelayNoOther(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, func(o *workers.Options) { o.MaxDials, o.MaxDialsPerHost = 2, 2 })
	farm := mcptest.StartFarm(t)
	for i := range 2 {
		hung := farm.Add(fmt.Sprint("hung", i), mcptest.Options{})
		gate := hung.Hold("tools/list")
		f.Register(events.Spec{Name: fmt.Sprint("hung", i), Endpoint: hung.Endpoint(events.HTTP), Limits: events.Limits{Page: hour, Listing: hour}})
		gate.Wait(t, 1)
	}
	f.Add(events.Spec{Name: "well", Endpoint: farm.Add("well", mcptest.Options{Tools: mcptest.Tools("echo")}).Endpoint(events.HTTP)})
	mustCall(t, f.Client, "well", "echo", `{}`)
}

func TestRefusedCredentialsNeedAuthAndAreNotRetriedByCalls(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "echo")
	s.RequireAuth("Bearer right")
	spec.Endpoint.Headers = map[string]string{"Authorization": "Bearer wrong-secret"}
	f.Register(spec)
	status := f.Await("s", failedTimes(1)).Status()
	if status.State != events.NeedsAuth || !strings.Contains(status.Error, "toolberth login s") || strings.Contains(status.Error, "wrong-secret") {
		t.Fatalf("status = %+v", status)
	}
	for range 5 {
		_, err := f.Call(fleettest.Context(t), "s", "echo", nil)
		wantCode(t, err, events.Unavailable)
	}
	if s, _ := f.Snapshot().Server("s"); s.Status().Attempt != 1 {
		t.Fatalf("status = %+v", s.Status())
	}
}

func TestAnExclusiveServerStopsBeforeItsReplacementStarts(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.Stdio, "echo")
	spec.Exclusive = true
	f.Add(spec)
	gate := s.Hold("tools/list")
	done := inBackground(func() (*client.Server, error) { return f.Reconnect(fleettest.Context(t), "s") })
	gate.Wait(t, 1)
	s.Child(t, 0).WaitExit(t) // while the new one has not listed
	gate.Release()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
}

func TestAReplacementThatHangsIsClosedAndTheOldChildCarriesOn(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.Stdio, "counter")
	f.Add(spec)
	mustCall(t, f.Client, "s", "counter", `{}`)

	s.Answer("tools/list", mcptest.Ignore())
	spec.Limits = events.Limits{Listing: ms(50), BackoffMin: hour, BackoffMax: hour}
	f.Register(spec)
	_, err := f.Reconnect(fleettest.Context(t), "s")
	wantCode(t, err, events.Unavailable)
	wantTools(t, f.Await("s", failedTimes(2)), "counter")
	s.Wait(t, func(c mcptest.Counts) bool { return c.Children == 3 && c.Sessions == 1 })
	if got := mustCall(t, f.Client, "s", "counter", `{}`).Text(); got != "2" {
		t.Fatalf("counter = %s: the call did not reach the old child", got)
	}
}

func TestAServerThatMovedHasOneConnection(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "echo")
	f.Add(spec)
	spec.Placement = map[string]string{"zone": "b"}
	heir := f.StartWorker(f.NATS.Connect(), func(o *workers.Options) { o.Labels = spec.Placement })
	f.Register(spec)
	f.Await("s", func(s *client.Server) bool { return fleettest.Ready(s) && s.Status().Owner == heir.ID() })
	s.Wait(t, func(c mcptest.Counts) bool { return c.Connections >= 2 && c.Sessions == 1 })
	mustCall(t, f.Client, "s", "echo", `{}`)
}
