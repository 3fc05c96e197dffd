package client_test

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func pull(t *testing.T, watch iter.Seq[client.Change]) func() client.Change {
	next, stop := iter.Pull(watch)
	t.Cleanup(stop)
	return func() client.Change {
		t.Helper()
		change, ok := next()
		if !ok {
			t.Fatal("the watch ended")
		}
		return change
	}
}

func TestASlowWatcherGetsTheLatestStateOnce(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, "s", "t0")
	f.Add(spec)
	next := pull(t, f.Watch(fleettest.Context(t)))
	if first := next(); first.Server.Status().Revision != 1 {
		t.Fatalf("it started with %+v", first.Server.Status())
	}

	for i := 1; i <= 10; i++ {
		s.SetTools(mcptest.Tool(fmt.Sprint("t", i)))
		f.Await("s", fleettest.Has(fmt.Sprint("t", i)))
	}
	f.Register(events.Spec{Name: "brief", Disabled: true})
	if err := f.Remove(fleettest.Context(t), "brief"); err != nil {
		t.Fatal(err)
	}
	if change := next(); change.Server.Status().Revision != 11 {
		t.Fatalf("it went on with %+v", change.Server.Status())
	}
	if err := f.Remove(fleettest.Context(t), "s"); err != nil {
		t.Fatal(err)
	}
	if change := next(); change.Name != "s" || change.Server != nil {
		t.Fatalf("it ended with %+v", change)
	}
}

func TestAnEventWatchStartsWithTheStateOrResumes(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, "s", "t1")
	f.Add(spec)
	if _, err := f.Refresh(fleettest.Context(t), "s"); err != nil { // the first events are out by then
		t.Fatal(err)
	}
	next := pull(t, f.WatchEvents(fleettest.Context(t), 0))
	state := next()
	if state.Event != nil || state.Server.Status().Revision != 1 {
		t.Fatalf("it started with %+v", state)
	}
	var positions []uint64
	for revision := uint64(2); revision <= 4; revision++ {
		s.SetTools(mcptest.Tool(fmt.Sprint("t", revision)))
		change := next()
		if change.Event.Revision != revision || change.Server.Status().Revision != revision {
			t.Fatalf("change = %+v", change.Event)
		}
		positions = append(positions, change.Position)
	}

	for after, want := range map[uint64]uint64{state.Position: 2, positions[0]: 3, positions[1]: 4} {
		if got := pull(t, f.WatchEvents(fleettest.Context(t), after))().Event; got == nil || got.Revision != want {
			t.Fatalf("after %d came %+v, want revision %d", after, got, want)
		}
	}
	if change := pull(t, f.WatchEvents(fleettest.Context(t), 999))(); change.Event != nil || change.Server.Status().Revision != 4 {
		t.Fatalf("after a position that is not there came %+v", change)
	}
}

func TestApplySaysWhatItDidAndPrunesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	_, base := scripted(t, "", "echo")
	named := func(name string, change func(*events.Spec)) events.Spec {
		spec := base
		if spec.Name = name; change != nil {
			change(&spec)
		}
		return spec
	}
	apply := func(o client.ApplyOptions, specs ...events.Spec) string {
		outcomes, err := f.Apply(fleettest.Context(t), specs, o)
		return fmt.Sprint(outcomes, err)
	}
	f.Register(named("other", nil))
	file := client.ApplyOptions{Source: "file", Prune: true}
	apply(file, named("a", nil), named("b", nil), named("c", nil), named("d", nil))

	next := []events.Spec{
		named("a", nil), named("b", func(s *events.Spec) { s.Hold = true }),
		named("c", func(s *events.Spec) { s.Endpoint.URL = "ftp://x" }), named("", nil), named("e", nil),
	}
	const want = `[{a unchanged} {b updated} {c replaced} { failed} {e added} {d pruned}] server "": the name is empty`
	for _, file.DryRun = range []bool{true, false} {
		if got := apply(file, next...); got != want {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
	}
	c, _ := f.Snapshot().Server("c")
	if _, kept := f.Snapshot().Server("other"); !kept || f.Snapshot().Len() != 5 || c.Status().State != events.Invalid {
		t.Fatalf("%d servers; c is %+v", f.Snapshot().Len(), c.Status())
	}
	if _, err := f.Call(fleettest.Context(t), "c", "echo", nil); !errors.Is(err, events.Unavailable) {
		t.Fatal(err)
	}
}

func TestRegisteringNeedsAStoreAndItsKey(t *testing.T) {
	t.Parallel()
	if _, err := client.New(fleettest.Context(t), natstest.Start(t).Connect(), client.Options{}); err == nil || !strings.Contains(err.Error(), "no toolberth store") {
		t.Fatalf("error = %v", err)
	}
	f := fleettest.Start(t)
	for key, want := range map[string]string{"": "needs the fleet key", seal.Generate(): "wrong fleet key"} {
		c, err := client.New(fleettest.Context(t), f.NATS.Connect(), client.Options{Key: key})
		if err != nil {
			t.Fatal(err)
		}
		_, err = c.Apply(fleettest.Context(t), []events.Spec{{Name: "s"}}, client.ApplyOptions{})
		if c.Close(); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("error = %v, want %q", err, want)
		}
	}
}
