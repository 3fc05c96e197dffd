package client

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/roster"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/wake"
)

// mirror keeps a tenant's records and catalogs, and turns them into snapshots.
type mirror struct {
	store  *store.Store
	tenant string
	// newServer makes what a snapshot holds, and closed ends every wait.
	newServer func(*events.Record, Status, *contents) *Server
	closed    <-chan struct{}

	wanted func(server string) bool
	log    *slog.Logger
	roster *roster.Roster // set before the first record arrives
	root   atomic.Pointer[node]

	synced   chan struct{} // closed once the first read, catalogs included, is done
	failed   chan error    // the latest reason why it is not
	loadable wake.Signal   // has a value while toLoad may have entries

	mu       sync.RWMutex
	slots    map[string]*slot
	stale    map[string]*slot // those that will expire, or whose catalog could not be read
	toLoad   []*slot
	awaited  int // slots whose catalogs the first read waits for
	caughtUp bool
	waiters  map[string]chan struct{} // closed when that server changes
	watchers map[*watcher]struct{}
	removed  map[string]time.Time // by UID, while their events may be on the way
}

// slot is one server. A snapshot gets a record only together with its catalog,
// so shown lags latest while that is being read.
type slot struct {
	latest      store.Stored
	shown       store.Stored
	contents    *contents
	loading     bool // queued or being read
	awaited     bool
	unreadable  error
	orphanSince time.Time
	expires     time.Time // when a stale catalog stops being offered
}

func newMirror(b *store.Store, tenant string, newServer func(*events.Record, Status, *contents) *Server, closed <-chan struct{}, o Options) *mirror {
	return &mirror{
		store: b, tenant: tenant, newServer: newServer, closed: closed,
		wanted: o.Catalogs, log: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		synced: make(chan struct{}), failed: make(chan error, 1), loadable: wake.NewSignal(),
		slots: map[string]*slot{}, stale: map[string]*slot{},
		waiters: map[string]chan struct{}{}, watchers: map[*watcher]struct{}{}, removed: map[string]time.Time{},
	}
}

func (m *mirror) run(ctx context.Context) {
	roster, leave, err := m.store.Beats.Share(ctx, m.updateStatuses)
	if err != nil {
		m.fail(err)
		return
	}
	defer leave()
	m.mu.Lock()
	m.roster = roster
	m.mu.Unlock()

	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { m.loadCatalogs(ctx) })
	m.store.Records.FollowTenant(ctx, m.tenant, store.Follower{Entry: m.apply, Broken: m.fail, Synced: func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.caughtUp = true
		m.checkSyncedLocked()
	}})
}

func (m *mirror) fail(err error) {
	select {
	case m.failed <- err:
	default:
	}
}

func (m *mirror) awaitSynced(ctx context.Context) error {
	var last error
	for {
		select {
		case <-m.synced:
			return nil
		case last = <-m.failed:
			if errors.Is(last, store.ErrNoStore) {
				return last
			}
		case <-ctx.Done():
			return errors.Join(ctx.Err(), last)
		}
	}
}

func (m *mirror) checkSyncedLocked() {
	select {
	case <-m.synced:
	default:
		if m.caughtUp && m.awaited == 0 {
			close(m.synced)
		}
	}
}

// apply takes one entry of the catalog bucket.
func (m *mirror) apply(e store.Entry) {
	r, err := store.DecodeRecord(e.Key, e.Value)
	if err != nil {
		m.log.Warn("ignoring a record", "error", err)
		return
	}
	name, err := events.ParseToken(e.Key[len(events.Token(m.tenant))+1:])
	if err != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.wakeLocked(name)
	s := m.slots[name]
	if r == nil || r.Removed {
		if r != nil {
			m.removed[r.UID] = time.Now()
		}
		if s != nil {
			m.removed[s.latest.Record.UID] = time.Now()
			delete(m.slots, name)
			delete(m.stale, name)
			m.setLocked(name, nil)
		}
		return
	}
	if s == nil {
		s = &slot{contents: noContents}
		m.slots[name] = s
	}
	s.latest = store.Stored{Record: r, Seq: e.Seq}
	m.advanceLocked(s)
}

// advanceLocked shows the slot's latest record, or first has its catalog read.
func (m *mirror) advanceLocked(s *slot) {
	r := s.latest.Record
	switch old := s.shown.Record; {
	case r.Catalog == nil && old != nil && old.Catalog != nil && old.Identity == r.Identity && old.Revision > r.Revision:
		// Only a wiped store takes a revision back. The server has been registered
		// again, and its last catalog serves until it has listed.
		kept := r.Clone()
		kept.Catalog, kept.Revision, kept.StaleSince = old.Catalog, old.Revision, old.StaleSince
		registry.MarkStale(kept, time.Now())
		s.shown, s.unreadable = store.Stored{Record: kept, Seq: s.latest.Seq}, nil
		m.showLocked(s)
		return
	case r.Catalog == nil || m.wanted != nil && !m.wanted(r.Name):
		s.contents = noContents
	case r.Catalog.Digest != s.contents.digest:
		m.queueLoadLocked(s)
		return
	}
	s.shown, s.unreadable = s.latest, nil
	m.showLocked(s)
}

// updateStatuses looks again at the servers whose status may have changed with time, or
// at all of them when the workers have.
func (m *mirror) updateStatuses(all bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.removed, func(_ string, at time.Time) bool { return time.Since(at) > loadTimeout })
	for name := range m.waiters {
		if m.slots[name] == nil { // no change may ever come to drop it
			m.wakeLocked(name)
		}
	}
	slots, now := m.stale, time.Now()
	if all {
		slots = m.slots
	}
	for _, s := range slots {
		if s.unreadable != nil {
			m.queueLoadLocked(s)
		}
		if s.shown.Record != nil && (all || s.unreadable != nil || !now.Before(s.expires)) {
			m.showLocked(s)
		}
	}
}

// showLocked puts the slot's shown record into the snapshot.
func (m *mirror) showLocked(s *slot) {
	r := s.shown.Record
	status := statusOf(r)
	if r.Runs() && !m.roster.Beating(r.Owner) {
		status = status.orphaned(r, m.roster.Live())
		s.orphanSince = cmp.Or(s.orphanSince, time.Now())
	} else {
		s.orphanSince = time.Time{}
	}
	if s.unreadable != nil {
		status.Stale, status.Cause, status.Error = status.Listed, events.CauseStore, s.unreadable.Error()
	}
	if since := cmp.Or(r.StaleSince, s.orphanSince); status.Stale && !since.IsZero() {
		s.expires = since.Add(r.View.StaleLimit())
		status.Expired = r.View.StaleLimit() == 0 || !time.Now().Before(s.expires)
	}
	replicas := replicasOf(r, status, m.roster)
	status = status.servedBy(replicas)
	if status.Stale && !status.Expired || s.unreadable != nil {
		m.stale[r.Name] = s
	} else {
		delete(m.stale, r.Name)
	}

	old := m.root.Load().get(r.Name)
	same := old != nil && old.status == status && old.replicas.equal(replicas)
	if same && old.record == r {
		return
	}
	server := m.newServer(r, status, s.contents)
	server.replicas = replicas
	if same && sameToWatchers(old.record, r) {
		m.root.Store(m.root.Load().set(r.Name, server))
	} else {
		m.setLocked(r.Name, server)
	}
	m.wakeLocked(r.Name)
}

// sameToWatchers reports whether two records with one status differ only in the
// fleet's bookkeeping.
func sameToWatchers(a, b *events.Record) bool {
	return a.UID == b.UID && a.SpecSum == b.SpecSum && a.Refreshed == b.Refreshed && slices.Equal(a.Fleets, b.Fleets) &&
		maps.Equal(a.Callers, b.Callers) && maps.Equal(a.Held, b.Held) && maps.Equal(a.Approved, b.Approved)
}

func (m *mirror) setLocked(name string, server *Server) {
	m.root.Store(m.root.Load().set(name, server))
	for w := range m.watchers {
		w.markLocked(name)
	}
}
