//go:build chaos && unix

package chaos_test

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
)

const replicasWrong rule = "a server has not its replicas"

// replicaCounts has the servers with replicas: some of every sort but the exclusive one, and two
// of those that come and go. One wants more than there are workers.
var replicaCounts = map[string]events.ReplicaCount{
	"s06": 2, "s07": 3, "s08": events.AllWorkers, "s09": 2, "s10": 2, "s16": 3, "s18": workerCount + 2, "p0": 2, "p1": 3,
}

// connections returns how many the server should have.
func (f *fleet) connections(u *upstream) int {
	return min(int(max(u.spec.Replicas, 1)), len(f.workers))
}

// ofReplica reports whether a subject of a record or an event is a replica's. No watcher sees
// its events, and those that it has not sent go with it.
func ofReplica(subject string) bool {
	return strings.Contains(subject, string(events.PrivateKey("replica-")))
}

// checkReplicas checks that a server's connections are ready, each on a live worker of its own,
// by the replicas' own records, and that the server's record and every watcher say the same.
func (f *fleet) checkReplicas(found *violations, u *upstream, r *events.Record) {
	var listed []events.Replica
	if r.Replicas != nil {
		listed = r.Replicas.Others
	}
	on := []string{r.Owner}
	for _, other := range listed {
		replica, err := f.readKey(other.Key)
		if err != nil || replica == nil || replica.State != events.Ready || replica.Owner != other.Owner || !other.Serving ||
			slices.Contains(on, other.Owner) || !slices.ContainsFunc(f.workers, func(w *worker) bool { return w.id() == other.Owner }) {
			found.add(replicasWrong, "%s, on %v, names %+v, whose record is %s (%v)", r.Name, on, other, brief(replica), err)
		}
		on = append(on, other.Owner)
	}
	if len(on) != f.connections(u) {
		found.add(replicasWrong, "%s is on %v, and should be on %d workers", r.Name, on, f.connections(u))
	}
	if u.spec.Replicas == 0 {
		return
	}
	for i, w := range f.watchers {
		if seen := w.servers()[r.Name]; seen != nil && (seen.Replicas() == nil || seen.Replicas().Ready != len(on)) {
			found.add(watcherWrong, "watcher %d has %+v for %s, which is on %v", i, seen.Replicas(), r.Name, on)
		}
	}
}

// checkNoStrays checks that the store has no replica's record beyond those that are wanted.
func (f *fleet) checkNoStrays(found *violations) {
	want := 0
	for _, u := range slices.Concat(f.passing[:], f.standing) {
		if u != nil {
			want += f.connections(u) - 1
		}
	}
	seen := map[events.Key]string{}
	f.history.update(func(h *history) {
		for _, s := range h.stored {
			if s.record != nil && ofReplica(string(s.record.Key())) {
				seen[s.record.Key()] = s.record.Name
			}
		}
	})
	var stored []string
	for key, name := range seen {
		if r, err := f.readKey(key); err != nil || r != nil {
			stored = append(stored, name+" "+brief(r))
		}
	}
	if len(stored) != want {
		found.add(replicasWrong, "the store has %d replicas, want %d: %v", len(stored), want, stored)
	}
}
