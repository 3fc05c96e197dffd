package tasks

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/wake"
)

const (
	// lagLimit is how long a request waits for the mirror to show what the store has.
	lagLimit = 2 * time.Second
	// remakeInterval is the time between tries to make a bucket that is missing.
	remakeInterval = 10 * time.Second
)

// mirror is this worker's copy of every task's record. Those that it hands out must not
// be changed.
type mirror struct {
	records records
	usage   *usage
	synced  chan struct{} // closed once every record has been read
	dirtied wake.Signal
	changed wake.Broadcast

	mu      sync.Mutex
	entries map[string]*entry
	dirty   map[string]bool // changed since the keeper last looked
	seq     uint64          // of the latest entry
	broken  error           // why following last broke off
}

type entry struct {
	record  *record
	changed wake.Broadcast
}

func newMirror(s records, u *usage) *mirror {
	return &mirror{
		records: s, usage: u, synced: make(chan struct{}), dirtied: wake.NewSignal(),
		entries: map[string]*entry{}, dirty: map[string]bool{},
	}
}

// follow keeps the mirror current until ctx ends.
func (m *mirror) follow(ctx context.Context) {
	var noticed time.Time
	synced := sync.OnceFunc(func() { close(m.synced) })
	m.records.Store.Tasks.Follow(ctx, store.TaskPrefix+"*", store.Follower{
		Entry: func(e store.Entry) { m.apply(ctx, e) },
		Synced: func() {
			m.usage.readLimit(ctx, m.records.Store.Tasks)
			synced()
		},
		Broken: func(err error) {
			m.mu.Lock()
			m.broken = err
			m.mu.Unlock()
			if time.Since(noticed) > remakeInterval {
				noticed = time.Now()
				m.records.OnStoreError(err)
			}
		},
	})
}

func (m *mirror) apply(ctx context.Context, update store.Entry) {
	id := strings.TrimPrefix(update.Key, store.TaskPrefix)
	r, _, err := m.records.open(id, update.Value)
	if err != nil {
		m.records.Log.Warn("ignoring a task", "error", err)
	}
	if old, _ := m.watch(id); old != nil && r != nil && r.Version < old.Version {
		m.records.Log.Warn("the store has lost writes to tasks; those that were waiting end as outcome-unknown")
		_ = m.records.Store.Tasks.NoteLoss(ctx) // it fails only when the worker stops
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	e := m.entries[id]
	if e == nil {
		e = new(entry)
		m.entries[id] = e
	}
	m.usage.replace(e.record, r)
	e.record, m.seq, m.dirty[id] = r, update.Seq, true
	if r == nil {
		delete(m.entries, id)
		delete(m.dirty, id)
	}
	e.changed.Send()
	m.changed.Send()
	m.dirtied.Raise()
}

// watch returns a task, or nil, and a channel that closes when that may have changed.
func (m *mirror) watch(id string) (*record, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.entries[id]; e != nil {
		return e.record, e.changed.Next()
	}
	return nil, m.changed.Next()
}

// await returns a task once it is in the mirror and done accepts it, or nil when ctx ends.
func (m *mirror) await(ctx context.Context, id string, done func(*record) bool) *record {
	for {
		r, changed := m.watch(id)
		if r != nil && done(r) {
			return r
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// reach waits a little for the mirror to have a version of a task.
func (m *mirror) reach(ctx context.Context, r *record) {
	ctx, cancel := context.WithTimeout(ctx, lagLimit)
	defer cancel()
	m.await(ctx, r.ID, func(seen *record) bool { return seen.Version >= r.Version })
}

// catchUp waits a little for the mirror to have all that the store has now.
func (m *mirror) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lagLimit)
	defer cancel()
	last, err := m.records.Store.Tasks.LastWritten(ctx)
	for err == nil && ctx.Err() == nil {
		m.mu.Lock()
		// The mirror is not told of the removal of a task that it never had.
		current := m.seq >= last.Seq || last.Value == nil && m.entries[strings.TrimPrefix(last.Key, store.TaskPrefix)] == nil
		changed := m.changed.Next()
		m.mu.Unlock()
		if current {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// ready waits a little for the first read of the bucket, and returns why there was none.
func (m *mirror) ready(ctx context.Context) error {
	if wake.Closed(m.synced) {
		return nil
	}
	select {
	case <-m.synced:
		return nil
	case <-ctx.Done():
	case <-time.After(lagLimit):
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return errNoBucket(m.records.Store.Tasks, m.broken)
}

// all returns every task.
func (m *mirror) all() []*record {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.recordsLocked(slices.Collect(maps.Keys(m.entries)))
}

// takeDirty returns the tasks that have changed since it was last called.
func (m *mirror) takeDirty() []*record {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer clear(m.dirty)
	return m.recordsLocked(slices.Collect(maps.Keys(m.dirty)))
}

func (m *mirror) recordsLocked(ids []string) []*record {
	found := make([]*record, len(ids))
	for i, id := range ids {
		found[i] = m.entries[id].record
	}
	return found
}
