package catalog

import (
	"slices"
	"strings"
	"sync"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
)

// projectNames says which servers a local client has, and what it calls them, where some
// belong to one project each.
type projectNames struct {
	local   rpc.Local
	servers *serverIndex

	mu   sync.Mutex
	tied *[]*events.Record // that the rest is of
	// names has the servers that the client calls something else, or with "" does not have.
	names map[string]string
}

// nameOf returns what the client calls a server, or "" if it does not have it.
func (p *projectNames) nameOf(server string) string {
	p.servers.get(server) // which brings the index up to date
	if name, ok := p.current()[server]; ok {
		return name
	}
	return server
}

// byPrefix returns the server whose names start with prefix for this client, if that is not
// what they start with for others.
func (p *projectNames) byPrefix(prefix string) (server string) {
	for server, name := range p.current() {
		if name != "" && newNamer(name, p.servers.nameLength).short == prefix {
			return server
		}
	}
	return ""
}

// current returns a map that never changes.
func (p *projectNames) current() map[string]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if tied := p.servers.tied.Load(); tied != p.tied {
		p.tied, p.names = tied, namesInProject(*tied, p.local)
	}
	return p.names
}

// indexProjectLocked keeps the list of the servers that belong to a project. Either entry may be nil.
func (x *serverIndex) indexProjectLocked(name string, old, e *entry) {
	was, is := old != nil && registry.HasProject(old.record), e != nil && registry.HasProject(e.record)
	if !was && !is || was && is && old.record.SpecSum == e.record.SpecSum {
		return
	}
	var tied []*events.Record
	if before := x.tied.Load(); before != nil {
		tied = slices.DeleteFunc(slices.Clone(*before), func(r *events.Record) bool { return r.Name == name })
	}
	if is {
		tied = append(tied, e.record)
	}
	slices.SortFunc(tied, func(a, b *events.Record) int { return strings.Compare(a.Name, b.Name) })
	x.tied.Store(&tied)
}

// namesInProject gives a project's own server its name even if one for all projects has it,
// as Claude Code does. Of two of its own that want one name, the first has it.
func namesInProject(tied []*events.Record, local rpc.Local) map[string]string {
	names, taken := map[string]string{}, map[string]bool{}
	for _, r := range tied {
		name := local.NameOf(r)
		if name == "" || taken[name] {
			names[r.Name] = ""
			continue
		}
		taken[name] = true
		if name != r.Name {
			names[r.Name], names[name] = name, ""
		}
	}
	return names
}

// LocalServer returns the server that a local client means by a name, or "" if it has none.
func LocalServer(snapshot client.Snapshot, local rpc.Local, name string) string {
	var tied []*events.Record
	for s := range snapshot.Servers() {
		if r := s.Record(); registry.HasProject(r) {
			tied = append(tied, r)
		}
	}
	names := namesInProject(tied, local)
	for server, own := range names {
		if own == name {
			return server
		}
	}
	own, differs := names[name]
	if _, ok := snapshot.Server(name); !ok || differs && own == "" {
		return ""
	}
	return name
}
