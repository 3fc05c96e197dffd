package workers_test

import (
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
)

func TestARefusedCallIsNotTheServersTraffic(t *testing.T) {
	t.Parallel()
	f, ctx := fleettest.Start(t), fleettest.Context(t)
	_, spec := scripted(t, events.HTTP, "echo")
	f.Add(spec)
	_, err := f.Call(ctx, "s", "missing", nil)
	wantCode(t, err, events.UnknownTool)
	_, err = f.Call(ctx, "s", "echo", []byte("{"))
	wantCode(t, err, events.BadRequest)
	if a, err := f.Activity(ctx, "s", client.Caller{}); err != nil || a.Calls != 0 || a.Busy != 0 {
		t.Errorf("after two refusals: %+v, %v", a, err)
	}
	mustCall(t, f.Client, "s", "echo", "{}")
	if a, err := f.Activity(ctx, "s", client.Caller{}); err != nil || a.Calls != 1 {
		t.Errorf("after one call: %+v, %v", a, err)
	}
}
