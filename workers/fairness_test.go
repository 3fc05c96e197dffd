package workers_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestOneCallersBacklogDoesNotShutOutAnother(t *testing.T) {
	a, f, _ := startAPIAgent(t)
	s, spec := scripted(t, events.HTTP, "slow", "quick")
	spec.Name, spec.Limits.Concurrency, spec.Limits.Queue = "busy", 2, 8
	release := make(chan struct{})
	s.Intercept("tools/call", func(r *mcptest.Request) *mcptest.Reply {
		if strings.Contains(r.Params, "quick") {
			return nil
		}
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return nil
	})
	f.Add(spec)
	ctx, stop := context.WithCancel(fleettest.Context(t))
	defer stop()
	call := func(token, tool string) <-chan error {
		req := client.ToolCall(tool, nil)
		req.Caller.Token = token
		return inBackground(func() (client.Result, error) { return f.Do(ctx, "busy", req) })
	}
	awaitQueued := func(n int) {
		waittest.Until(t, "a full queue", func() bool {
			activity, err := f.Activity(ctx, "busy", client.Caller{})
			return err == nil && activity.Queued == n && activity.Running == 2
		})
	}

	greedy := a.token(f, access.Token{Caller: "greedy", Role: access.Call})
	var backlog []<-chan error
	for i := range 10 {
		backlog = append(backlog, call(greedy, "slow"))
		if i > 0 {
			awaitQueued(i - 1)
		}
	}
	modest := call(a.token(f, access.Token{Caller: "modest", Role: access.Call}), "quick")
	wantCode(t, waittest.Receive(t, backlog[9]), events.Busy)

	// The first free place is the modest caller's.
	release <- struct{}{}
	if err := waittest.Receive(t, modest); err != nil {
		t.Fatal(err)
	}
}

func TestAListThatChangesWithEveryListingIsSlowedDown(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.Stdio, "t0")
	f.Add(spec)
	slowed := func() bool {
		activity, err := f.Activity(fleettest.Context(t), "s", client.Caller{})
		return err == nil && activity.Slowed
	}
	changes := 0
	for ; !slowed(); changes++ {
		if changes == 200 {
			t.Fatal("it was never slowed")
		}
		name := fmt.Sprint("t", changes+1)
		s.SetTools(mcptest.Tool(name))
		f.Await("s", fleettest.Has(name))
	}
	if changes < 20 {
		t.Fatalf("it was slowed after %d changes", changes)
	}
}
