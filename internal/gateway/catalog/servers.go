package catalog

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/registry"
)

// entry is one server at one moment. It never changes.
type entry struct {
	*definitions
	source *client.Server
	record *events.Record
	status client.Status
	fleets []string // those that the definitions came through
	// unconnected marks what callers have of a personal server until they connect an account.
	unconnected bool
}

// newEntry keeps the old entry's definitions unless the catalog or the settings differ.
func newEntry(s *client.Server, r *events.Record, old *entry, nameLength int) *entry {
	e := &entry{source: s, record: r, status: s.Status(), fleets: r.Fleets}
	if old != nil && old.status.Digest == e.status.Digest && old.record.SpecSum == r.SpecSum {
		e.definitions = old.definitions
	} else {
		e.definitions = newDefinitions(s, r.View, newNamer(r.Name, nameLength))
		e.former, e.marked = formerTools(old, s), r.Tasks
	}
	return e
}

// listed reports whether clients are shown the server's definitions.
func (e *entry) listed() bool {
	return e != nil && e.status.Listed && !e.status.Expired && e.record.Runs()
}

func (e *entry) items(n naming, k Kind) []item {
	if !e.listed() {
		return nil
	}
	return e.list(n, k).items
}

// serverIndex has an entry for each of a tenant's servers. The mirror stays the
// truth: an entry is used only while the mirror has its very server.
type serverIndex struct {
	client     *client.Client
	nameLength int
	log        *slog.Logger
	pending    pendingServers
	// Without spills no entry has spillOver, unless the index is standalone, and so serves no
	// call. Spilling counts those that have.
	spills     link.Spills
	standalone bool
	spilling   atomic.Int32
	// tied has the records of the servers that belong to a project, sorted. It is replaced, under mu.
	tied atomic.Pointer[[]*events.Record]

	mu      sync.RWMutex
	entries map[string]*entry
	// byShort has the sorted servers of each short prefix. There is a second only
	// if two marks collide.
	byShort map[string][]string
}

func newServerIndex(c *client.Client, nameLength int, log *slog.Logger) *serverIndex {
	return &serverIndex{
		client: c, nameLength: nameLength, log: log, pending: pendingServers{byName: map[string]*pendingServer{}},
		entries: map[string]*entry{}, byShort: map[string][]string{},
	}
}

// all returns every server as the mirror has it now.
func (x *serverIndex) all() map[string]*entry {
	entries := map[string]*entry{}
	for s := range x.client.Snapshot().Servers() {
		entries[s.Name()] = x.get(s.Name())
	}
	return entries
}

// get returns a server as the mirror has it now, or nil.
func (x *serverIndex) get(name string) *entry {
	s, _ := x.client.Snapshot().Server(name)
	x.mu.RLock()
	e := x.entries[name]
	x.mu.RUnlock()
	if e == nil && s == nil || e != nil && e.source == s {
		return e
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	// Read again under the lock, so that no older state replaces a newer one.
	s, _ = x.client.Snapshot().Server(name)
	old := x.entries[name]
	if s == nil {
		e = nil
		delete(x.entries, name)
	} else {
		record := s.Record()
		// These are a third of the copy. Only a project's server needs its spec here, for its name.
		record.Events = nil
		if !registry.HasProject(record) {
			record.Spec = nil
		}
		if x.spills == nil && !x.standalone {
			record.View.SpillOver = 0
		}
		e = newEntry(s, record, old, x.nameLength)
		if registry.IsPersonal(e.record) {
			e.offerConnect(old)
		}
		x.entries[name] = e
	}
	x.indexPrefixLocked(name, old, e)
	x.indexProjectLocked(name, old, e)
	x.countSpillingLocked(old, e)
	x.pending.update(name, e)
	return e
}

func (x *serverIndex) indexPrefixLocked(name string, old, e *entry) {
	switch {
	case old == nil && e != nil && e.namer.short != name:
		servers := append(slices.Clone(x.byShort[e.namer.short]), name)
		slices.Sort(servers)
		x.byShort[e.namer.short] = servers
		if len(servers) > 1 {
			x.log.Error("servers share a shortened name, so /mcp has only the first; rename the others", "servers", servers)
		}
	case old != nil && e == nil:
		short := old.namer.short
		x.byShort[short] = slices.DeleteFunc(slices.Clone(x.byShort[short]), func(s string) bool { return s == name })
		if len(x.byShort[short]) == 0 {
			delete(x.byShort, short)
		}
	}
}

// byPrefix returns the name of the server whose merged names start with prefix.
func (x *serverIndex) byPrefix(prefix string) string {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if servers := x.byShort[prefix]; servers != nil {
		return servers[0]
	}
	return prefix
}
