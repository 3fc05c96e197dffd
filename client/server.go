package client

import (
	"iter"
	"slices"
	"sync"

	"github.com/toolberth/toolberth/events"
)

// Server is one server's status and catalog at one moment. It never changes, and
// nothing taken from it can change it. Its tools are those that the server's
// own filters let through.
type Server struct {
	client   *Client
	record   *events.Record
	status   Status
	replicas *Replicas // nil unless it has some
	contents *contents
	keep     func(events.Definition) bool
	private  *private // set if it came from Ensure or Instance
}

// contents is a catalog, shared by every Server of its revision.
type contents struct {
	*events.Catalog
	digest string
	index  func() map[string]int // of Tools, by name
}

var noContents = newContents(&events.Catalog{}, "")

func newContents(c *events.Catalog, digest string) *contents {
	return &contents{c, digest, sync.OnceValue(func() map[string]int {
		index := make(map[string]int, len(c.Tools))
		for i, tool := range c.Tools {
			index[tool.Name] = i
		}
		return index
	})}
}

// Name returns the server's name.
func (s *Server) Name() string { return s.record.Name }

// Status returns where the server stands.
func (s *Server) Status() Status { return s.status }

// Record returns a copy of the server's record.
func (s *Server) Record() *events.Record { return s.record.Clone() }

// Tools yields the tools in the server's order. There are none until it has been
// listed, which [Status.Listed] tells from an empty catalog.
func (s *Server) Tools() iter.Seq[events.Definition] {
	return func(yield func(events.Definition) bool) {
		for _, tool := range s.contents.Tools {
			if s.offers(tool) && !yield(tool) {
				return
			}
		}
	}
}

// Tool returns the tool of that name.
func (s *Server) Tool(name string) (events.Definition, bool) {
	if i, ok := s.contents.index()[name]; ok && s.offers(s.contents.Tools[i]) {
		return s.contents.Tools[i], true
	}
	return events.Definition{}, false
}

func (s *Server) offers(tool events.Definition) bool {
	return s.record.View.Offers(tool.Name) && (s.keep == nil || s.keep(tool))
}

// Catalog returns a copy of the whole catalog: tools, prompts, resources,
// templates, instructions and capabilities.
func (s *Server) Catalog() *events.Catalog {
	c := *s.contents.Catalog
	c.Tools = slices.AppendSeq(make([]events.Definition, 0, len(c.Tools)), s.Tools())
	c.Prompts, c.Resources, c.Templates = slices.Clone(c.Prompts), slices.Clone(c.Resources), slices.Clone(c.Templates)
	c.Skipped = slices.Clone(c.Skipped)
	return &c
}

// Filter returns a view that has, and calls, only the tools that keep accepts.
func (s *Server) Filter(keep func(tool events.Definition) bool) *Server {
	view := *s
	view.keep = func(tool events.Definition) bool { return (s.keep == nil || s.keep(tool)) && keep(tool) }
	return &view
}
