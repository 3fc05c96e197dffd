package catalog

import (
	"slices"

	"github.com/toolberth/toolberth/internal/mcpwire/loop"
)

// Fleets returns the gateway's own fleet, followed by the fleets behind the servers that
// are listed. The nearest come first, so that no one server can crowd out another's.
func (v View) Fleets(own string) []string {
	fleets := []string{own}
	var servers []*entry
	for s := range v.tenant.client.Snapshot().Servers() {
		if !v.sees(s.Name()) {
			continue
		}
		if e := v.tenant.personal.last(v.Caller.Name, v.tenant.servers.get(s.Name())); e.listed() && e.fleets != nil {
			servers = append(servers, e)
		}
	}
	for i := 0; len(servers) > 0 && len(fleets) < loop.MaxFleets; i++ {
		servers = slices.DeleteFunc(servers, func(e *entry) bool { return i >= len(e.fleets) })
		for _, e := range servers {
			if !slices.Contains(fleets, e.fleets[i]) {
				fleets = append(fleets, e.fleets[i])
			}
		}
	}
	return fleets
}

// fleetsChanged has clients list again when the fleets behind a server change. Its tools
// need not have, and a client that is a worker may be in a loop from now on.
func (ls *listeners) fleetsChanged(server string, old, e *entry) {
	if !e.listed() || old.listed() && slices.Equal(old.fleets, e.fleets) || !old.listed() && e.fleets == nil {
		return
	}
	ls.toolListChanged(server)
}

// toolListChanged tells of a change beside a server's tools, which search mode's list has too.
func (ls *listeners) toolListChanged(server string) {
	for _, l := range ls.all() {
		if l.wantsFleets && l.view.sees(server) {
			l.mu.Lock()
			l.changed[Tools] = true
			l.mu.Unlock()
			l.signal()
		}
	}
}
