package registry

import (
	"fmt"
	"slices"
	"time"

	"github.com/toolberth/toolberth/events"
)

// SetState moves the record to a state, with the failure that explains it, if any.
func SetState(r *events.Record, state events.State, cause events.Cause, reason string, now time.Time) {
	if r.State != state {
		r.Since = now.UTC()
	}
	r.State, r.Cause, r.Error, r.DiscoverQueued = state, cause, reason, false
	r.Asleep = false
}

// AwaitsDiscovery reports whether a registered server has not been tried yet, and its
// discover job has not arrived. A private record has no such job.
func AwaitsDiscovery(r *events.Record) bool {
	return r.State == events.Pending && r.Runs() && r.Private == nil && !r.DiscoverQueued
}

// MarkStale notes that the catalog may be out of date from now on.
func MarkStale(r *events.Record, now time.Time) {
	if r.Catalog != nil && r.StaleSince.IsZero() {
		r.StaleSince = now.UTC()
	}
}

// Emit completes the events and adds them to the record, in place of the
// earlier ones that are already in the event stream.
func Emit(r *events.Record, now time.Time, happened ...events.Event) {
	var seq uint64
	if n := len(r.Events); n > 0 {
		seq = r.Events[n-1].Seq
	}
	if len(happened) > 0 {
		r.Events = slices.DeleteFunc(r.Events, func(e events.Event) bool { return e.Seq <= r.Sent })
	}
	for _, e := range happened {
		seq++
		e.Format, e.ID, e.Seq, e.Time = eventFormat, fmt.Sprintf("%s-%d", r.UID, seq), seq, now.UTC()
		e.Tenant, e.Server, e.UID, e.Worker = r.Tenant, r.Name, r.UID, r.Owner
		r.Events = append(r.Events, e)
	}
}
