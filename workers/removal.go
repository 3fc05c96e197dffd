package workers

import (
	"cmp"
	"context"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
)

// expire removes a private record. The tombstone gets a tenure of its own.
func (t *tenure) expire(ctx context.Context) error {
	if err := t.commit(ctx, func(r *events.Record) { registry.Tombstone(r, time.Now()) }); err != nil {
		return err
	}
	return errFenced // not errRemoved: a call that has just got in may finish
}

// purge drops a tombstone whose events are out, and all that it leaves behind.
// The record goes last, so that a crash leaves the next owner the rest to do.
func (t *tenure) purge(ctx context.Context, r *events.Record) error {
	b := t.w.bus
	if err := store.Retry(ctx, func() error {
		if r.Private == nil {
			if err := b.State.RaiseRevisionFloor(ctx, r.Revision); err != nil {
				return err
			}
			if err := b.State.Purge(ctx, registry.SecretsPattern(r)); err != nil {
				return err
			}
		}
		return b.Bodies.Purge(ctx, store.BodyPrefix(r)+".>")
	}); err != nil {
		return err
	}
	_, err := b.Records.Update(ctx, t.key, nil, func(r *events.Record) (*events.Record, error) { return nil, t.fence(r) })
	return cmp.Or(err, errRemoved)
}

// amend acts on a change of the server's settings or approval, or for an
// instance of its parent's.
func (t *tenure) amend(ctx context.Context, r *events.Record) error {
	if r.Private != nil && r.Private.Caller != "" {
		parent, err := t.home(ctx, r)
		if err != nil {
			t.amended.Store(true)
			return err
		}
		if parent == nil || registry.Origin(parent, r.Private.Caller) != r.Private.Origin {
			return t.expire(ctx)
		}
	}
	if t.candidate == nil {
		return nil
	}
	_, err := t.publish(ctx, t.candidate, nil, nil)
	return err
}

// home reads the record that keeps a server's approvals and credentials: its own,
// or for an instance its parent's. It is nil if that has been removed.
func (t *tenure) home(ctx context.Context, r *events.Record) (home *events.Record, err error) {
	err = store.Retry(ctx, func() error {
		stored, err := t.w.bus.Records.Read(ctx, events.KeyOf(r.Tenant, r.Name))
		if home = stored.Record; home != nil && home.Removed {
			home = nil
		}
		return err
	})
	return home, err
}

// ownCredential returns the caller whose own credential a record uses, or "" if it
// uses the server's.
func ownCredential(r, home *events.Record) string {
	if r.Private != nil && home.Callers[r.Private.Caller] != "" {
		return r.Private.Caller
	}
	return ""
}
