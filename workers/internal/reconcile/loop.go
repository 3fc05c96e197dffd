package reconcile

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/wake"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// errorPause is how long the loop waits after a failure that it has no answer to.
const errorPause = 5 * time.Second

// clockSkew is how long past its time a kept tombstone stays, so that no purge begins
// while a process with another clock can still bring the server back.
const clockSkew = time.Minute

// atOnce is the due time of a step that should follow without a wait.
var atOnce = time.Unix(1, 0)

// Run does what is due until ctx or the ownership ends, and returns why it did.
func (rc *Reconciler) Run(ctx context.Context) error {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	var begun, failing, malformed bool
	for ctx.Err() == nil {
		changed := rc.record.NextChange()
		due, err := atOnce, error(nil)
		switch {
		case malformed: // no dial or listing could be recorded, so none is made
			err = rc.record.Reread(ctx)
		case begun:
			due, err = rc.step(ctx)
			err = rc.evictIfNoRoom(ctx, err)
		default:
			err = rc.begin(ctx)
			begun = err == nil
		}
		switch {
		case errors.Is(err, owned.ErrFenced), errors.Is(err, owned.ErrRemoved), errors.Is(err, owned.ErrHandOver):
			return err
		case err != nil && ctx.Err() == nil:
			rc.opts.OnStoreError(err)
			// A missing store fails every server, and its keeper tells of it once.
			if !failing && !errors.Is(err, store.ErrNoStore) {
				rc.record.Log().Error("cannot look after the server", "error", err)
			}
			timer.Reset(errorPause)
			select {
			case <-timer.C:
			case <-ctx.Done():
			}
		case !due.Equal(atOnce):
			rc.await(ctx, timer, due, changed)
		}
		failing, malformed = err != nil, errors.Is(err, store.ErrMalformed)
	}
	return context.Cause(ctx)
}

// await waits for anything that may make work due.
func (rc *Reconciler) await(ctx context.Context, timer *time.Timer, due time.Time, changed <-chan struct{}) {
	timer.Stop()
	if due.Before(never) {
		timer.Reset(time.Until(due))
	}
	var died <-chan struct{}
	if rc.conn != nil {
		died = rc.conn.Done()
	}
	select {
	case <-ctx.Done():
	case <-changed:
	case <-rc.inbox.Woken():
	case <-died:
	case <-timer.C:
	}
}

// begin checks with the stream's leader that the record is this worker's, since
// the mirror may be behind, and picks up where the last owner left off.
func (rc *Reconciler) begin(ctx context.Context) error {
	if err := rc.record.Reread(ctx); err != nil {
		return err
	}
	rc.schedule.discoverBy = time.Now().Add(jobTimeout)
	r, _ := rc.record.Current()
	if r.Retry != nil {
		rc.schedule.attempt = r.Retry.Attempt
	}
	if refusesCalls(r) {
		rc.inbox.Refuse(owned.Name{})
	}
	switch err := rc.record.FindSent(ctx); {
	case err != nil:
		return err
	case registry.MaySleep(r):
		return rc.resume(ctx)
	case r.State != events.Ready && !refusesCalls(r):
		return nil
	}
	return rc.record.Commit(ctx, func(r *events.Record) {
		registry.SetState(r, events.Reconnecting, "", "", time.Now())
		registry.MarkStale(r, time.Now())
	})
}

// step does the most urgent thing that is due, and returns when to look again.
func (rc *Reconciler) step(ctx context.Context) (time.Time, error) {
	if err := rc.record.SendEvents(ctx); err != nil {
		return atOnce, err
	}
	if users := rc.usage.TakeUsers(); users != nil {
		return atOnce, rc.saveUsers(ctx, users)
	}
	r, settings := rc.record.Current()
	switch {
	case r.Kept != nil && time.Now().Before(r.Kept.Until.Add(clockSkew)):
		return r.Kept.Until.Add(clockSkew), nil
	case r.Removed:
		return atOnce, cmp.Or(rc.catalogs.purge(ctx), owned.ErrRemoved)
	case !rc.opts.MayRun(r, settings.Spec):
		return atOnce, owned.ErrHandOver
	case settings.Spec == nil || r.State == events.LocalOnly:
		return never, rc.decline(ctx, r, settings)
	case expires(r) && (rc.inbox.Expired() || !time.Now().Before(rc.usage.IdleAt(settings.Limits))):
		return atOnce, rc.expire(ctx)
	case rc.lostItsClient(r):
		return atOnce, rc.expire(ctx)
	case rc.inbox.TakeAmended():
		return atOnce, rc.amend(ctx, r)
	case rc.conn != nil && wake.Closed(rc.conn.Done()):
		return atOnce, rc.connectionDied(ctx)
	case rc.schedule.ready && rc.refused(r) != refusesCalls(r):
		return atOnce, rc.record.Commit(ctx, rc.connectedState(ctx, r))
	case rc.staged != nil && (rc.gate.Empty() || !time.Now().Before(rc.staged.deadline)):
		return atOnce, rc.finishRefresh(ctx)
	}

	use := rc.usage.Use()
	act, due := rc.schedule.next(facts{
		now: time.Now(), record: r, notified: rc.inbox.Notified(),
		wanted: rc.inbox.Wanted(), missed: rc.inbox.Rechecks.Asked(), staged: rc.staged != nil, host: rc.connector.Host().Standing(),
		connected: rc.conn != nil, use: use, idle: settings.Limits.Idle.Std(),
	})
	switch act {
	case connect:
		return atOnce, rc.connect(ctx, r, settings)
	case refresh:
		return atOnce, rc.refresh(ctx, r)
	case sleep:
		return atOnce, rc.sleep(ctx, use)
	}
	if rc.staged != nil {
		due = earlier(due, rc.staged.deadline)
	}
	if expires(r) {
		due = earlier(due, rc.usage.IdleAt(settings.Limits))
	}
	if r.Private != nil && r.Private.PID != 0 {
		due = earlier(due, time.Now().Add(clientPoll))
	}
	return rc.outage.settle(rc.record.Log, time.Now(), due), nil
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// decline answers the jobs of a server that cannot run. It also records a spec that
// this worker cannot read.
func (rc *Reconciler) decline(ctx context.Context, r *events.Record, settings *owned.Settings) error {
	if settings.Err == nil && !r.Refresh.Pending() && !r.Reconnect.Pending() {
		return nil
	}
	if errors.Is(settings.Err, seal.ErrOtherKey) {
		if err := rc.checkKey(ctx, r); err != nil {
			return err
		}
	}
	return rc.record.Commit(ctx, func(r *events.Record) {
		if settings.Err != nil && r.SpecSum == settings.Sum {
			registry.Decline(r, settings.Err, time.Now())
		}
		askedOf(r).finish(r, events.Errorf(events.Unavailable, "server %q is %s", r.Name, r.State))
	})
}
