package workers_test

import (
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func busOf(t *testing.T, f *fleettest.Fleet) *store.Store {
	t.Helper()
	b, err := store.New(f.NATS.Connect(), "")
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestAnEmptyCatalogIsServedAndRecheckedOnTime(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP)
	if status := f.Add(spec).Status(); !status.Listed || status.Tools != 0 {
		t.Fatalf("status = %+v", status)
	}
	for range 3 {
		_, err := f.Call(fleettest.Context(t), "s", "echo", nil)
		wantCode(t, err, events.UnknownTool)
	}
	if c := s.Counts(); c.Listings != 1 {
		t.Fatalf("%d listings, want 1", c.Listings)
	}

	other, spec := scripted(t, events.HTTP)
	spec.Name, spec.Limits.PollEmpty = "soon", ms(20)
	f.Add(spec)
	other.SetQuiet(true)
	other.SetTools(mcptest.Tool("late"))
	f.Await("soon", fleettest.Has("late"))
}

func TestAPollThatFindsNoChangeWritesNothing(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "echo")
	spec.Limits.Poll = ms(10)
	before := f.Add(spec).Record()
	s.Wait(t, func(c mcptest.Counts) bool { return c.Listings > 5 })
	stored, err := busOf(t, f).Records.Read(fleettest.Context(t), before.Key())
	if err != nil || stored.Record.Writes != before.Writes {
		t.Fatalf("writes = %d, were %d (%v)", stored.Record.Writes, before.Writes, err)
	}
}

func TestTheRevisionRisesOnlyWithContent(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP)
	s.SetQuiet(true)
	s.SetTools(`{"name":"a","inputSchema":{"type":"object","x":9007199254740993}}`, mcptest.Tool("b"))
	first := f.Add(spec).Status().Revision

	s.SetTools(mcptest.Tool("b"), `{"inputSchema":{"x":9007199254740993,"type":"object"},"name":"a"}`)
	if got := mustRefresh(t, f.Client, "s").Status().Revision; got != first {
		t.Fatalf("reordering raised the revision from %d to %d", first, got)
	}
	const changed = `{"name":"a","inputSchema":{"type":"object","x":9007199254740992},"z":"<&>"}`
	s.SetTools(changed, mcptest.Tool("b"))
	server := mustRefresh(t, f.Client, "s")
	if tool, _ := server.Tool("a"); server.Status().Revision != first+1 || tool.JSON != changed || s.Counts().Listings != 3 {
		t.Fatalf("revision %d, tool %s, %+v", server.Status().Revision, tool.JSON, s.Counts())
	}
}

func TestAReAddedServerRepeatsNoRevision(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	b := busOf(t, f)
	_, spec := scripted(t, events.HTTP, "echo")
	last := uint64(0)
	for i := range 6 {
		revision := f.Add(spec).Status().Revision
		if revision <= last {
			t.Fatalf("revision %d came after %d", revision, last)
		}
		last = revision
		if err := f.Remove(fleettest.Context(t), "s"); err != nil {
			t.Fatal(err)
		}
		if i%2 == 0 { // otherwise the next registration races with the purge
			waittest.Until(t, "the purge", func() bool {
				stored, err := b.Records.Read(t.Context(), events.KeyOf("default", "s"))
				return err == nil && stored.Record == nil
			})
		}
	}
	waittest.Until(t, "every removed event", func() bool { return len(f.Events("s", events.Removed)) == 6 })
}

func TestACatalogAndItsMetaAreReadAsOne(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP)
	var n atomic.Int64
	s.Intercept("tools/list", func(*mcptest.Request) *mcptest.Reply {
		return mcptest.Result(fmt.Sprintf(`{"tools":[%s],"_meta":{"n":%d}}`, mcptest.Tool(fmt.Sprint("t", n.Add(1))), n.Load()))
	})
	spec.Limits.Poll = ms(1)
	f.Add(spec)
	for past := uint64(10); past <= 30; past += 10 { // in steps, since each wait has its own patience
		f.Await("s", func(server *client.Server) bool {
			c, revision := server.Catalog(), server.Status().Revision
			if want := fmt.Sprintf(`t%d {"n":%d}`, revision, revision); c.Tools[0].Name+" "+string(c.Meta) != want {
				t.Fatalf("revision %d has %s and %s", revision, c.Tools[0].Name, c.Meta)
			}
			return revision > past
		})
	}
}

func TestNotificationsCoalesceAndFetchesNeverOverlap(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.Stdio, "echo") // one ordered stream: the call's answer follows the notifications
	f.Add(spec)
	gate := s.Hold("tools/list")
	s.Notify(mcptest.ToolList)
	gate.Wait(t, 1)
	for i := range 50 {
		s.SetTools(mcptest.Tools("echo", fmt.Sprint("t", i))...)
	}
	mustCall(t, f.Client, "s", "echo", `{}`)
	if c := s.Counts(); c.Listings != 2 {
		t.Fatalf("%d listings began while one was held", c.Listings-2)
	}
	gate.Release()
	f.Await("s", fleettest.Has("t49"))
	mustRefresh(t, f.Client, "s") // a listing for a notification still pending would begin before this one
	if c := s.Counts(); c.Listings != 4 {
		t.Fatalf("%d listings, want the first, the overlapped one, one more and the explicit one", c.Listings)
	}
}

// changeDuringListing has the next n listings each answered with a list that has
// just been replaced, by tools named t1, t2 and so on.
func changeDuringListing(s *mcptest.Server, n int64) {
	var count atomic.Int64
	s.Intercept("tools/list", func(r *mcptest.Request) *mcptest.Reply {
		reply := r.Default()
		if i := count.Add(1); i <= n {
			s.SetTools(mcptest.Tool(fmt.Sprint("t", i)))
		}
		return reply
	})
}

func TestAnOverlappedListingIsNeverPublished(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.Stdio, "first")
	spec.Limits.Cooldown = ms(20)
	first := f.Add(spec).Status().Revision
	changeDuringListing(s, 3)
	s.SetTools(mcptest.Tool("t0"))
	if got := f.Await("s", fleettest.Has("t3")).Status().Revision; got != first+1 || s.Counts().Listings != 5 {
		t.Fatalf("revision %d after %d, %+v", got, first, s.Counts())
	}
}

func TestANotificationDuringTheFirstListingStaysPending(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.Stdio, "t0")
	changeDuringListing(s, 1)
	f.Register(spec)
	f.Await("s", fleettest.Has("t1"))
}

func TestANewIdentityDropsTheCatalogAndNewSettingsKeepTheConnection(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP)
	s.SetToolsFor("Bearer a", mcptest.Tools("of-a", "hidden")...)
	s.SetToolsFor("Bearer b", mcptest.Tool("of-b"))
	spec.Endpoint.Headers = map[string]string{"Authorization": "Bearer a"}
	f.Add(spec)

	spec.View.Exclude = []string{"hid*"}
	wantTools(t, f.Add(spec), "of-a")
	mustCall(t, f.Client, "s", "of-a", `{}`)
	if c := s.Counts(); c.Connections != 1 || c.Listings != 1 {
		t.Fatalf("counts = %+v", c)
	}

	gate := s.Hold("tools/list")
	spec.Endpoint.Headers = map[string]string{"Authorization": "Bearer b"}
	f.Register(spec)
	if server, _ := f.Snapshot().Server("s"); server.Status().Listed || len(toolNames(server)) > 0 {
		t.Fatalf("the old credential's catalog is still there: %+v", server.Status())
	}
	gate.Release()
	wantTools(t, f.Await("s", fleettest.Ready), "of-b")
	s.Wait(t, func(mcptest.Counts) bool { return s.CountsFor("Bearer a").Sessions == 0 })
}

func TestRemovalCancelsTheDialAndLeavesNothing(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport events.Transport) {
		f := fleettest.Start(t)
		b := busOf(t, f)
		s, spec := scripted(t, transport, "echo")
		spec.Limits = events.Limits{Page: hour, Listing: hour}
		f.Add(spec)
		gate := s.Hold("tools/list")
		done := inBackground(func() (*client.Server, error) { return f.Reconnect(fleettest.Context(t), "s") })
		gate.Wait(t, 1)
		if err := f.Remove(fleettest.Context(t), "s"); err != nil {
			t.Fatal(err)
		}
		wantCode(t, <-done, events.UnknownServer)
		s.Wait(t, func(c mcptest.Counts) bool { return c.Sessions == 0 })
		gate.Release()
		waittest.Until(t, "the purge", func() bool {
			stored, err := b.Records.Read(t.Context(), events.KeyOf("default", "s"))
			return err == nil && stored.Record == nil
		})
		if keys, err := b.Bodies.Keys(fleettest.Context(t), ">"); err != nil || len(keys) > 0 {
			t.Fatalf("bodies = %q, %v", keys, err)
		}
	})
}

func TestOldRevisionsAreCollected(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	b := busOf(t, f)
	s, spec := scripted(t, events.HTTP, "t0")
	spec.Limits.History = 3
	f.Add(spec)
	for i := 1; i < 8; i++ {
		s.SetTools(mcptest.Tool(fmt.Sprint("t", i)))
		f.Await("s", fleettest.Has(fmt.Sprint("t", i)))
	}
	waittest.Until(t, "three bodies and their index entries", func() bool {
		keys, _ := b.Bodies.Keys(t.Context(), "default.s.*.*.>")
		history, _ := f.History(t.Context(), "s")
		return len(keys) == 6 && len(history) == 3 && history[0].Revision == 8
	})
	if c, err := f.CatalogAt(fleettest.Context(t), "s", 6); err != nil || c.Tools[0].Name != "t5" {
		t.Fatalf("revision 6 = %+v, %v", c, err)
	}
}

func TestACatalogLargerThanAMessageArrivesWhole(t *testing.T) {
	t.Parallel()
	f := fleettest.StartOn(t, natstest.Start(t, natstest.MaxPayload(32<<10)))
	var names []string
	for range 3000 {
		names = append(names, rand.Text())
	}
	_, spec := scripted(t, events.HTTP, names...)
	server := f.Add(spec)
	wantTools(t, server, names...)
	if r := server.Record(); r.Catalog.Body.Chunks < 2 || r.Events[1].More == 0 {
		t.Fatalf("body = %+v, more = %d", r.Catalog.Body, r.Events[1].More)
	}
}

func TestARefreshRepairsADamagedBody(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	_, spec := scripted(t, events.HTTP, "echo")
	r := f.Add(spec).Record()
	if err := busOf(t, f).Bodies.Put(fleettest.Context(t), r.Catalog.Body.Key+".0", []byte("damaged")); err != nil {
		t.Fatal(err)
	}
	late := f.NewClient(f.NATS.Connect(), client.Options{})
	if s, _ := late.Snapshot().Server("s"); s.Status().Listed || s.Status().Cause != events.CauseStore {
		t.Fatalf("status = %+v", s.Status())
	}
	mustRefresh(t, f.Client, "s")
	if got := fleettest.Await(t, late, "s", fleettest.Has("echo")).Status().Revision; got != r.Revision {
		t.Fatalf("revision = %d, want %d", got, r.Revision)
	}
}
