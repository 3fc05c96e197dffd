package workers_test

import (
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// Both tests end with an explicit refresh. A listing that did not wait for the
// cooldown would have begun before it, and so be in the count.

func TestAfterAFailedRefreshOnlyNotificationsWaitForTheCooldown(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.Stdio, "echo") // one ordered stream: a call's answer follows the notifications
	spec.Limits.Cooldown = hour
	f.Add(spec)
	s.Intercept("tools/list", mcptest.Times(1, broken))
	s.SetTools(mcptest.Tools("echo", "reconnected")...)
	f.Await("s", fleettest.Has("reconnected"))

	s.SetTools(mcptest.Tools("echo", "refreshed")...)
	mustCall(t, f.Client, "s", "echo", `{}`)
	if wantTools(t, mustRefresh(t, f.Client, "s"), "echo", "refreshed"); s.Counts().Listings != 4 {
		t.Fatalf("%d listings, want the first, the failed one, the reconnect's and the explicit one", s.Counts().Listings)
	}
}

func TestAChurningListWaitsForTheCooldown(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.Stdio, "first")
	spec.Limits.Cooldown = hour
	f.Add(spec)
	changeDuringListing(s, 2)
	_, err := f.Refresh(fleettest.Context(t), "s")
	wantCode(t, err, events.Busy)
	if wantTools(t, mustRefresh(t, f.Client, "s"), "t2"); s.Counts().Listings != 4 {
		t.Fatalf("%d listings, want the first, two that were overlapped and the explicit one", s.Counts().Listings)
	}
}
