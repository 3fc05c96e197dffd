package reconcile

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// connect does the work of a discover or a reconnect job: it gets the server a
// connection that has listed, and publishes that catalog.
func (rc *Reconciler) connect(ctx context.Context, r *events.Record, settings *owned.Settings) error {
	defer rc.inbox.Rechecks.Begin()()
	defer rc.usage.Starting()()
	rc.unstage()
	asked, old := askedOf(r), rc.conn
	got, err := rc.listOnWorkingConn(ctx, r, settings.Spec)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return rc.evict(ctx, err, asked)
	}
	rc.uncounted = rc.uncounted || rc.conn != old
	if r.Reconnect.Pending() { // as after a login
		rc.inbox.ForgetRefusal()
	}
	setState := rc.connectedState(ctx, r)

	changed, err := rc.publish(ctx, got.Catalog, func(r *events.Record) []events.Event {
		happened := []events.Event{{Type: events.Connected}}
		if r.Asleep {
			happened = append(happened, events.Event{Type: events.Woke})
		}
		setState(r)
		if rc.uncounted {
			r.Connections++
		}
		r.Retry, r.StaleSince = nil, time.Time{}
		asked.finish(r, nil)
		return happened
	})
	if err != nil {
		return err
	}
	rc.uncounted = false
	rc.outage.recovered(rc.record.Log(), time.Now(), rc.record.Limits(), r.Retry)
	rc.listed(r, got, changed)
	return rc.relistParent(ctx, r, got.Catalog)
}

// listOnWorkingConn returns a listing from rc.conn, which it replaces unless the
// present one can be kept.
func (rc *Reconciler) listOnWorkingConn(ctx context.Context, r *events.Record, spec *events.Spec) (listing, error) {
	if rc.conn != nil && r.Transport == events.Stdio && !r.Reconnect.Pending() {
		// A child may hold a browser or a scratchpad, and deserves another chance.
		if got, err := rc.listOnce(ctx, rc.conn); err == nil || ctx.Err() != nil {
			return got, err
		}
	}
	if spec.Exclusive {
		rc.connector.Disconnect(r.Reconnect.Pending())
		rc.conn = nil
	}
	// A dial that fails may outlive this call, so first is read only after a success.
	var first listing
	conn, err := rc.connector.Connect(ctx, r, spec, func(ctx context.Context, conn Conn) (err error) {
		first, err = rc.listOnce(ctx, conn)
		return err
	})
	if err != nil {
		return listing{}, err
	}
	rc.conn = conn
	return first, nil
}

// publish makes a listing from rc.conn the server's catalog, and reports whether it
// differed. Calls follow it before watchers can, or a watcher could be refused a tool
// that it has just been told of.
func (rc *Reconciler) publish(ctx context.Context, listed *events.Catalog, also change) (bool, error) {
	offered, err := rc.catalogs.offer(ctx, listed)
	if err != nil {
		return false, err
	}
	rc.connector.Open()
	r, _ := rc.record.Current()
	return rc.catalogs.publish(ctx, offered, withFleets(r, listed, also))
}

// listed notes a listing that succeeded, and the record as it was before.
func (rc *Reconciler) listed(before *events.Record, got listing, changed bool) {
	if before.Catalog != nil {
		rc.schedule.noteTools(time.Now(), before.Catalog.Tools, len(got.Catalog.Tools))
	}
	rc.schedule.listed(time.Now(), rc.record.Limits(), got, changed, rand.Float64())
	rc.usage.NoteListing(rc.conn, rc.schedule.slowedUntil)
}
