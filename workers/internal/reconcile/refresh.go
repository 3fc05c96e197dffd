package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/upstream"
)

// listing is one full read of a server's catalog.
type listing struct {
	upstream.Listing
	// covers counts the notifications that came before the read began. Any later
	// one stays pending.
	covers    uint64
	streaming bool
}

// errChurning is a list that changed under two reads in a row.
var errChurning = errors.New("its list kept changing while it was read")

// asked is how much explicit work had been asked for when a job began. What is
// asked later needs a job that begins later.
type asked struct{ refresh, reconnect uint64 }

func askedOf(r *events.Record) asked { return asked{r.Refresh.Asked, r.Reconnect.Asked} }

// finish tells those who wait for the work how it ended.
func (a asked) finish(r *events.Record, failure *events.Error) {
	if a.refresh > r.Refresh.Done {
		r.Refresh.Done, r.Refresh.Error = a.refresh, failure
		if failure == nil {
			r.Refreshed++
		}
	}
	if a.reconnect > r.Reconnect.Done {
		r.Reconnect.Done, r.Reconnect.Error = a.reconnect, failure
	}
}

// stagedRefresh is an explicit refresh that has fetched, and waits for the snapshot calls
// already admitted. The loop goes on meanwhile, so that recovery and
// notifications wait for no call.
type stagedRefresh struct {
	catalog  *events.Catalog
	asked    asked
	deadline time.Time
}

func (rc *Reconciler) listOnce(ctx context.Context, conn Conn) (listing, error) {
	ctx, cancel := context.WithTimeout(ctx, rc.record.Limits().Listing.Std())
	defer cancel()
	got := listing{covers: rc.inbox.Notified()}
	var err error
	began := time.Now()
	got.Listing, err = conn.List(ctx)
	if err == nil {
		err = rc.checkLoop(got.Catalog)
	}
	if err == nil {
		err = rc.claimRoom(got.Catalog)
	}
	rc.opts.OnListing(ctx, time.Since(began), err)
	got.streaming = conn.Info().Streaming
	return got, err
}

// listStable reads a list that a notification did not overlap, or that came out
// the same twice. Both reads share one deadline.
func listStable(ctx context.Context, limit time.Duration, list func(context.Context) (listing, error), notified func() uint64) (listing, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	first, err := list(ctx)
	if err != nil || notified() == first.covers {
		return first, err
	}
	second, err := list(ctx)
	if err == nil && notified() != second.covers && second.Catalog.Digest() != first.Catalog.Digest() {
		err = errChurning
	}
	return second, err
}

// refresh lists the server again, for a refresh job, a notification or a poll.
func (rc *Reconciler) refresh(ctx context.Context, r *events.Record) error {
	defer rc.inbox.Rechecks.Begin()()
	var explicit asked
	if r.Refresh.Pending() && rc.staged == nil {
		explicit.refresh = r.Refresh.Asked
	}
	got, err := listStable(ctx, rc.record.Limits().Listing.Std(), func(ctx context.Context) (listing, error) {
		return rc.listOnce(ctx, rc.conn)
	}, rc.inbox.Notified)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, errChurning):
		rc.schedule.coolDown(time.Now(), rc.record.Limits())
		if explicit.refresh == 0 {
			return nil
		}
		failure := events.Errorf(events.Busy, "server %q was not refreshed: %v", r.Name, err)
		failure.RetryAfter = rc.record.Limits().Cooldown
		return rc.record.Commit(ctx, func(r *events.Record) { explicit.finish(r, failure) })
	case err != nil:
		rc.schedule.coolDown(time.Now(), rc.record.Limits())
		return rc.evict(ctx, err, explicit)
	case explicit.refresh != 0:
		rc.staged = &stagedRefresh{got.Catalog, explicit, time.Now().Add(rc.record.Limits().RefreshWait.Std())}
		rc.gate.Close()
		rc.listed(r, got, true)
		return nil
	case rc.staged != nil:
		rc.staged.catalog = got.Catalog // what it fetched must not replace something newer
	}
	changed, err := rc.publish(ctx, got.Catalog, nil)
	if err == nil {
		rc.listed(r, got, changed)
	}
	return err
}

// finishRefresh publishes a staged refresh, or fails it if calls are still running.
func (rc *Reconciler) finishRefresh(ctx context.Context) error {
	defer rc.unstage()
	staged := rc.staged
	if !rc.gate.Empty() {
		// The catalog that it fetched is not lost: an ordinary refresh follows.
		rc.inbox.Notify()
		r, _ := rc.record.Current()
		failure := events.Errorf(events.Busy, "server %q was not refreshed: calls through a snapshot were still running after %v",
			r.Name, rc.record.Limits().RefreshWait.Std())
		return rc.record.Commit(ctx, func(r *events.Record) { staged.asked.finish(r, failure) })
	}
	_, err := rc.publish(ctx, staged.catalog, func(r *events.Record) []events.Event {
		staged.asked.finish(r, nil)
		return nil
	})
	return err
}

// unstage drops a staged refresh. If it was not finished it is still asked for.
func (rc *Reconciler) unstage() {
	rc.staged = nil
	rc.gate.Open()
}
