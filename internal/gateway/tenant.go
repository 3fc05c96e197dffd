package gateway

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
)

// pendingWait is how long after its registration a server that has not been tried
// yet is waited for. A server that hangs therefore delays no client for longer.
const pendingWait = 2 * time.Second

// tenant is what the gateway has worked out from one tenant's mirror. The mirror
// stays the truth: an entry is used only while the mirror has its very server.
type tenant struct {
	client     *client.Client
	nameLength int
	log        *slog.Logger
	joined     joinCache

	mu      sync.RWMutex
	entries map[string]*entry
	// byShort has the sorted servers of each short prefix. There is a second only
	// if two marks collide.
	byShort map[string][]string
	pending map[string]*awaited
	// own has, for each server that some callers have their own credential for,
	// those callers' last known catalogs.
	own map[string]map[string]*entry

	listenersMu sync.Mutex
	listeners   map[*listener]struct{}
}

// entry is one server at one moment. It never changes.
type entry struct {
	*offer
	source *client.Server
	record *events.Record
	status client.Status
}

// awaited is a server that has not been tried yet.
type awaited struct {
	until time.Time
	done  chan struct{}
}

// newTenant also returns the entries that the watch starts from.
func newTenant(c *client.Client, nameLength int, log *slog.Logger) (*tenant, map[string]*entry) {
	t := &tenant{
		client: c, nameLength: nameLength, log: log,
		entries: map[string]*entry{}, byShort: map[string][]string{}, pending: map[string]*awaited{},
		own: map[string]map[string]*entry{}, listeners: map[*listener]struct{}{},
	}
	seen := map[string]*entry{}
	for s := range c.Snapshot().Servers() {
		seen[s.Name()] = t.entry(s.Name())
	}
	return t, seen
}

// listed reports whether the server's definitions are on offer.
func (e *entry) listed() bool {
	return e != nil && e.status.Listed && !e.status.Expired && e.record.Runs()
}

// entry returns a server as the mirror has it now, or nil.
func (t *tenant) entry(name string) *entry {
	s, _ := t.client.Snapshot().Server(name)
	t.mu.RLock()
	e := t.entries[name]
	t.mu.RUnlock()
	if e == nil && s == nil || e != nil && e.source == s {
		return e
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	// Read again under the lock, so that no older state replaces a newer one.
	s, _ = t.client.Snapshot().Server(name)
	old := t.entries[name]
	if s == nil {
		e = nil
		delete(t.entries, name)
	} else {
		e = t.newEntry(s, s.Record(), old)
		t.entries[name] = e
	}
	t.indexLocked(name, old, e)
	return e
}

// newEntry keeps the old entry's offer unless the catalog or the settings differ.
func (t *tenant) newEntry(s *client.Server, r *events.Record, old *entry) *entry {
	e := &entry{source: s, record: r, status: s.Status()}
	if old != nil && old.status.Digest == e.status.Digest && old.record.SpecSum == r.SpecSum {
		e.offer = old.offer
	} else {
		e.offer = newOffer(s, r.View, newNamer(r.Name, t.nameLength))
	}
	return e
}

func (t *tenant) indexLocked(name string, old, e *entry) {
	switch {
	case old == nil && e != nil && e.namer.short != name:
		holders := append(slices.Clone(t.byShort[e.namer.short]), name)
		slices.Sort(holders)
		if t.byShort[e.namer.short] = holders; len(holders) > 1 {
			t.log.Error("servers share a shortened name, so /mcp has only the first; rename the others", "servers", holders)
		}
	case old != nil && e == nil:
		short := old.namer.short
		t.byShort[short] = slices.DeleteFunc(slices.Clone(t.byShort[short]), func(s string) bool { return s == name })
		if len(t.byShort[short]) == 0 {
			delete(t.byShort, short)
		}
	}

	waiting := e != nil && e.status.State == events.Pending && !e.status.Listed
	if a := t.pending[name]; a != nil && !waiting {
		close(a.done)
		delete(t.pending, name)
	} else if a == nil && waiting {
		left := pendingWait
		if !e.status.Since.IsZero() {
			left -= max(time.Since(e.status.Since), 0)
		}
		t.pending[name] = &awaited{time.Now().Add(left), make(chan struct{})}
	}

	if e == nil || len(e.record.Callers) == 0 {
		delete(t.own, name)
	} else if t.own[name] == nil {
		t.own[name] = map[string]*entry{}
	}
}

// holder returns the name of the server whose merged names start with prefix.
func (t *tenant) holder(prefix string) string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if holders := t.byShort[prefix]; holders != nil {
		return holders[0]
	}
	return prefix
}

// awaitPending waits, at most for pendingWait, until the wanted servers have been tried.
func (t *tenant) awaitPending(ctx context.Context, wanted func(server string) bool) {
	var waits []*awaited
	t.mu.RLock()
	for name, a := range t.pending {
		if time.Until(a.until) > 0 && wanted(name) {
			waits = append(waits, a)
		}
	}
	t.mu.RUnlock()
	for _, a := range waits {
		select {
		case <-a.done:
		case <-time.After(time.Until(a.until)):
		case <-ctx.Done():
			return
		}
	}
}
