package workers_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/workers"
)

func bearing(s *mcptest.Server, token string) client.OnDemand {
	return client.OnDemand{URL: s.URL(), Headers: map[string]string{"Authorization": token}}
}

func mustEnsure(t *testing.T, c *client.Client, server client.OnDemand) *client.Server {
	t.Helper()
	s, err := c.Ensure(fleettest.Context(t), server)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestConcurrentEnsuresShareOneConnectionAcrossTheFleet(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	f.StartWorker(f.NATS.Connect())
	s, _ := scripted(t, events.HTTP, "echo")
	var agents []*client.Client
	for range 10 {
		agents = append(agents, f.NewClient(f.NATS.Connect(), client.Options{}))
	}
	var ensures sync.WaitGroup
	for i := range 200 {
		ensures.Go(func() {
			header := []string{"Authorization", "authorization"}[i%2]
			server, err := agents[i%10].Ensure(fleettest.Context(t), client.OnDemand{URL: s.URL(), Headers: map[string]string{header: "Bearer a"}})
			if err != nil || len(toolNames(server)) != 1 {
				t.Errorf("Ensure = %v, %v", server, err)
			}
		})
	}
	if ensures.Wait(); s.Counts().Connections != 1 || s.Counts().Listings != 1 || f.Snapshot().Len() != 0 {
		t.Fatalf("counts = %+v, and %d servers in the snapshot", s.Counts(), f.Snapshot().Len())
	}
}

func TestTenantsAndTokensOnOneURLShareNothing(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	other := f.NewClient(f.NATS.Connect(), client.Options{Tenant: "Other Team"})
	s, _ := scripted(t, events.HTTP)
	s.SetQuiet(true)
	s.SetToolsFor("Bearer a", mcptest.Tool("of-a"))
	s.SetToolsFor("Bearer b", mcptest.Tool("of-b"))
	a, b, otherA := mustEnsure(t, f.Client, bearing(s, "Bearer a")), mustEnsure(t, f.Client, bearing(s, "Bearer b")), mustEnsure(t, other, bearing(s, "Bearer a"))
	if s.Counts().Connections != 3 {
		t.Fatalf("counts = %+v", s.Counts())
	}

	s.SetToolsFor("Bearer a", mcptest.Tools("of-a", "more")...)
	a, err := a.Refresh(fleettest.Context(t))
	if err != nil {
		t.Fatal(err)
	}
	wantTools(t, a, "of-a", "more")
	heal := s.Intercept("tools/list", mcptest.Times(1, broken))
	_, err = a.Refresh(fleettest.Context(t)) // evicts it
	wantCode(t, err, events.Unavailable)
	s.Wait(t, func(c mcptest.Counts) bool { return c.Connections == 4 && c.Listings == 6 })
	heal()

	wantTools(t, mustEnsure(t, f.Client, bearing(s, "Bearer b")), "of-b")
	wantTools(t, mustEnsure(t, other, bearing(s, "Bearer a")), "of-a")
	if e1, e2 := <-through(t, b, "of-b"), <-through(t, otherA, "of-a"); e1 != nil || e2 != nil {
		t.Fatal(e1, e2)
	}
	wantCode(t, <-through(t, b, "of-a"), events.UnknownTool)
	if c := s.CountsFor("Bearer b"); c.Connections != 1 || c.Listings != 1 {
		t.Fatalf("b's counts = %+v", c)
	}
}

func TestEnsureReturnsAnErrorAndNeverAnEmptyList(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, _ := scripted(t, events.HTTP, "echo")
	heal := s.Answer("tools/list", broken)
	_, err := f.Ensure(fleettest.Context(t), bearing(s, "Bearer a"))
	if failure := failureOf(t, err, events.Unavailable); !strings.Contains(failure.Message, "the list is broken") {
		t.Fatalf("error = %v", err)
	}
	heal()
	waittest.Until(t, "Ensure to succeed", func() bool {
		server, err := f.Ensure(t.Context(), bearing(s, "Bearer a"))
		return err == nil && len(toolNames(server)) == 1
	})
}

func TestEnsureIsUntrustedInput(t *testing.T) {
	t.Parallel()
	s, _ := scripted(t, events.HTTP, "echo")
	guarded := fleettest.Start(t, func(o *workers.Options) { o.AllowNetworks = nil })
	for _, url := range []string{s.URL(), strings.Replace(s.URL(), "127.0.0.1", "localhost", 1)} {
		_, err := guarded.Ensure(fleettest.Context(t), client.OnDemand{URL: url})
		wantCode(t, err, events.Denied)
	}
	f := fleettest.Start(t, func(o *workers.Options) { o.MaxOnDemandPerTenant = 2 })
	for _, bad := range []client.OnDemand{
		{URL: "file:///tmp/x"}, {URL: ""}, {URL: s.URL(), Transport: events.Stdio},
		{URL: s.URL(), Headers: map[string]string{"A": "b\r\nC: d"}},
	} {
		_, err := f.Ensure(fleettest.Context(t), bad)
		wantCode(t, err, events.BadRequest)
	}
	if n := s.Requests(""); n != 0 {
		t.Fatalf("the server got %d requests", n)
	}

	mustEnsure(t, f.Client, bearing(s, "${HOME}"))
	if got := s.Last("tools/list").Header.Get("Authorization"); got != "${HOME}" {
		t.Fatalf("header = %q", got)
	}
	mustEnsure(t, f.Client, bearing(s, "second"))
	_, err := f.Ensure(fleettest.Context(t), bearing(s, "third"))
	wantCode(t, err, events.Busy)
	mustEnsure(t, f.NewClient(f.NATS.Connect(), client.Options{Tenant: "other"}), bearing(s, "third"))
}

func TestAnIdleOnDemandServerIsRemovedInAnyStateAndComesBackOnUse(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, func(o *workers.Options) { o.OnDemandIdle = 500 * time.Millisecond })
	b := busOf(t, f)
	s, _ := scripted(t, events.HTTP, "echo")
	s.RequireAuth("Bearer a")
	server := mustEnsure(t, f.Client, bearing(s, "Bearer a"))
	_, err := f.Ensure(fleettest.Context(t), bearing(s, "Bearer refused"))
	wantCode(t, err, events.Unavailable)

	waittest.Until(t, "the records to go", func() bool {
		last, err := b.Records.Keys(t.Context(), ">")
		for _, key := range last {
			if stored, _ := b.Records.Read(t.Context(), events.Key(key)); stored.Record != nil {
				return false
			}
		}
		return err == nil && len(last) == 2 && s.Counts().Sessions == 0
	})
	if err := <-through(t, server, "echo"); err != nil {
		t.Fatal(err)
	}
}

func TestTheLeastRecentlyUsedOnDemandServerMakesRoom(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, func(o *workers.Options) { o.MaxOnDemand = 2 })
	s, spec := scripted(t, events.HTTP, "echo")
	f.Add(spec)
	first := mustEnsure(t, f.Client, bearing(s, "first"))
	mustEnsure(t, f.Client, bearing(s, "second"))
	if err := <-through(t, first, "echo"); err != nil {
		t.Fatal(err)
	}
	mustEnsure(t, f.Client, bearing(s, "third"))
	s.Wait(t, func(mcptest.Counts) bool { return s.CountsFor("second").Sessions == 0 })
	if c := s.Counts(); c.Sessions != 3 || c.Connections != 4 {
		t.Fatalf("counts = %+v", c)
	}
}

func TestAServerWhoseInstancesFailTheirCallsDoesNotLookHealthy(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	_, spec := scripted(t, events.HTTP, "error")
	spec.Sharing = events.PerSession
	f.Add(spec)
	for _, session := range []string{"a", "a", "a", "b"} {
		req := client.ToolCall("error", nil)
		req.Caller.Session = session
		if result, err := f.Do(fleettest.Context(t), "s", req); err != nil || !result.IsError() {
			t.Fatal(result, err)
		}
	}
	a, err := f.Activity(fleettest.Context(t), "s", client.Caller{})
	if err != nil || !a.Failing() || a.Calls != 4 || a.Listed.IsZero() {
		t.Fatalf("activity = %+v, %v", a, err)
	}
}
