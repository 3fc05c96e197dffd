// Package placement decides which worker owns which server. [Members] knows who is
// alive, choose.go picks an owner among them, and the [Table] follows the records: it
// claims those with no owner, runs those that are this worker's, and hands them over.
package placement

import (
	"context"
	"iter"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/wake"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// TableOptions configure a [Table].
type TableOptions[S Server] struct {
	*owned.Env
	Members *Members
	// New makes what runs for a record that this worker has come to own.
	New func(*owned.Server) S
	// OnRecord is told of each record of the fleet, and with nil of its end.
	OnRecord func(events.Key, *events.Record)
	// Busy reports whether a server has work under way that a move would cut off.
	Busy func(events.Key) bool
	// Drained ends when a worker that is stopping may wait no longer.
	Drained context.Context
}

// Table mirrors every record of the fleet, and runs a [Server] for each that names
// this worker as its owner.
type Table[S Server] struct {
	opts      TableOptions[S]
	synced    chan struct{} // closed once every record has been read
	review    wake.Signal   // raised when the workers have changed
	claimable wake.Signal
	running   sync.WaitGroup
	// unsettled is set when a server may have come to belong to another worker.
	unsettled atomic.Bool

	mu       sync.RWMutex // taken before any owned record's
	entries  map[events.Key]*entry[S]
	families families
	orphans  []events.Key // to claim
	count    int          // of entries that are owned here
	resigned bool
}

type entry[S Server] struct {
	stored   store.Stored
	own      *ownership[S]   // nil unless this worker owns it
	previous <-chan struct{} // closed when the last ownership's connection is
	claiming bool
	// exclusiveAfter is when the child of an owner that fell silent must be gone.
	exclusiveAfter time.Time
}

// NewTable returns an empty table, which Follow fills.
func NewTable[S Server](o TableOptions[S]) *Table[S] {
	return &Table[S]{
		opts: o, synced: make(chan struct{}), review: wake.NewSignal(), claimable: wake.NewSignal(),
		entries: map[events.Key]*entry[S]{}, families: families{},
	}
}

// Follow keeps the table current until ctx ends.
func (t *Table[S]) Follow(ctx context.Context) {
	t.opts.Store.Records.Follow(ctx, ">", store.Follower{
		Entry:  t.apply,
		Synced: sync.OnceFunc(func() { close(t.synced) }),
		Broken: t.opts.OnStoreError,
	})
}

// Synced is closed once every record has been read.
func (t *Table[S]) Synced() <-chan struct{} { return t.synced }

// apply takes one entry of the catalog bucket.
func (t *Table[S]) apply(update store.Entry) {
	stored, err := store.DecodeStored(update)
	if err != nil {
		t.opts.Log.Warn("ignoring a record", "error", err)
		return
	}
	key := events.Key(update.Key)
	t.opts.OnRecord(key, stored.Record)
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entries[key]
	if e == nil {
		e = new(entry[S])
		t.entries[key] = e
	}
	if e.own != nil && stored.Seq <= e.stored.Seq {
		// The store has lost writes, so nothing that the owner remembers holds.
		t.endLocked(e, errRewound)
	}
	old, r := e.stored.Record, stored.Record
	e.stored = stored
	t.families.update(key, old, r)
	if r == nil {
		delete(t.entries, key)
	}
	t.placeLocked(key, e)
	if registry.HasReplicas(old) || registry.HasReplicas(r) {
		t.followParentLocked(key, r)
	}

	if old == nil || r == nil || old.UID != r.UID || old.SpecSum != r.SpecSum ||
		!maps.Equal(old.Approved, r.Approved) || !maps.Equal(old.Callers, r.Callers) {
		t.amendLocked(key)
		for instance := range t.families[key] {
			t.amendLocked(instance)
		}
	}
}

// amendLocked tells a server that the settings it publishes under may have changed.
func (t *Table[S]) amendLocked(key events.Key) {
	if e := t.entries[key]; e != nil && e.own != nil {
		t.unsettled.Store(true)
		e.own.server.State().Inbox.Amend()
	}
}

// placeLocked starts, feeds or ends the entry's ownership, or has the record claimed,
// as the record and the live workers require.
func (t *Table[S]) placeLocked(key events.Key, e *entry[S]) {
	r, members := e.stored.Record, t.opts.Members
	if e.own != nil {
		if err := e.own.record.Fence(r); err != nil || wake.Closed(e.own.done) {
			t.endLocked(e, err)
		}
	}
	mine := r != nil && r.Owner == members.id()
	switch {
	case mine && e.own != nil:
		e.own.record.Observe(e.stored)
	case mine && !t.resigned:
		state := owned.New(t.opts.Env, e.stored)
		if registry.IsReplica(r) {
			state.Follow(t.parentLocked(r))
		}
		o := newOwnership(t.opts.New(state), members)
		previous, exclusiveAfter := e.previous, e.exclusiveAfter
		e.own = o
		t.count++
		if members.Choose(r) != members.id() {
			t.unsettled.Store(true)
		}
		t.running.Go(func() { o.run(t.opts.Drained, previous, exclusiveAfter) })
	case r != nil && !mine && !e.claiming && members.orphaned(r) && members.Choose(r) == members.id():
		e.claiming = true
		t.orphans = append(t.orphans, key)
		t.claimable.Raise()
	}
}

func (t *Table[S]) endLocked(e *entry[S], cause error) {
	e.own.end(cause)
	e.own, e.previous = nil, e.own.done
	t.count--
}

// Record returns a key's record as the mirror has it.
func (t *Table[S]) Record(key events.Key) store.Stored {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if e := t.entries[key]; e != nil {
		return e.stored
	}
	return store.Stored{}
}

// Server returns a key's server, if this worker owns it.
func (t *Table[S]) Server(key events.Key) (server S, ok bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if e := t.entries[key]; e != nil && e.own != nil {
		return e.own.server, true
	}
	return server, false
}

// Servers yields the servers that this worker owns.
func (t *Table[S]) Servers() iter.Seq[S] {
	return func(yield func(S) bool) {
		for _, o := range t.ownerships() {
			if !yield(o.server) {
				return
			}
		}
	}
}

// Owned counts them.
func (t *Table[S]) Owned() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.count
}

// Unowned counts the fleet's registered servers that lack an owner, as one does
// whose placement no worker matches.
func (t *Table[S]) Unowned() (n int) {
	live := map[string]bool{}
	for _, worker := range t.opts.Members.Live() {
		live[worker.ID] = true
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, e := range t.entries {
		if r := e.stored.Record; r.Runs() && r.Private == nil && !live[r.Owner] {
			n++
		}
	}
	return n
}

func (t *Table[S]) ownerships() []*ownership[S] {
	t.mu.RLock()
	defer t.mu.RUnlock()
	all := make([]*ownership[S], 0, t.count)
	for _, e := range t.entries {
		if e.own != nil {
			all = append(all, e.own)
		}
	}
	return all
}
