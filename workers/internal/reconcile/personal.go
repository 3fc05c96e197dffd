package reconcile

import (
	"context"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

// A server with personal credentials may refuse to list for its own record, which has none
// or only the entry's. Nothing is wrong with it then: it is ready with an empty catalog
// and no connection, and each caller's instance lists for that caller.

// listsOnlyForCallers reports whether a failure is such a refusal. A child that wants a key
// usually exits.
func listsOnlyForCallers(r *events.Record, cause events.Cause, wasListing bool) bool {
	return r.Private == nil && registry.IsPersonal(r) &&
		(cause == events.CauseAuth || !wasListing && (cause == events.CauseListing || cause == events.CauseExited))
}

// leaveToCallers records that, and has the server tried again at its slowest poll.
func (rc *Reconciler) leaveToCallers(ctx context.Context, cause error, asked asked) error {
	if rc.conn != nil {
		rc.dropConn()
	}
	if rc.schedule.unlistedUntil.IsZero() {
		rc.record.Log().Info("the server is taken to list only for callers who have connected an account", "reason", cause)
	}
	var reason string
	if failure := failureOf(cause); failure.Cause != events.CauseAuth { // which cannot be told from a fault
		reason = "it wants an account to list, or is broken: " + failure.Message
	}
	empty := &events.Catalog{}
	_, err := rc.catalogs.publish(ctx, offered{catalog: empty, digest: empty.Digest()}, func(r *events.Record) []events.Event {
		registry.SetState(r, events.Ready, "", reason, time.Now())
		r.Retry, r.StaleSince = nil, time.Time{}
		asked.finish(r, nil)
		return nil
	})
	if err == nil {
		rc.schedule.ready, rc.schedule.unlistedUntil = false, time.Now().Add(rc.record.Limits().PollStreaming.Std())
	}
	return err
}
