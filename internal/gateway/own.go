package gateway

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
)

// ownPoll is how often the catalog of a caller's own credential is looked at while
// that caller has a stream open. A private instance cannot be watched.
const ownPoll = 2 * time.Second

// ownMark returns the mark of a caller's own credential for the server, if it has one.
func (e *entry) ownMark(caller string) (mark string, ok bool) {
	if e == nil || e.record.Sharing != events.PerCaller {
		return "", false
	}
	mark, ok = e.record.Callers[caller]
	return mark, ok
}

// personal returns a server as the caller has it: shared itself, unless the caller
// has a credential of its own. It waits for that catalog until ctx ends.
func (t *tenant) personal(ctx context.Context, caller *access.Caller, shared *entry) *entry {
	mark, ok := shared.ownMark(caller.Name)
	if !ok || !shared.record.Runs() {
		return shared
	}
	instance, err := t.client.Instance(ctx, shared.server, client.Caller{Token: caller.Assertion()})

	t.mu.Lock()
	known := t.own[shared.server]
	old := known[caller.Name]
	var e *entry
	switch oldMark, _ := old.ownMark(caller.Name); {
	case err == nil:
		e = t.newEntry(instance, shared.record, old)
	case old != nil && old.status.Listed && oldMark == mark && old.record.Identity == shared.record.Identity && !errors.Is(err, events.Denied):
		// The last catalog stays on offer for staleFor, as a shared one would.
		e = new(*old)
		if !e.status.Stale {
			e.status.Stale, e.status.Since = true, time.Now()
		}
		e.status.Expired = time.Since(e.status.Since) >= shared.view.StaleLimit()
	default:
		e = &entry{
			offer:  &offer{server: shared.server, namer: shared.namer, catalog: func() *events.Catalog { return &events.Catalog{} }},
			record: shared.record, status: client.Status{State: events.Reconnecting, Error: err.Error()},
		}
	}
	if known != nil {
		known[caller.Name] = e
	}
	t.mu.Unlock()

	if old != nil { // before the first, this caller was shown nothing that could be out of date
		t.announce(shared.server, old, e, func(l *listener) bool { return l.caller.Name == caller.Name })
	}
	return e
}

// pollOwn notices changes in the catalogs of listening callers' own credentials.
func (t *tenant) pollOwn(ctx context.Context) {
	ticker := time.NewTicker(ownPoll)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		t.mu.RLock()
		servers := slices.Collect(maps.Keys(t.own))
		t.mu.RUnlock()
		if servers == nil {
			continue
		}
		// A fetch that outlasts this goes on, and the next round finds its outcome.
		round, cancel := context.WithTimeout(ctx, ownPoll/2)
		for _, l := range t.listening() {
			for _, server := range servers {
				if l.streams.Load() > 0 && l.sees(server) {
					t.personal(round, l.caller, t.entry(server))
				}
			}
		}
		cancel()
	}
}
