package workers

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
		if r.Refresh.Done, r.Refresh.Error = a.refresh, failure; failure == nil {
			r.Refreshed++
		}
	}
	if a.reconnect > r.Reconnect.Done {
		r.Reconnect.Done, r.Reconnect.Error = a.reconnect, failure
	}
}

// staged is an explicit refresh that has fetched, and waits for the snapshot calls
// already admitted. The loop goes on meanwhile, so that recovery and
// notifications wait for no call.
type staged struct {
	catalog  *events.Catalog
	asked    asked
	deadline time.Time
}

func (t *tenure) listOnce(ctx context.Context, conn *connection) (listing, error) {
	ctx, cancel := context.WithTimeout(ctx, t.limits().Listing.Std())
	defer cancel()
	got := listing{covers: t.notified.Load()}
	var err error
	began := time.Now()
	got.Listing, err = conn.List(ctx)
	t.w.meters.listings.Of(resultOf(ctx, err)).Observe(time.Since(began))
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

// refresh is the refresh job, whether it was asked for, notified or is a poll.
func (t *tenure) refresh(ctx context.Context, r *events.Record) error {
	var explicit asked
	if r.Refresh.Pending() && t.staged == nil {
		explicit.refresh = r.Refresh.Asked
	}
	got, err := listStable(ctx, t.limits().Listing.Std(), func(ctx context.Context) (listing, error) {
		return t.listOnce(ctx, t.conn)
	}, t.notified.Load)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, errChurning):
		if t.plan.coolDown(time.Now(), t.limits()); explicit.refresh == 0 {
			return nil
		}
		failure := events.Errorf(events.Busy, "server %q was not refreshed: %v", r.Name, err)
		failure.RetryAfter = t.limits().Cooldown
		return t.commit(ctx, func(r *events.Record) { explicit.finish(r, failure) })
	case err != nil:
		t.plan.coolDown(time.Now(), t.limits())
		return t.evict(ctx, err, explicit)
	case explicit.refresh != 0:
		t.staged = &staged{got.Catalog, explicit, time.Now().Add(t.limits().RefreshWait.Std())}
		t.gate.close()
		t.listed(got, true)
		return nil
	case t.staged != nil:
		t.staged.catalog = got.Catalog // what it fetched must not replace something newer
	}
	changed, err := t.publish(ctx, got.Catalog, t.conn, nil)
	if err == nil {
		t.listed(got, changed)
	}
	return err
}

// finishRefresh publishes a staged refresh, or fails it if calls are still running.
func (t *tenure) finishRefresh(ctx context.Context) error {
	defer t.unstage()
	staged := t.staged
	if !t.gate.drained() {
		// The catalog that it fetched is not lost: an ordinary refresh follows.
		t.notified.Add(1)
		failure := events.Errorf(events.Busy, "server %q was not refreshed: calls through a snapshot were still running after %v",
			t.poolKey.Server, t.limits().RefreshWait.Std())
		return t.commit(ctx, func(r *events.Record) { staged.asked.finish(r, failure) })
	}
	_, err := t.publish(ctx, staged.catalog, t.conn, func(r *events.Record) []events.Event {
		staged.asked.finish(r, nil)
		return nil
	})
	return err
}

// unstage drops a staged refresh. If it was not finished it is still asked for.
func (t *tenure) unstage() {
	t.staged = nil
	t.gate.open()
}
