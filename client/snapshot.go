package client

import (
	"iter"

	"github.com/toolberth/toolberth/events"
)

// Snapshot is a tenant's servers at one moment. It never changes, and nothing
// taken from it can change it.
type Snapshot struct {
	root *node
	keep func(server string, tool events.Definition) bool
}

// Snapshot returns the tenant's servers as the mirror has them now. It takes
// constant time and does no I/O.
func (c *Client) Snapshot() Snapshot { return Snapshot{root: c.mirror.root.Load()} }

// Len returns the number of servers.
func (s Snapshot) Len() int { return s.root.len() }

// Server returns the server of that name.
func (s Snapshot) Server(name string) (*Server, bool) {
	server := s.root.get(name)
	if server == nil {
		return nil, false
	}
	return s.view(server), true
}

// Servers yields the servers in order of name.
func (s Snapshot) Servers() iter.Seq[*Server] {
	return func(yield func(*Server) bool) {
		s.root.walk(func(server *Server) bool { return yield(s.view(server)) })
	}
}

// Filter returns a view that has only the tools that keep accepts.
func (s Snapshot) Filter(keep func(server string, tool events.Definition) bool) Snapshot {
	outer := s.keep
	s.keep = func(server string, tool events.Definition) bool {
		return (outer == nil || outer(server, tool)) && keep(server, tool)
	}
	return s
}

func (s Snapshot) view(server *Server) *Server {
	if s.keep == nil {
		return server
	}
	return server.Filter(func(tool events.Definition) bool { return s.keep(server.Name(), tool) })
}
