package registry

import (
	"cmp"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
)

// TombstoneKeeping is [Tombstone] for a server that may return until a given time, as
// one does that left a file which was only half saved.
func TombstoneKeeping(r *events.Record, now, until time.Time) {
	kept := &events.Kept{Until: until.UTC(), Identity: cmp.Or(r.Identity, r.SpecSum), Catalog: r.Catalog}
	approved, callers := r.Approved, r.Callers
	Tombstone(r, now)
	r.Kept, r.Approved, r.Callers = kept, approved, callers
}

// Return registers spec over a tombstone that was kept for its identity, or returns nil.
// The record keeps its UID, and so its secrets and its history. Its catalog is stale
// until it has listed, which also finds again whatever was held.
func Return(key *seal.Key, old *events.Record, spec events.Spec, source string, now time.Time) *events.Record {
	if old == nil || old.Kept == nil || !now.Before(old.Kept.Until) {
		return nil
	}
	r := old.Clone()
	r.Removed, r.Kept, r.State = false, nil, ""
	Register(key, r, spec, source, now)
	if cmp.Or(r.Identity, r.SpecSum) != old.Kept.Identity {
		return nil
	}
	r.Catalog, r.Connections = old.Kept.Catalog, old.Connections
	MarkStale(r, now)
	return r
}
