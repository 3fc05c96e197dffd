package owned

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// unwatched is a store that no worker follows. A running worker usually hears of
// its successor before it writes, which would hide whether the write is refused.
type unwatched struct {
	*store.Store
	t   *testing.T
	ctx context.Context
}

func newUnwatched(t *testing.T) unwatched {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	b, err := store.New(natstest.Start(t).Connect(), "")
	if err == nil {
		_, err = b.Provision(ctx, "key", 1, func(error) {})
	}
	if err != nil {
		t.Fatal(err)
	}
	return unwatched{b, t, ctx}
}

// change edits a server's record, which begins as the worker "old"'s.
func (u unwatched) change(server string, edit func(*events.Record)) store.Stored {
	u.t.Helper()
	stored, err := u.Records.Update(u.ctx, events.KeyOf("t", server), nil, func(r *events.Record) (*events.Record, error) {
		if r == nil {
			r = &events.Record{Tenant: "t", Name: server, UID: registry.NewUID(), Owner: "old", Epoch: 1}
		}
		edit(r)
		return r, nil
	})
	if err != nil {
		u.t.Fatal(err)
	}
	return stored
}

func (u unwatched) ownerOf(stored store.Stored) *Record {
	return newRecord(&Env{Worker: stored.Record.Owner, Store: u.Store, OnStoreError: func(error) {}}, stored)
}

func assign(r *events.Record, owner string) { r.Owner, r.Epoch = owner, r.Epoch+1 }

func TestAFormerOwnersWriteIsRefused(t *testing.T) {
	t.Parallel()
	u, now := newUnwatched(t), time.Now()
	for name, c := range map[string]struct {
		meanwhile func(*events.Record)
		want      error
	}{
		"a job came":     {func(r *events.Record) { r.Refresh.Asked++ }, nil},
		"another owner":  {func(r *events.Record) { assign(r, "heir") }, ErrFenced},
		"there and back": {func(r *events.Record) { assign(r, "heir"); assign(r, "old") }, ErrFenced},
		"removed":        {func(r *events.Record) { registry.Tombstone(r, now) }, ErrRemoved},
		"added again":    {func(r *events.Record) { *r = *registry.Successor(r, r.Tenant, r.Name, 0) }, ErrRemoved},
	} {
		old := u.ownerOf(u.change(name, func(*events.Record) {}))
		before := u.change(name, c.meanwhile)
		err := old.Commit(u.ctx, func(r *events.Record) { r.Revision++ })
		after, unreadable := u.Records.Read(u.ctx, old.Key)
		if unreadable != nil {
			t.Fatal(unreadable)
		}
		if wrote := after.Seq != before.Seq; !errors.Is(err, c.want) || wrote != (c.want == nil) || after.Record.Refresh != before.Record.Refresh {
			t.Errorf("%s: error = %v, want %v; the record is %+v", name, err, c.want, after.Record)
		}
	}
}

func TestEventsThatTwoOwnersSendAreStoredOnceAndInOrder(t *testing.T) {
	t.Parallel()
	u, now := newUnwatched(t), time.Now()
	old := u.ownerOf(u.change("s", func(r *events.Record) {
		registry.Emit(r, now, events.Event{Type: events.Connected}, events.Event{Type: events.Evicted})
	}))
	last := u.change("s", func(r *events.Record) {
		assign(r, "heir")
		registry.Emit(r, now, events.Event{Type: events.Connected})
	})
	// The old owner was paused between its write and its events.
	if err := errors.Join(u.ownerOf(last).SendEvents(u.ctx), old.SendEvents(u.ctx)); err != nil {
		t.Fatal(err)
	}
	stream, err := u.JetStream.Stream(u.ctx, u.Events.Name)
	if err != nil {
		t.Fatal(err)
	}
	if n := stream.CachedInfo().State.Msgs; n != 3 {
		t.Fatalf("the stream has %d events, want 3", n)
	}
	for _, want := range last.Record.Events {
		if msg, err := stream.GetMsg(u.ctx, want.Seq); err != nil || msg.Header.Get("Nats-Msg-Id") != want.ID {
			t.Errorf("event %s is stored as %+v (%v)", want.ID, msg, err)
		}
	}
}
