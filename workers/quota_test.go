package workers_test

import (
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/workers"
)

func TestATenantsCatalogsAreBoundedInAll(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, func(o *workers.Options) { o.MaxTenantCatalogs = 1 << 20 })
	large := func(name string) events.Spec {
		tool := `{"name":"t","description":"` + strings.Repeat("x", 600<<10) + `",` + strings.Repeat(" ", 200<<10) + `"inputSchema":{"type":"object"}}`
		return events.Spec{Name: name, Endpoint: mcptest.Start(t, mcptest.Options{Tools: []string{tool}}).Endpoint(events.HTTP)}
	}
	f.Add(large("a"))
	f.Add(large("b"))
	f.Register(large("c"))
	refused := f.Await("c", failedTimes(1)).Status()
	if refused.Listed || refused.Cause != events.CauseSizeCap || !strings.Contains(refused.Error, `"c"`) || !strings.Contains(refused.Error, "--max-tenant-catalogs") {
		t.Fatalf("the third is %+v", refused)
	}

	mustRefresh(t, f.Client, "a")
	_, small := scripted(t, events.HTTP, "echo")
	f.Add(small)
	other := f.NewClient(f.NATS.Connect(), client.Options{Tenant: "other"})
	if _, err := other.Apply(fleettest.Context(t), []events.Spec{large("c")}, client.ApplyOptions{}); err != nil {
		t.Fatal(err)
	}
	fleettest.Await(t, other, "c", fleettest.Ready)

	if err := f.Remove(fleettest.Context(t), "a"); err != nil {
		t.Fatal(err)
	}
	if _, err := f.Reconnect(fleettest.Context(t), "c"); err != nil {
		t.Fatalf("with room made: %v", err)
	}
}

func TestAListingCountsAgainstTheBudget(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, func(o *workers.Options) { o.MaxInFlight = 1 << 20 })
	ofSize := func(name string, size int) events.Spec {
		tool := `{"name":"t","description":"` + strings.Repeat("x", size) + `","inputSchema":{"type":"object"}}`
		return events.Spec{Name: name, Endpoint: mcptest.Start(t, mcptest.Options{Tools: []string{tool}}).Endpoint(events.HTTP)}
	}
	f.Register(ofSize("large", 2<<20))
	if refused := f.Await("large", failedTimes(1)).Status(); refused.Listed || !strings.Contains(refused.Error, "--max-in-flight") {
		t.Fatalf("a listing of twice the budget is %+v", refused)
	}
	// Together these would not fit, so each has given its room back.
	f.Add(ofSize("fits", 200<<10))
	for range 6 {
		mustRefresh(t, f.Client, "fits")
	}
}
