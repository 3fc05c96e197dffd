package workers_test

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestARegistrationsJobStartsTheDiscovery(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	nc := f.NATS.Connect()
	writes, err := nc.SubscribeSync("$KV.toolberth_catalog.default.s")
	if err != nil || nc.Flush() != nil {
		t.Fatal(err)
	}
	_, spec := scripted(t, events.HTTP, "echo")
	f.Add(spec)
	for queued := false; !queued; {
		msg, err := writes.NextMsg(waittest.Patience)
		if err != nil {
			t.Fatal(err)
		}
		if state := gjson.GetBytes(msg.Data, "state").Str; state != "pending" {
			t.Fatalf("it was %s before its job had arrived", state)
		}
		queued = gjson.GetBytes(msg.Data, "discoverQueued").Bool()
	}
	if jobs := f.Jobs("s", events.Discover); len(jobs) != 1 {
		t.Errorf("the discover jobs are %+v", jobs)
	}
}
