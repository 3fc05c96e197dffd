package catalog

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// mergedView starts a fleet, and returns it with a view of all its servers.
func mergedView(t *testing.T) (*fleettest.Fleet, View) {
	f := fleettest.Start(t)
	tenants := NewTenants(func(context.Context, string) (*client.Client, error) { return f.Client, nil },
		DefaultNameLength, slog.New(slog.DiscardHandler))
	t.Cleanup(tenants.Close)
	tenant, err := tenants.Get(t.Context(), events.DefaultTenant)
	if err != nil {
		t.Fatal(err)
	}
	return f, tenant.View(access.Bus(events.DefaultTenant), "")
}

func serving(t *testing.T, name, tool string) (*mcptest.Server, events.Spec) {
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools(tool)})
	return up, events.Spec{Name: name, Endpoint: up.Endpoint(events.HTTP)}
}

func toolNames(t *testing.T, v View) string {
	items, _, _ := v.List(t.Context(), Query{Kind: Tools})
	var names []string
	for _, name := range gjson.Get("["+items+"]", "#.name").Array() {
		names = append(names, name.Str)
	}
	return strings.Join(names, " ")
}

func TestAViewsNewJoinedListReplacesItsLast(t *testing.T) {
	t.Parallel()
	f, v := mergedView(t)
	_, a := serving(t, "a", "x")
	up, b := serving(t, "b", "y")
	f.Add(a)
	f.Add(b)
	equal(t, "at first", toolNames(t, v), "a__x b__y")
	up.SetTools(mcptest.Tool("w"))
	f.Await("b", fleettest.Has("w"))
	equal(t, "after a change", toolNames(t, v), "a__x b__w")
	equal(t, "joined lists kept", len(v.tenant.joined.joins), 1)
}

func TestEarlyClientWaitsForPendingServersButNotForOneThatHangs(t *testing.T) {
	t.Parallel()
	f, v := mergedView(t)
	quick, quickSpec := serving(t, "quick", "q")
	slow, slowSpec := serving(t, "slow", "s")
	quickGate, slowGate := quick.Hold("tools/list"), slow.Hold("tools/list")
	defer slowGate.Release()
	f.Register(quickSpec, slowSpec)
	// However slow the machine, the quick server is in time.
	v.tenant.servers.all()
	pending := &v.tenant.servers.pending
	pending.mu.Lock()
	pending.byName["quick"].until = pending.byName["quick"].until.Add(waittest.Patience)
	pending.mu.Unlock()

	done := make(chan struct{}, 1)
	go func() {
		v.AwaitPending(t.Context())
		done <- struct{}{}
	}()
	slowGate.Wait(t, 1)
	equal(t, "answers before any server has listed", len(done), 0)
	quickGate.Release()
	waittest.Receive(t, done)
	equal(t, "at first", toolNames(t, v), "quick__q")
}
