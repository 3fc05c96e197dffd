package catalog

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// listeners are a tenant's listening clients. Each is told only of a change to its own lists.
type listeners struct {
	mu  sync.Mutex
	set map[*Listener]struct{}
}

// add keeps a listener until ctx ends.
func (ls *listeners) add(ctx context.Context, l *Listener) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.set[l] = struct{}{}
	context.AfterFunc(ctx, func() {
		ls.mu.Lock()
		defer ls.mu.Unlock()
		delete(ls.set, l)
	})
}

func (ls *listeners) all() []*Listener {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return slices.Collect(maps.Keys(ls.set))
}

// sharedChanged takes a server's change in the mirror. Either entry may be nil.
func (ls *listeners) sharedChanged(server string, old, e *entry) {
	ls.fleetsChanged(server, old, e)
	ls.spillChanged(server, old, e)
	ls.announce(server, old, e, func(l *Listener) bool {
		return !old.isPersonalFor(l.view.Caller.Name) && !e.isPersonalFor(l.view.Caller.Name)
	})
	if (old == nil || old.record.Callers == nil) && (e == nil || e.record.Callers == nil) {
		return
	}
	// What those who gained or lost a personal catalog had cannot be compared with
	// what they will get, which is not yet known.
	for _, l := range ls.all() {
		had, has := old.isPersonalFor(l.view.Caller.Name), e.isPersonalFor(l.view.Caller.Name)
		if l.view.sees(server) && (had != has || had && old.record.Runs() != e.record.Runs()) {
			l.listChanged(Tools, Prompts, Resources)
		}
	}
}

// announce tells each concerned listener of the lists that now differ for it.
func (ls *listeners) announce(server string, old, e *entry, concerned func(*Listener) bool) {
	if old.listed() == e.listed() && (!e.listed() || old.definitions == e.definitions) {
		return
	}
	var differences [2][len(kinds)]*[]string
	differ := func(n naming, k Kind) []string {
		if differences[n][k] == nil {
			differences[n][k] = new(differing(old.items(n, k), e.items(n, k)))
		}
		return *differences[n][k]
	}
	for _, l := range ls.all() {
		if !l.view.sees(server) || !concerned(l) {
			continue
		}
		n, unqueued := l.view.naming(), l.unqueued()
		if unqueued[Tools] && slices.ContainsFunc(differ(n, Tools), func(tool string) bool { return l.view.shows(Tools, server, tool) }) {
			l.listChanged(Tools)
		}
		if unqueued[Prompts] && differ(n, Prompts) != nil {
			l.listChanged(Prompts)
		}
		if unqueued[Resources] && (differ(n, Resources) != nil || differ(n, Templates) != nil) {
			l.listChanged(Resources)
		}
	}
}

// differing returns the own names of what two sorted lists do not have alike.
func differing(a, b []item) (names []string) {
	for len(a) > 0 || len(b) > 0 {
		switch {
		case len(b) == 0 || len(a) > 0 && a[0].own < b[0].own:
			names, a = append(names, a[0].own), a[1:]
		case len(a) == 0 || b[0].own < a[0].own:
			names, b = append(names, b[0].own), b[1:]
		default:
			if a[0].json != b[0].json && !rawjson.Equal(a[0].json, b[0].json) {
				names = append(names, a[0].own)
			}
			a, b = a[1:], b[1:]
		}
	}
	return names
}
