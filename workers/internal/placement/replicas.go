package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

// Ranked returns the workers that may own a record, in the order in which [Members.Choose]
// prefers them.
func (m *Members) Ranked(r *events.Record) []string {
	var ids []string
	scores, key := map[string]uint64{}, r.Key()
	for _, w := range m.Live() {
		if !w.Draining && registry.MayOwn(&w, r) {
			ids, scores[w.ID] = append(ids, w.ID), score(key, w.ID)
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return cmp.Compare(scores[b], scores[a]) })
	return ids
}

// Unheard reports whether a worker has sent no beat that this one knows of, but may yet.
func (m *Members) Unheard(id string) bool { return !m.roster.Beating(id) && !m.roster.Dead(id) }

// Assign gives a replica another owner.
func Assign(r *events.Record, owner string, now time.Time) { assign(r, owner, true, now) }

func hasReplicaOn(r *events.Record, worker string) bool {
	return slices.ContainsFunc(r.Replicas.Others, func(other events.Replica) bool { return other.Owner == worker })
}

// followParentLocked gives the replicas of a server that this worker owns the server's latest record.
func (t *Table[S]) followParentLocked(key events.Key, parent *events.Record) {
	for member := range t.families[key] {
		if e := t.entries[member]; e != nil && e.own != nil && registry.IsReplica(e.stored.Record) {
			e.own.server.State().Follow(parent)
		}
	}
}

// parentLocked returns the record of a replica's server, or nil.
func (t *Table[S]) parentLocked(replica *events.Record) *events.Record {
	if e := t.entries[familyOf(replica)]; e != nil {
		return e.stored.Record
	}
	return nil
}
