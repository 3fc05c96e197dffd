package reconcile

import (
	"context"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

// A server may list for anyone, and answer 401 to some or all calls. It is then
// needs-auth with no eviction: its catalog stays current, and its connection goes on
// taking the calls that need no login.

// refusesCalls reports whether a record is in that state.
func refusesCalls(r *events.Record) bool { return r.State == events.NeedsAuth && r.Retry == nil }

// refused reports whether it should be. A server with instances takes no calls itself.
func (rc *Reconciler) refused(r *events.Record) bool { return rc.inbox.Refused() && r.Sharing == "" }

// connectedState returns the edit that gives a connected server its state.
func (rc *Reconciler) connectedState(ctx context.Context, r *events.Record) func(*events.Record) {
	if !rc.refused(r) {
		return func(r *events.Record) { registry.SetState(r, events.Ready, "", "", time.Now()) }
	}
	// The server's own words are left out: they may quote the call, which is its caller's.
	reason := "the server lists its tools, but refused a call with HTTP 401" + rc.record.LoginAdvice(ctx)
	return func(r *events.Record) {
		registry.SetState(r, events.NeedsAuth, events.CauseAuth, reason, time.Now())
		r.Retry = nil
	}
}
