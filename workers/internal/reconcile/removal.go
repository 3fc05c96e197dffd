package reconcile

import (
	"context"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// expire removes a private record. The tombstone gets a reconciler of its own.
func (rc *Reconciler) expire(ctx context.Context) error {
	if err := rc.record.Commit(ctx, func(r *events.Record) { registry.Tombstone(r, time.Now()) }); err != nil {
		return err
	}
	return owned.ErrFenced // not ErrRemoved: a call that has just got in may finish
}

// amend acts on a change of the server's settings or approval, or for an
// instance of its parent's.
func (rc *Reconciler) amend(ctx context.Context, r *events.Record) error {
	if r.Private != nil && r.Private.Caller != "" {
		parent, err := rc.record.Parent(ctx)
		if err != nil {
			rc.inbox.Amend()
			return err
		}
		if parent == nil || registry.Origin(parent, r.Private.Caller) != r.Private.Origin {
			return rc.expire(ctx)
		}
	}
	candidate := rc.catalogs.candidate()
	if candidate == nil || r.State == events.Invalid {
		return nil
	}
	offered, err := rc.catalogs.offer(ctx, candidate)
	if err == nil {
		_, err = rc.catalogs.publish(ctx, offered, nil)
	}
	return err
}
