package placement

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

// choose picks a record's owner by rendezvous hashing: every worker that sees the
// same members picks the same one, and a member that joins or leaves changes the
// pick for its own share only. The hash is part of the protocol between workers.
func choose(r *events.Record, live []events.Worker, skip func(id string) bool) string {
	switch {
	case registry.IsReplica(r) && r.Runs():
		return "" // it goes where its parent's owner puts it
	case r.Replicas != nil:
		// A server's own record goes to a worker that has a replica only if there is no other.
		if free := bestOf(r, live, func(id string) bool { return skip(id) || id != r.Owner && hasReplicaOn(r, id) }); free != "" {
			return free
		}
	}
	return bestOf(r, live, skip)
}

func bestOf(r *events.Record, live []events.Worker, skip func(id string) bool) string {
	var best string
	var highest uint64
	key := r.Key()
	for i := range live {
		w := &live[i]
		if w.Draining || !registry.MayOwn(w, r) || skip(w.ID) {
			continue
		}
		if score := score(key, w.ID); best == "" || score > highest {
			best, highest = w.ID, score
		}
	}
	return best
}

func score(key events.Key, worker string) uint64 {
	sum := sha256.Sum256([]byte(string(key) + " " + worker))
	return binary.BigEndian.Uint64(sum[:])
}

// movable reports whether a server may change owner just to even the load. Those
// with state of their own, or a short life, move only when they must.
func movable(r *events.Record, spec *events.Spec) bool {
	return spec != nil && r.Transport != events.Stdio && r.Private == nil && !spec.Exclusive
}

// move is [assign], with an event of that type if a registered server that runs passes from one worker to another.
func move(r *events.Record, owner string, how events.Type, now time.Time) {
	from := r.Owner
	assign(r, owner, how == events.Moved && owner != "", now)
	if from != "" && owner != "" && from != owner && r.Private == nil && r.Runs() {
		registry.Emit(r, now, events.Event{Type: how, From: from})
	}
}

// assign gives a record a new owner, or with "" none. The catalog is stale unless
// the old owner kept it current up to now, or the server may sleep.
func assign(r *events.Record, owner string, current bool, now time.Time) {
	r.Owner = owner
	r.Epoch++
	if registry.MaySleep(r) {
		return
	}
	if r.State == events.Ready {
		registry.SetState(r, events.Reconnecting, "", "", now)
	}
	if !current {
		registry.MarkStale(r, now)
	}
}
