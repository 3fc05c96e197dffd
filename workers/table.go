package workers

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/telemetry/logthrottle"
	"github.com/toolberth/toolberth/pool"
)

// table mirrors every record of the fleet, and runs a tenure for each that names
// this worker as its owner.
type table struct {
	w            *Worker
	synced       chan struct{} // closed once every record has been read
	review       signal        // raised when the workers have changed
	claimable    signal
	failedClaims logthrottle.Throttle
	tenures      sync.WaitGroup
	// unsettled is set when a server may have come to belong to another worker.
	unsettled atomic.Bool

	mu       sync.RWMutex // taken before any tenure's
	entries  map[events.Key]*entry
	families map[events.Key]map[events.Key]bool // private records, by family
	orphans  []events.Key                       // to claim
	count    int                                // of entries with a tenure
	resigned bool
}

type entry struct {
	stored   store.Stored
	tenure   *tenure
	previous <-chan struct{} // closed when the last tenure's connection is
	claiming bool
	// exclusiveAfter is when the child of an owner that fell silent must be gone.
	exclusiveAfter time.Time
}

func newTable(w *Worker) *table {
	return &table{
		w: w, synced: make(chan struct{}), review: newSignal(), claimable: newSignal(),
		entries: map[events.Key]*entry{}, families: map[events.Key]map[events.Key]bool{},
	}
}

func (tb *table) follow(ctx context.Context) {
	tb.w.bus.Records.Follow(ctx, ">", store.Follower{
		Entry:  tb.apply,
		Synced: sync.OnceFunc(func() { close(tb.synced) }),
		Broken: tb.w.store.notice,
	})
}

// apply takes one entry of the catalog bucket.
func (tb *table) apply(update store.Entry) {
	r, err := store.DecodeRecord(update.Key, update.Value)
	if err != nil {
		tb.w.log.Warn("ignoring a record", "error", err)
		return
	}
	key := events.Key(update.Key)
	tb.mu.Lock()
	defer tb.mu.Unlock()
	e := tb.entries[key]
	if e == nil {
		e = new(entry)
		tb.entries[key] = e
	}
	old := e.stored.Record
	if e.tenure != nil && update.Seq <= e.stored.Seq {
		// The store has lost writes, so nothing that the tenure remembers holds.
		tb.endTenureLocked(e, errRewound)
	}
	e.stored = store.Stored{Record: r, Seq: update.Seq}
	if old != nil && old.Private != nil {
		tb.leaveFamilyLocked(familyOf(old), key)
	}
	if r == nil {
		delete(tb.entries, key)
	} else if r.Private != nil && !r.Removed {
		tb.joinFamilyLocked(familyOf(r), key)
	}
	tb.reconcileLocked(key, e)

	if old == nil || r == nil || old.UID != r.UID || old.SpecSum != r.SpecSum ||
		!maps.Equal(old.Approved, r.Approved) || !maps.Equal(old.Callers, r.Callers) {
		tb.amendLocked(key)
		for instance := range tb.families[key] {
			tb.amendLocked(instance)
		}
	}
}

// amendLocked tells a tenure that the terms it publishes under may have changed.
func (tb *table) amendLocked(key events.Key) {
	if e := tb.entries[key]; e != nil && e.tenure != nil {
		tb.unsettled.Store(true)
		e.tenure.amended.Store(true)
		e.tenure.wake.raise()
	}
}

// reconcileLocked starts, feeds or ends the entry's tenure, or has the record
// claimed, as the record and the live workers require.
func (tb *table) reconcileLocked(key events.Key, e *entry) {
	r, members := e.stored.Record, tb.w.members
	mine := r != nil && r.Owner == tb.w.opts.ID
	if t := e.tenure; t != nil && (!mine || t.uid != r.UID || t.epoch != r.Epoch || closed(t.done)) {
		if r == nil || r.Removed || r.UID != t.uid {
			tb.endTenureLocked(e, errRemoved)
		} else {
			tb.endTenureLocked(e, errFenced)
		}
	}
	switch {
	case mine && e.tenure != nil:
		e.tenure.observe(e.stored)
	case mine && !tb.resigned:
		t := newTenure(tb.w, e.stored)
		previous, exclusiveAfter := e.previous, e.exclusiveAfter
		e.tenure = t
		tb.count++
		if members.choose(r) != tb.w.opts.ID {
			tb.unsettled.Store(true)
		}
		tb.tenures.Go(func() { t.run(previous, exclusiveAfter) })
	case r != nil && !mine && !e.claiming && members.orphaned(r) && members.choose(r) == tb.w.opts.ID:
		e.claiming = true
		tb.orphans = append(tb.orphans, key)
		tb.claimable.raise()
	}
}

func (tb *table) endTenureLocked(e *entry, cause error) {
	e.tenure.end(cause)
	e.tenure, e.previous = nil, e.tenure.done
	tb.count--
}

// lookup returns a key's record as the mirror has it, and its tenure here, if any.
func (tb *table) lookup(key events.Key) (store.Stored, *tenure) {
	tb.mu.RLock()
	defer tb.mu.RUnlock()
	if e := tb.entries[key]; e != nil {
		return e.stored, e.tenure
	}
	return store.Stored{}, nil
}

func (tb *table) owned() int {
	tb.mu.RLock()
	defer tb.mu.RUnlock()
	return tb.count
}

func (tb *table) allTenures() []*tenure {
	tb.mu.RLock()
	defer tb.mu.RUnlock()
	all := make([]*tenure, 0, tb.count)
	for _, e := range tb.entries {
		if e.tenure != nil {
			all = append(all, e.tenure)
		}
	}
	return all
}

// stopExclusive ends the tenures that must not run without proof of ownership.
// They start again when the table is next reviewed.
func (tb *table) stopExclusive() {
	for _, t := range tb.allTenures() {
		if t.exclusive() {
			t.end(errUnproven)
		}
	}
}

// resign hands every server over, and waits until their connections are closed.
func (tb *table) resign() {
	tb.mu.Lock()
	tb.resigned = true
	tb.mu.Unlock()
	for _, t := range tb.allTenures() {
		t.end(errHandOver)
	}
	tb.tenures.Wait()
}

// leftPool removes an on-demand server whose connection the pool has let go.
func (tb *table) leftPool(key pool.Key, reason pool.Reason) {
	if reason != pool.Idle && reason != pool.LRU {
		return
	}
	if _, t := tb.lookup(events.PrivateKey(key.Instance)); t != nil && t.poolKey == key {
		t.expired.Store(true)
		t.wake.raise()
	}
}

// familyOf returns what a private record counts against: an instance against its
// server, and an on-demand server against its tenant.
func familyOf(r *events.Record) events.Key {
	if r.Private.Caller == "" {
		return events.KeyOf(r.Tenant, "")
	}
	return events.KeyOf(r.Tenant, r.Name)
}

func (tb *table) joinFamilyLocked(family, key events.Key) {
	if tb.families[family] == nil {
		tb.families[family] = map[events.Key]bool{}
	}
	tb.families[family][key] = true
}

func (tb *table) leaveFamilyLocked(family, key events.Key) {
	if delete(tb.families[family], key); len(tb.families[family]) == 0 {
		delete(tb.families, family)
	}
}

// reserve counts a private record that is about to be made, unless its family is
// full. Until the mirror has the record, only this worker knows of it.
func (tb *table) reserve(family, key events.Key, limit int) bool {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if members := tb.families[family]; !members[key] && len(members) >= limit {
		return false
	}
	tb.joinFamilyLocked(family, key)
	return true
}

// unreserve undoes reserve for a record that was not made.
func (tb *table) unreserve(family, key events.Key) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if e := tb.entries[key]; e == nil || e.stored.Record.Removed {
		tb.leaveFamilyLocked(family, key)
	}
}
