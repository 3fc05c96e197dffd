package catalog

import (
	"context"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/search"
)

// Found is a tool that a search found.
type Found struct {
	Server string `json:"server"`
	// Tool is the server's name for it, and Name the gateway's.
	Tool string `json:"tool"`
	Name string `json:"name"`
	// Description is on one line, and cut short if it is long.
	Description string  `json:"description"`
	Score       float64 `json:"score"`
	// ReadOnly is the tool's readOnlyHint.
	ReadOnly bool `json:"readOnly,omitempty"`
}

// Search returns the best matches among the tools that a caller may see, as a gateway with
// the default options would rank and name them.
func Search(ctx context.Context, c *client.Client, caller *access.Caller, meaning search.Meaning, query string, limit int) []Found {
	found, _ := Standalone(c).View(caller, "").Searcher().Search(ctx, meaning, query, limit)
	return found
}

// Searcher is a view as search mode has it, in which a model finds tools and is given no list.
type Searcher struct{ view View }

// Searcher returns the view for search mode.
func (v View) Searcher() Searcher { return Searcher{v} }

// Search returns the best matches among the tools that the caller may see, and how many there
// are in all. With no meaning it goes by words. It finds nothing if ctx ends before its turn has come.
func (s Searcher) Search(ctx context.Context, meaning search.Meaning, query string, limit int) (found []Found, matches int) {
	q, entries := search.Query{Text: query, Limit: limit}, s.view.servers(ctx)
	if meaning != nil && len(entries) > 0 {
		q.Vector = meaning.OfQuery(ctx, s.view.Caller.Tenant, query)
	}
	_ = s.view.tenant.pacer.Do(ctx, s.view.Caller.ID, func() int {
		found, matches = s.search(entries, meaning, q)
		return 0
	})
	return found, matches
}

func (s Searcher) search(entries []*entry, meaning search.Meaning, q search.Query) (found []Found, matches int) {
	sources := make([]search.Source, len(entries))
	for i, e := range entries {
		sources[i] = search.Source{Index: e.index(), Keep: s.searchable(e)}
		if q.Vector != nil {
			private := e != s.view.tenant.servers.get(e.server)
			sources[i].Vectors = meaning.OfTools(s.view.Caller.Tenant, sources[i].Index.Texts(), q.Vector, private)
		}
	}
	hits, matches := search.Rank(q, sources)
	found = make([]Found, len(hits))
	for i, hit := range hits {
		e := entries[hit.Source]
		it := s.indexed(e)[hit.Tool]
		found[i] = Found{
			Server: e.server, Tool: it.own, Name: it.name, Description: search.Brief(it.json), Score: hit.Score, ReadOnly: search.ReadOnly(it.json),
		}
	}
	return found, matches
}

// indexed returns a listed server's tools as its index has them.
func (s Searcher) indexed(e *entry) []item { return e.list(s.view.naming(), Tools).forModel().items }

// searchable picks a server's tools that search mode offers, by their position. Nil stands for all.
func (s Searcher) searchable(e *entry) func(tool int) bool {
	if !s.view.filtersTools() {
		return nil
	}
	items := s.indexed(e)
	return func(tool int) bool { return s.view.shows(Tools, e.server, items[tool].own) }
}
