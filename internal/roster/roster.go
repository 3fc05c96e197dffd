// Package roster judges from their heartbeats which workers live. It does no I/O.
package roster

import (
	"slices"
	"strings"
	"sync"

	"github.com/toolberth/toolberth/events"
)

const (
	// MissedBeats is how many ticks without a beat make a worker dead.
	MissedBeats = 6
	// forgetTicks is when a dead worker is dropped from memory: an hour.
	forgetTicks = 7200
)

// Roster knows which workers live. It counts ticks and compares no clocks: a
// worker ticks when its own beat comes back, so an outage of NATS or a pause of
// its own process makes nobody else look dead. It is safe for concurrent use.
type Roster struct {
	mu    sync.Mutex
	store string // the ID of ours, if it is known
	ticks uint64
	peers map[string]*peer
	live  []events.Worker // sorted by ID, and replaced, never changed
}

type peer struct {
	beat  *events.Worker // nil while it is only presumed to live
	heard uint64
	dead  bool
	// strange counts the latest beats in a row that named another store.
	strange int
}

func (r *Roster) peerLocked(id string) *peer {
	if r.peers == nil {
		r.peers = map[string]*peer{}
	}
	if r.peers[id] == nil {
		r.peers[id] = &peer{heard: r.ticks}
	}
	return r.peers[id]
}

// Hear takes a beat, and reports whether that changes who may own servers.
func (r *Roster) Hear(w events.Worker) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.peerLocked(w.ID)
	if p.beat != nil && p.beat.Gone {
		return false
	}
	changed := p.beat == nil || p.beat.Draining != w.Draining || p.beat.Store != w.Store
	p.beat = &w
	p.strange++
	if w.Gone || r.oursLocked(&w) {
		p.strange = 0
		changed = changed || p.dead != w.Gone
		p.heard, p.dead = r.ticks, w.Gone
	}
	r.listLocked()
	return changed
}

// Estranged reports whether the worker's last beat showed that it stays with another store:
// it has named one for longer than it takes to notice a wipe. It is true for that one beat.
func (r *Roster) Estranged(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.peers[id]
	return p != nil && p.strange == 2*MissedBeats
}

// SetStore names our store. A worker that names another is left out of Live, and
// its beats count as silence: after a wipe it has time to notice before it is dead.
func (r *Roster) SetStore(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.store = id
	r.listLocked()
}

func (r *Roster) oursLocked(w *events.Worker) bool {
	return r.store == "" || w.Store == "" || w.Store == r.store
}

// Tick counts one beat interval, and reports whether a worker died. While
// frozen, none does.
func (r *Roster) Tick(frozen bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ticks++
	changed := false
	for id, p := range r.peers {
		switch silence := r.ticks - p.heard; {
		case silence > forgetTicks:
			delete(r.peers, id)
		case silence >= MissedBeats && !p.dead && !frozen:
			p.dead, changed = true, true
		}
	}
	if changed {
		r.listLocked()
	}
	return changed
}

func (r *Roster) listLocked() {
	live := make([]events.Worker, 0, len(r.live)+1)
	for _, p := range r.peers {
		if p.beat != nil && !p.dead && r.oursLocked(p.beat) {
			live = append(live, *p.beat)
		}
	}
	slices.SortFunc(live, func(a, b events.Worker) int { return strings.Compare(a.ID, b.ID) })
	r.live = live
}

// Live returns the live workers by ID. The caller must not change them.
func (r *Roster) Live() []events.Worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.live
}

// HeardOf reports whether any beat of the worker is remembered.
func (r *Roster) HeardOf(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.peers[id]
	return p != nil && p.beat != nil
}

// Beating reports whether the worker's beats are arriving.
func (r *Roster) Beating(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.peers[id]
	return p != nil && p.beat != nil && !p.dead
}

// Left reports whether the worker is known to have stopped, and not just silent.
func (r *Roster) Left(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.peers[id]
	return p != nil && p.beat != nil && p.beat.Gone
}

// Dead reports whether the worker's servers may be taken. One never heard of
// gets the full count of ticks from now, since it may be just reconnecting.
func (r *Roster) Dead(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.peerLocked(id).dead
}
