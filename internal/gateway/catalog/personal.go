package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/wake"
)

// personalPoll is how often a personal catalog is looked at while its caller has a
// stream open. A private instance cannot be watched.
const personalPoll = 2 * time.Second

// credentialMark returns the mark of a caller's own credential for the server, if it
// has one. A caller whose name only the workers know may be any of those who have one.
func (e *entry) credentialMark(caller string) (mark string, ok bool) {
	switch {
	case e == nil || e.record.Sharing != events.PerCaller || len(e.record.Callers) == 0:
		return "", false
	case caller == "":
		return fmt.Sprint(e.record.Callers), true
	}
	mark, ok = e.record.Callers[caller]
	return mark, ok
}

func (e *entry) isPersonalFor(caller string) bool {
	_, ok := e.credentialMark(caller)
	return ok
}

// personalCatalogs has the last known catalog of each caller who has a credential of
// its own for a server.
type personalCatalogs struct {
	client    *client.Client
	listeners *listeners
	added     wake.Signal // has a value if a server has come to be tracked

	mu       sync.Mutex
	byServer map[string]map[string]*entry // then by caller
}

// track keeps a server's personal catalogs for as long as anyone has a credential for it.
func (p *personalCatalogs) track(server string, shared *entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trackLocked(server, shared)
}

func (p *personalCatalogs) trackLocked(server string, shared *entry) {
	if shared == nil || len(shared.record.Callers) == 0 {
		delete(p.byServer, server)
	} else if p.byServer[server] == nil {
		p.byServer[server] = map[string]*entry{}
		p.added.Raise()
	}
}

func (p *personalCatalogs) tracked() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.byServer))
}

// get returns a server as the caller has it: shared itself, unless the caller has a
// credential of its own. It waits for that catalog until ctx ends.
func (p *personalCatalogs) get(ctx context.Context, caller *access.Caller, shared *entry) *entry {
	if !shared.isPersonalFor(caller.Name) || !shared.record.Runs() {
		return shared
	}
	instance, err := p.client.Instance(ctx, shared.server, client.Caller{Assertion: caller.Signed()})

	p.mu.Lock()
	p.trackLocked(shared.server, shared)
	known := p.byServer[shared.server]
	old := known[caller.Name]
	var e *entry
	if err == nil {
		e = newEntry(instance, shared.record, old, shared.namer.limit)
		e.fleets = instance.Record().Fleets
	} else {
		e = withoutInstance(caller.Name, shared, old, err)
	}
	if shared.unconnected && (mustConnect(err) != nil || !e.listed() && e.status.State == events.NeedsAuth) {
		e = shared // which leads to the link
	}
	known[caller.Name] = e
	p.mu.Unlock()

	if old != nil { // before the first, this caller was shown nothing that could be out of date
		p.listeners.announce(shared.server, old, e, func(l *Listener) bool { return l.view.Caller.Name == caller.Name })
	}
	return e
}

// last returns what get last gave the caller, or else shared. It asks no worker.
func (p *personalCatalogs) last(caller string, shared *entry) *entry {
	if !shared.isPersonalFor(caller) {
		return shared
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(p.byServer[shared.server][caller], shared)
}

// withoutInstance returns what a caller has of a server whose instance could not be had.
func withoutInstance(caller string, shared, old *entry, err error) *entry {
	mark, _ := shared.credentialMark(caller)
	oldMark, _ := old.credentialMark(caller)
	denied := errors.Is(err, events.Denied)
	switch {
	case caller == "" && (denied || errors.Is(err, events.UnknownServer)):
		return shared // as for every other server that its token may not use
	case old != nil && old.status.Listed && oldMark == mark && old.record.Identity == shared.record.Identity && !denied:
		// The last catalog stays listed for staleFor, as a shared one would.
		e := new(*old)
		if !e.status.Stale {
			e.status.Stale, e.status.Since = true, time.Now()
		}
		e.status.Expired = time.Since(e.status.Since) >= shared.view.StaleLimit()
		return e
	}
	return &entry{
		definitions: &definitions{
			server: shared.server, uriPrefix: shared.uriPrefix, namer: shared.namer,
			catalog: func() *events.Catalog { return &events.Catalog{} },
		},
		record: shared.record, status: client.Status{State: events.Reconnecting, Error: err.Error()},
	}
}
