package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/goldentest"
)

// Clients and workers of different versions exchange these.
func TestStoredValuesKeepTheirFormat(t *testing.T) {
	goldentest.Pin[Fleet](t, "fleet")
	goldentest.Pin[floor](t, "floor")
	goldentest.Pin[WriteFailure](t, "failure")

	record := &events.Record{Tenant: "a b", Name: "s", UID: "u"}
	for _, pair := range [][2]string{
		{IndexKey(record, 7), "a=20b.s.u.7.index"},
		{fmt.Sprint([]string{SealedSlot, fleetKey, floorKey}), "[sealed fleet floor]"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%q must stay %q", pair[0], pair[1])
		}
	}
}

func TestStreamsKeepTheirNamesAndSubjects(t *testing.T) {
	b, err := New(new(nats.Conn), "")
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, stream := range b.streams() {
		got[stream.Name] = strings.Join(stream.Subjects, " ")
		if stream.RePublish != nil {
			got[stream.Name] += " to " + stream.RePublish.Destination
		}
	}
	if diff := cmp.Diff(map[string]string{
		"KV_toolberth_catalog": "$KV.toolberth_catalog.>",
		"KV_toolberth_bodies":  "$KV.toolberth_bodies.>",
		"KV_toolberth_state":   "$KV.toolberth_state.>",
		"KV_toolberth_tasks":   "$KV.toolberth_tasks.>",
		"toolberth_jobs":       "toolberth.job.>",
		"toolberth_events":     "toolberth.event.>",
		"toolberth_audit":      "toolberth.audit.>",
		"toolberth_beats":      "toolberth.beat.* to toolberth.alive.{{wildcard(1)}}",
	}, got); diff != "" {
		t.Errorf("the streams have changed (-released +now):\n%s", diff)
	}
}
