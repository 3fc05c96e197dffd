// Package catalog merges the catalogs of a tenant's servers into what one MCP
// client is shown: its names, its lists and the changes to them.
//
// A [View] is the way in. Everything here is derived from a client's mirror, and
// lists are joined from pieces that are encoded once for each server.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/goroutines"
	"github.com/toolberth/toolberth/internal/pace"
	"github.com/toolberth/toolberth/internal/wake"
)

// clientWait is how long a request waits for its tenant's client.
const clientWait = 10 * time.Second

// Tenants has the merged catalog of each tenant that has been asked for.
type Tenants struct {
	// Spills, if it is set before the first Get, puts servers' spillOver into effect.
	Spills link.Spills

	clients    func(ctx context.Context, tenant string) (*client.Client, error)
	nameLength int
	log        *slog.Logger
	byName     sync.Map // → *Tenant

	following *goroutines.Group
	// mu orders adding a tenant against another such.
	mu sync.Mutex
}

// NewTenants returns an empty set. The clients must outlast it. Call Close when done.
func NewTenants(clients func(ctx context.Context, tenant string) (*client.Client, error), nameLength int, log *slog.Logger) *Tenants {
	return &Tenants{clients: clients, nameLength: nameLength, log: log, following: goroutines.NewGroup(context.Background())}
}

// Get returns a tenant's merged catalog, which follows its mirror from then on.
func (ts *Tenants) Get(ctx context.Context, name string) (*Tenant, error) {
	if t, ok := ts.byName.Load(name); ok {
		return t.(*Tenant), nil
	}
	ctx, cancel := context.WithTimeout(ctx, clientWait)
	defer cancel()
	c, err := ts.clients(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("opening tenant %q: %w", name, err)
	}

	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t, ok := ts.byName.Load(name); ok {
		return t.(*Tenant), nil
	}
	t := newTenant(c, ts.nameLength, ts.log)
	t.servers.spills = ts.Spills
	seen := t.servers.all() // before any client can have listed
	if !ts.following.Start(func(ctx context.Context) { t.watch(ctx, seen) }) || !ts.following.Start(t.pollPersonal) {
		return nil, errors.New("the gateway is shutting down")
	}
	ts.byName.Store(name, t)
	return t, nil
}

// Close stops following the mirrors.
func (ts *Tenants) Close() { ts.following.Close() }

// Tenant is one tenant's merged catalog.
type Tenant struct {
	client    *client.Client
	servers   *serverIndex
	personal  *personalCatalogs
	listeners *listeners
	joined    joinCache
	pacer     pace.Pacer
	syncer    syncer
}

func newTenant(c *client.Client, nameLength int, log *slog.Logger) *Tenant {
	t := &Tenant{client: c, servers: newServerIndex(c, nameLength, log), listeners: &listeners{set: map[*Listener]struct{}{}}}
	t.personal = &personalCatalogs{client: c, listeners: t.listeners, added: wake.NewSignal(), byServer: map[string]map[string]*entry{}}
	return t
}

// Listeners returns how many clients are listening for changes.
func (t *Tenant) Listeners() int { return len(t.listeners.all()) }

// watch tells the listeners of each change in the mirror since the entries seen. Its
// work for one change does not depend on the number of servers.
func (t *Tenant) watch(ctx context.Context, seen map[string]*entry) {
	look := func(name string) {
		old, e := seen[name], t.servers.get(name)
		if e == nil {
			delete(seen, name)
		} else {
			seen[name] = e
		}
		t.personal.track(name, e)
		t.listeners.sharedChanged(name, old, e)
	}
	first := true
	for change := range t.client.Watch(ctx) {
		if first { // the watch does not tell of a server that went before it began
			first = false
			for _, name := range slices.Collect(maps.Keys(seen)) {
				look(name)
			}
		}
		look(change.Name)
	}
}

// pollPersonal notices changes in the personal catalogs of those who have a stream open.
func (t *Tenant) pollPersonal(ctx context.Context) {
	for {
		var due <-chan time.Time // most tenants have none, and need no timer
		if len(t.personal.tracked()) > 0 {
			due = time.After(personalPoll)
		}
		select {
		case <-ctx.Done():
			return
		case <-t.personal.added:
		case <-due:
		}
		// A fetch that outlasts this goes on, and the next round finds its outcome.
		round, cancel := context.WithTimeout(ctx, personalPoll/2)
		for _, server := range t.personal.tracked() {
			t.personal.track(server, t.servers.get(server))
			for _, l := range t.listeners.all() {
				if l.streams.Load() > 0 {
					l.view.server(round, server)
				}
			}
		}
		cancel()
	}
}
