package reconcile

import (
	"context"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// checkKey keeps a worker that was cut off during a key rotation from taking a sound spec for a
// damaged one. It fails until the worker has the fleet's key, and then has the server taken afresh.
func (rc *Reconciler) checkKey(ctx context.Context, r *events.Record) error {
	fleet, err := rc.opts.Store.State.ReadFleet(ctx)
	if err != nil {
		return err
	}
	if err := fleet.Admit(rc.opts.Key.ID()); err != nil {
		return err
	}
	if _, err := registry.Spec(rc.opts.Key, r); err == nil {
		return owned.ErrHandOver
	}
	return nil
}
