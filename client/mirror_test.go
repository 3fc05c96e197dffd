package client

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// In a busy fleet some catalog is always being read.
func TestTheFirstReadWaitsForNoCatalogThatCameAfterIt(t *testing.T) {
	t.Parallel()
	b, err := store.New(natstest.Start(t).Connect(), "")
	if err != nil {
		t.Fatal(err)
	}
	m := newMirror(b, "acme", new(Client).newServer, nil, Options{})
	arrive := func(name string) {
		value, _ := json.Marshal(events.Record{Format: events.Format, Tenant: "acme", Name: name, UID: name, Catalog: &events.Manifest{Digest: name}})
		m.apply(store.Entry{Key: "acme." + name, Value: value})
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel() // a read under it is over at once
	synced := func() bool {
		select {
		case <-m.synced:
			return true
		default:
			return false
		}
	}

	arrive("first")
	arrive("second")
	m.caughtUp = true
	arrive("later")
	arrive("last")
	m.load(ended, m.slots["first"])
	m.load(ended, m.slots["later"])
	if synced() {
		t.Fatal("the mirror is current without a catalog that was there from the start")
	}
	m.load(ended, m.slots["second"])
	if !synced() {
		t.Error("the mirror waits for a catalog that came after the first read")
	}
}
