package gateway

import (
	"context"
	"maps"
	"slices"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// watch tells the listeners of each change in the mirror. Its work for one change
// does not depend on the number of servers.
func (t *tenant) watch(ctx context.Context, seen map[string]*entry) {
	look := func(name string) {
		old, e := seen[name], t.entry(name)
		if seen[name] = e; e == nil {
			delete(seen, name)
		}
		t.announce(name, old, e, func(l *listener) bool {
			_, had := old.ownMark(l.caller.Name)
			_, has := e.ownMark(l.caller.Name)
			return !had && !has
		})
		t.announceOwn(name, old, e)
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

// announceOwn tells the callers who gained or lost a catalog of their own. What
// they had cannot be compared with what they will get, which is not yet known.
func (t *tenant) announceOwn(name string, old, e *entry) {
	if (old == nil || old.record.Callers == nil) && (e == nil || e.record.Callers == nil) {
		return
	}
	for _, l := range t.listening() {
		_, had := old.ownMark(l.caller.Name)
		_, has := e.ownMark(l.caller.Name)
		if l.sees(name) && (had != has || had && old.record.Runs() != e.record.Runs()) {
			l.listChanged(tools, prompts, resources)
		}
	}
}

func (t *tenant) listening() []*listener {
	t.listenersMu.Lock()
	defer t.listenersMu.Unlock()
	return slices.Collect(maps.Keys(t.listeners))
}

// announce tells each concerned listener of the lists that now differ for it.
func (t *tenant) announce(server string, old, e *entry, concerned func(*listener) bool) {
	if old.listed() == e.listed() && (!e.listed() || old.offer == e.offer) {
		return
	}
	var differences [2][len(kinds)]*[]string
	differ := func(n naming, k kind) []string {
		if differences[n][k] == nil {
			differences[n][k] = new(differing(old.items(n, k), e.items(n, k)))
		}
		return *differences[n][k]
	}
	for _, l := range t.listening() {
		if !l.sees(server) || !concerned(l) {
			continue
		}
		n, untold := l.naming(), l.untold()
		if untold[tools] && slices.ContainsFunc(differ(n, tools), func(tool string) bool { return l.caller.May(access.See, access.Tool(server, tool)) }) {
			l.listChanged(tools)
		}
		if untold[prompts] && differ(n, prompts) != nil {
			l.listChanged(prompts)
		}
		if untold[resources] && (differ(n, resources) != nil || differ(n, templates) != nil) {
			l.listChanged(resources)
		}
	}
}

func (e *entry) items(n naming, k kind) []item {
	if !e.listed() {
		return nil
	}
	return e.list(n, k).items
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
