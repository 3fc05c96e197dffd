package client_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"weak"

	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func scripted(tb testing.TB, name string, tools ...string) (*mcptest.Server, events.Spec) {
	s := mcptest.Start(tb, mcptest.Options{Tools: mcptest.Tools(tools...)})
	return s, events.Spec{Name: name, Endpoint: s.Endpoint(events.HTTP)}
}

func TestNothingACallerDoesChangesWhatIsReadNext(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, "s", "a", "b", "hidden")
	s.SetPrompts(mcptest.Prompt("p"))
	s.SetResources(mcptest.Resource("r:1"), `{"no":"uri"}`)
	s.SetTemplates(mcptest.Template("r:{x}"))
	spec.View = events.View{Exclude: []string{"hidden"}, Rename: map[string]string{"a": "x"}}
	server := f.Add(spec)
	read := func() string {
		data, _ := json.Marshal([]any{server.Catalog(), server.Record(), slices.Collect(server.Tools()), f.Workers()[0].Labels})
		return string(data)
	}
	before := read()

	for _, view := range []*client.Server{server, server.Filter(func(tool events.Definition) bool { return tool.Name == "b" })} {
		c, r := view.Catalog(), view.Record()
		c.Tools[0], c.Prompts[0], c.Resources[0], c.Templates[0] = events.Definition{}, events.Definition{}, events.Definition{}, events.Definition{}
		c.Skipped[0].Reason, c.Instructions = "changed", "changed"
		r.View.Exclude[0], r.View.Rename["a"], r.Catalog.Digest, r.Events[1].Added[0] = "a", "changed", "changed", "changed"
		tools, err := view.SDKTools()
		if err != nil {
			t.Fatal(err)
		}
		tools[0].InputSchema.(map[string]any)["type"] = "changed"
	}
	if after := read(); after != before || s.Counts().Listings != 1 {
		t.Fatalf("after %d listings it reads\n%s\nand it was\n%s", s.Counts().Listings, after, before)
	}
}

func TestAnOldSnapshotIsKeptAliveOnlyByItsHolder(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, "s", "old")
	old := weak.Make(f.Add(spec))
	s.SetTools(mcptest.Tool("new"))
	f.Await("s", fleettest.Has("new"))
	waittest.Until(t, "the old server to be collected", func() bool {
		runtime.GC()
		return old.Value() == nil
	})
}

func TestAFilteredViewHasAndCallsOnlyItsTools(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, "s", "a", "b", "c")
	whole := f.Add(spec)
	without := func(name string) func(string, events.Definition) bool {
		return func(_ string, tool events.Definition) bool { return tool.Name != name }
	}
	view, _ := f.Snapshot().Filter(without("a")).Filter(without("c")).Server("s")
	if tools := view.Catalog().Tools; len(tools) != 1 || tools[0].Name != "b" || len(whole.Catalog().Tools) != 3 {
		t.Fatalf("the view has %v", tools)
	}
	if _, err := view.Call(fleettest.Context(t), "a", nil); !errors.Is(err, events.UnknownTool) || s.Counts().Executions != 0 {
		t.Fatalf("%v, %+v", err, s.Counts())
	}
	result, err := view.Call(fleettest.Context(t), "b", nil)
	if typed, conversion := result.SDKResult(); err != nil || conversion != nil || len(typed.Content) != 1 || result.IsError() {
		t.Fatal(err, conversion)
	}
}

func TestOddNamesStayText(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	c := f.NewClient(f.NATS.Connect(), client.Options{Tenant: "a.b > *"})
	const tool = `"q\ツール`
	_, spec := scripted(t, "", tool)
	for _, spec.Name = range []string{"a.b", "a=2Eb", "A b/*>", `"\名前`} {
		if _, err := c.Apply(fleettest.Context(t), []events.Spec{spec}, client.ApplyOptions{}); err != nil {
			t.Fatal(err)
		}
		if _, err := c.Refresh(fleettest.Context(t), spec.Name); err != nil {
			t.Fatal(err)
		}
		if _, err := c.Call(fleettest.Context(t), spec.Name, tool, nil); err != nil {
			t.Fatal(err)
		}
	}
	if c.Snapshot().Len() != 4 || f.Snapshot().Len() != 0 {
		t.Fatalf("%d servers, and %d in another tenant", c.Snapshot().Len(), f.Snapshot().Len())
	}
}

func TestStaleToolsExpireOnTime(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, "s", "echo")
	spec.View.StaleFor = new(events.Duration(50e6))
	spec.Limits.BackoffMin = events.Duration(30e9)
	f.Add(spec)
	s.Down()
	expired := f.Await("s", func(s *client.Server) bool { return s.Status().Expired })
	if _, ok := expired.Tool("echo"); !ok || !expired.Status().Stale {
		t.Fatalf("status = %+v", expired.Status())
	}
}

// BenchmarkLocalReads shows that neither read depends on the catalog's size.
func BenchmarkLocalReads(b *testing.B) {
	f := fleettest.Start(b)
	for _, size := range []int{10, 10_000} {
		names := make([]string, size)
		for i := range names {
			names[i] = fmt.Sprint("tool", i)
		}
		s, spec := scripted(b, fmt.Sprint("s", size), names...)
		f.Add(spec)
		b.Run(fmt.Sprintf("snapshot/tools=%d", size), func(b *testing.B) {
			for b.Loop() {
				server, _ := f.Snapshot().Server(spec.Name)
				if _, ok := server.Tool("tool7"); !ok {
					b.Fatal("the tool is missing")
				}
			}
		})
		b.Run(fmt.Sprintf("ensure/tools=%d", size), func(b *testing.B) {
			ensure := func() {
				server, err := f.Ensure(b.Context(), client.OnDemand{URL: s.URL(), Headers: map[string]string{"Authorization": "Bearer a"}})
				if err != nil || server.Status().Tools != size {
					b.Fatal(err)
				}
			}
			ensure()
			for b.Loop() {
				ensure()
			}
		})
	}
}
