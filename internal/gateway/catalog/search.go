package catalog

import (
	"context"
	"log/slog"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/search"
)

// briefLength is how much of a description a search result has, in characters.
const briefLength = 300

// Found is a tool that a search found.
type Found struct {
	Server string `json:"server"`
	// Tool is the server's name for it, and Name the gateway's.
	Tool string `json:"tool"`
	Name string `json:"name"`
	// Description is on one line, and cut short if it is long.
	Description string  `json:"description"`
	Score       float64 `json:"score"`
}

// Search returns the best matches among all of a client's tools, as a gateway with
// the default options would rank and name them.
func Search(ctx context.Context, c *client.Client, query string, limit int) []Found {
	t := newTenant(c, DefaultNameLength, slog.New(slog.DiscardHandler))
	t.servers.all() // so that every shortened name is known
	found, _ := View{Caller: access.Bus(""), tenant: t}.Search(ctx, query, limit)
	return found
}

// Search returns the best matches among the tools that the caller may see, and how
// many there are in all. It finds nothing if ctx ends before its turn has come.
func (v View) Search(ctx context.Context, query string, limit int) (found []Found, matches int) {
	entries := v.servers(ctx)
	_ = v.tenant.pacer.Do(ctx, v.Caller.ID, func() int {
		found, matches = v.search(entries, query, limit)
		return 0
	})
	return found, matches
}

func (v View) search(entries []*entry, query string, limit int) (found []Found, matches int) {
	sources := make([]search.Source, len(entries))
	for i, e := range entries {
		sources[i].Index = e.index()
		if v.filtersTools() {
			items := e.items(v.naming(), Tools)
			sources[i].Keep = func(tool int) bool { return v.shows(Tools, e.server, items[tool].own) }
		}
	}
	hits := search.Rank(query, sources)
	found = make([]Found, min(len(hits), limit))
	for i, hit := range hits[:len(found)] {
		e := entries[hit.Source]
		it := e.items(v.naming(), Tools)[hit.Tool]
		description := []rune(strings.Join(strings.Fields(gjson.Get(it.json, "description").Str), " "))
		if len(description) > briefLength {
			description = append(description[:briefLength], '…')
		}
		found[i] = Found{Server: e.server, Tool: it.own, Name: it.name, Description: string(description), Score: hit.Score}
	}
	return found, len(hits)
}
