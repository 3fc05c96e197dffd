package client

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	loadsAtOnce = 16
	// loadTimeout is how long a catalog may be missing before its server is
	// shown without it. A replica that is behind catches up well within it.
	loadTimeout = 3 * time.Second
)

func (m *mirror) queueLoadLocked(s *slot) {
	if s.loading {
		return
	}
	s.loading = true
	// Catalogs that come later are not waited for: in a busy fleet there is always one.
	if !m.caughtUp && !s.awaited {
		s.awaited = true
		m.awaited++
	}
	m.toLoad = append(m.toLoad, s)
	m.loadable.Raise()
}

// loadCatalogs reads the catalogs that records point at, several at once so that
// a large one delays no other.
func (m *mirror) loadCatalogs(ctx context.Context) {
	var loads errgroup.Group
	loads.SetLimit(loadsAtOnce)
	defer func() { _ = loads.Wait() }()
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.loadable:
		}
		m.mu.Lock()
		batch := m.toLoad
		m.toLoad = nil
		m.mu.Unlock()
		for _, s := range batch {
			loads.Go(func() error {
				m.load(ctx, s)
				return nil
			})
		}
	}
}

func (m *mirror) load(ctx context.Context, s *slot) {
	var stored store.Stored
	var catalog *events.Catalog
	var failure error
	retrying, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	_ = store.Retry(retrying, func() error {
		// Each try takes the newest record: an older body may have been collected.
		m.mu.RLock()
		stored = s.latest
		gone := m.slots[stored.Record.Name] != s
		m.mu.RUnlock()
		failure = nil
		if !gone && stored.Record.Catalog != nil {
			catalog, failure = m.store.Bodies.ReadCatalog(ctx, stored.Record.Catalog.Body)
		}
		return failure
	})

	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.endWaitLocked(s)
	s.loading = false
	name := stored.Record.Name
	switch {
	case m.slots[name] != s || ctx.Err() != nil:
	case failure != nil && s.latest.Record.Catalog != nil:
		if s.unreadable == nil {
			m.log.Warn("cannot read a catalog", "server", name, "error", failure)
		}
		s.unreadable = failure
		if s.shown.Record == nil {
			s.shown.Record = stored.Record.Clone()
			s.shown.Record.Catalog = nil
		}
		m.showLocked(s)
	default:
		// Showing this one even if a newer has come keeps a server that changes
		// without pause from never being shown at all.
		if latest := s.latest.Record; catalog != nil && latest.Catalog != nil && latest.Identity == stored.Record.Identity {
			s.contents, s.shown, s.unreadable = newContents(catalog, stored.Record.Catalog.Digest), stored, nil
			m.showLocked(s)
		}
		m.advanceLocked(s)
	}
}

// endWaitLocked ends the first read's wait for a slot, unless the slot is being
// read again with nothing to show yet.
func (m *mirror) endWaitLocked(s *slot) {
	if s.awaited && (!s.loading || s.shown.Record != nil && s.shown.Record.Catalog != nil) {
		s.awaited = false
		m.awaited--
		m.checkSyncedLocked()
	}
}
