package workers_test

import (
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestAServerThatRestartsEmptyIsSoonListedAgain(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "echo")
	spec.Limits.Poll, spec.Limits.PollEmpty = hour, hour
	f.Add(spec)
	s.SetQuiet(true)
	s.SetTools()
	restarted, err := f.Reconnect(fleettest.Context(t), "s")
	if err != nil {
		t.Fatal(err)
	}
	wantTools(t, restarted)
	s.SetTools(mcptest.Tool("echo"))
	f.Await("s", fleettest.Has("echo"))
}

func TestACallOfAToolThatHasJustGoneListsAgain(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "echo", "stays", "gone")
	spec.Limits.Poll, spec.Limits.ConnectionWait = hour, hour
	f.Add(spec)
	s.SetQuiet(true)
	s.SetTools(mcptest.Tool("stays"))
	wantTools(t, mustRefresh(t, f.Client, "s"), "stays")

	_, err := f.Call(fleettest.Context(t), "s", "never", nil)
	wantCode(t, err, events.UnknownTool)
	if n := s.Counts().Listings; n != 2 {
		t.Fatalf("a tool that it never had made %d listings of 2", n)
	}
	_, err = f.Call(fleettest.Context(t), "s", "gone", nil)
	wantCode(t, err, events.UnknownTool)

	s.SetTools(mcptest.Tools("echo", "stays")...)
	mustCall(t, f.Client, "s", "echo", `{}`)
	if n := s.Counts().Listings; n != 4 {
		t.Fatalf("%d listings, want one more for each of the two calls", n)
	}
}
