package workers

import (
	"context"
	"errors"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
)

// troublePause is how long a loop waits after a failure that it has no answer to.
const troublePause = 5 * time.Second

// loop does what is due until the tenure ends, and returns why it did.
func (t *tenure) loop(ctx context.Context) error {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for begun, troubled, malformed := false, false, false; ctx.Err() == nil; {
		var due time.Time
		var err error
		switch {
		case malformed: // no dial or listing could be recorded, so none is made
			due, err = atOnce, t.reread(ctx)
		case begun:
			due, err = t.step(ctx)
		default:
			err = t.begin(ctx)
			begun, due = err == nil, atOnce
		}
		malformed = errors.Is(err, store.ErrMalformed)
		switch {
		case errors.Is(err, errFenced), errors.Is(err, errRemoved), errors.Is(err, errHandOver):
			return err
		case err != nil && ctx.Err() == nil:
			// A missing store fails every server, and its keeper tells of it once.
			if t.w.store.notice(err); !troubled && !errors.Is(err, store.ErrNoStore) {
				t.log().Error("cannot look after the server", "error", err)
			}
			timer.Reset(troublePause)
			select {
			case <-timer.C:
			case <-ctx.Done():
			}
		case !due.Equal(atOnce):
			t.sleep(ctx, timer, due)
		}
		troubled = err != nil
	}
	return context.Cause(ctx)
}

// atOnce is the due time of a step that should follow without a wait.
var atOnce = time.Unix(1, 0)

// sleep waits for anything that may make work due. A zero due time is never.
func (t *tenure) sleep(ctx context.Context, timer *time.Timer, due time.Time) {
	if timer.Stop(); !due.IsZero() {
		timer.Reset(time.Until(due))
	}
	var died <-chan struct{}
	if t.conn != nil {
		died = t.conn.Done()
	}
	select {
	case <-ctx.Done():
	case <-t.wake:
	case <-died:
	case <-timer.C:
	}
}

// begin checks with the stream's leader that the record is this tenure's, since
// the mirror may be behind, and picks up where the last owner left off.
func (t *tenure) begin(ctx context.Context) error {
	if err := t.reread(ctx); err != nil {
		return err
	}
	r, _ := t.current()
	if r.Retry != nil {
		t.plan.attempt = r.Retry.Attempt
	}
	if err := t.findSent(ctx, r); err != nil || r.State != events.Ready {
		return err
	}
	return t.commit(ctx, func(r *events.Record) {
		registry.SetState(r, events.Reconnecting, "", "", time.Now())
		registry.MarkStale(r, time.Now())
	})
}

// step does the most urgent thing that is due, and returns when to look again.
func (t *tenure) step(ctx context.Context) (time.Time, error) {
	if err := t.sendEvents(ctx); err != nil {
		return atOnce, err
	}
	r, terms := t.current()
	switch {
	case r.Removed:
		return atOnce, t.purge(ctx, r)
	case terms.spec == nil:
		return time.Time{}, t.decline(ctx, r, terms)
	case !t.w.mayRun(r, terms.spec):
		return atOnce, errHandOver
	case r.Private != nil && (t.expired.Load() || !time.Now().Before(t.usage.idleAt(terms.limits))):
		return atOnce, t.expire(ctx)
	case t.amended.Swap(false):
		return atOnce, t.amend(ctx, r)
	case t.conn != nil && closed(t.conn.Done()):
		return atOnce, t.connectionDied(ctx)
	case t.staged != nil && (t.gate.drained() || !time.Now().Before(t.staged.deadline)):
		return atOnce, t.finishRefresh(ctx)
	}

	act, due := t.plan.next(facts{
		now: time.Now(), record: r, notified: t.notified.Load(),
		wanted: t.wanted.Load(), staged: t.staged != nil,
	})
	switch act {
	case connect:
		return atOnce, t.connect(ctx, r, terms)
	case refresh:
		return atOnce, t.refresh(ctx, r)
	}
	if t.staged != nil {
		due = earlier(due, t.staged.deadline)
	}
	if r.Private != nil {
		due = earlier(due, t.usage.idleAt(terms.limits))
	}
	return t.outage.settle(t.log, time.Now(), due), nil
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// mayRun reports whether this worker may connect to the server.
func (w *Worker) mayRun(r *events.Record, spec *events.Spec) bool {
	return registry.MayOwn(&w.members.self, r) && (w.opts.AllowStdio || spec.Endpoint.Command == "")
}

// decline answers the jobs of a server that cannot run. One whose spec does not
// open becomes invalid, and is replaced by the next registration.
func (t *tenure) decline(ctx context.Context, r *events.Record, terms *terms) error {
	if terms.err == nil && !r.Refresh.Pending() && !r.Reconnect.Pending() {
		return nil
	}
	return t.commit(ctx, func(r *events.Record) {
		if terms.err != nil && r.SpecSum == terms.sum {
			r.Identity, r.SpecSum, r.Catalog, r.Retry = "", "", nil, nil
			r.Epoch++
			registry.SetState(r, events.Invalid, events.CauseStore, terms.err.Error(), time.Now())
		}
		asked := askedOf(r)
		asked.finish(r, events.Errorf(events.Unavailable, "server %q is %s", r.Name, r.State))
	})
}
