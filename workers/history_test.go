package workers_test

import (
	"fmt"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestHistoryTellsOfAChangeAsHeldAndThenApproved(t *testing.T) {
	t.Parallel()
	f, ctx := fleettest.Start(t), fleettest.Context(t)
	s, spec := scripted(t, events.HTTP, "a", "b", "c")
	spec.Hold = true
	f.Add(spec)
	changed := func(name string) string {
		return `{"name":"` + name + `","description":"new","inputSchema":{"type":"object","properties":{"x":{}},"required":["x"]}}`
	}
	var server *client.Server
	revision := uint64(1)
	next := func(want admin.Update) events.Event {
		t.Helper()
		revision++
		waittest.Until(t, "the next revision", func() bool {
			server, _ = f.Snapshot().Server("s")
			return server.Status().Revision == revision
		})
		history, err := f.History(ctx, "s")
		if err != nil || fmt.Sprint(admin.UpdateOf(&history[0])) != fmt.Sprint(want) {
			t.Fatalf("revision %d is %+v (%v), want %+v", revision, admin.UpdateOf(&history[0]), err, want)
		}
		return history[0]
	}
	revisions := func() admin.Revisions {
		return admin.NewServers(access.Operator("ann", server.Status().Tenant), f.Client).Revisions(server)
	}

	s.SetTools(changed("a"), changed("b"), mcptest.Tool("c"), mcptest.Tool("secret"))
	if e := next(admin.Update{Held: []string{"a", "b"}}); fmt.Sprint(e.Removed, e.Breaking) != "[a b] true" {
		t.Errorf("readers that know no review are told %+v", e)
	}
	s.SetTools(changed("a"), mcptest.Tool("b"), mcptest.Tool("secret"))
	next(admin.Update{Removed: []string{"c"}, Breaking: true, Restored: []string{"b"}})
	held, err := revisions().Held(ctx, "")
	if err == nil {
		err = revisions().Approve(ctx, "", held.Digest)
	}
	if err != nil {
		t.Fatal(err)
	}
	next(admin.Update{Added: []string{"secret"}, Changed: []string{"a"}, Breaking: true, ApprovedBy: "ann"})
	s.SetTools(changed("a"), mcptest.Tool("b"))
	next(admin.Update{Removed: []string{"secret"}, Breaking: true})

	for pair, want := range map[[2]uint64]string{
		{1, 2}: "[] held a, held b, ", {2, 3}: "[] deleted c, restored b, ", {3, 4}: "[ann] changed a, added secret, ",
		{1, 5}: "[ann] changed a, deleted c, ", {5, 1}: "[] changed a, added c, ", {2, 2}: "[] ",
	} {
		c, err := revisions().Compare(ctx, pair[0], pair[1])
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprint(c.ApprovedBy, " ")
		for _, change := range c.Changes {
			got += fmt.Sprintf("%s %s, ", change.Op, change.Name)
		}
		if got != want {
			t.Errorf("%v compare as %q, want %q", pair, got, want)
		}
	}
}
