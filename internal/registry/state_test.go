package registry_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

func TestEmitNumbersEventsWithoutGapsAndKeepsTheUnsent(t *testing.T) {
	now := time.Unix(1, 0).UTC()
	r := &events.Record{Tenant: "acme", Name: "git", UID: "u", Owner: "w"}
	holds := func(want ...string) {
		t.Helper()
		var ids []string
		for _, e := range r.Events {
			ids = append(ids, e.ID)
		}
		if !cmp.Equal(ids, want) {
			t.Fatalf("the record holds %v, want %v", ids, want)
		}
	}
	registry.Emit(r, now, events.Event{Type: events.Connected}, events.Event{Type: events.CatalogUpdated, Revision: 7})
	want := events.Event{
		Format: events.Format, ID: "u-2", Seq: 2, Time: now, Tenant: "acme", Server: "git", UID: "u", Worker: "w",
		Type: events.CatalogUpdated, Revision: 7,
	}
	if diff := cmp.Diff(want, r.Events[1]); diff != "" {
		t.Error(diff)
	}
	r.Sent = 1
	registry.Emit(r, now, events.Event{Type: events.Evicted})
	holds("u-2", "u-3")
	r.Sent = 3
	registry.Emit(r, now)
	holds("u-2", "u-3")
	registry.Emit(r, now, events.Event{Type: events.Removed})
	holds("u-4")
}
