package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/client"
)

// formerTools returns the names of the tools that a server has lost since an entry.
func formerTools(old *entry, s *client.Server) (names []string) {
	if old == nil || old.source == nil { // a caller's instance could not be had
		return nil
	}
	for tool := range old.source.Tools() {
		if _, kept := s.Tool(tool.Name); !kept {
			names = append(names, strings.Clone(tool.Name)) // or it would keep the old catalog alive
		}
	}
	return names
}

// FindFormer returns a tool that has just gone from its server's list. It may be back
// without a word, and a call of it makes the server's owner look.
func (v View) FindFormer(ctx context.Context, name string) (Target, bool) {
	e := v.server(ctx, v.serverOf(name))
	// While a change is held, what has gone may be what is withheld.
	if e == nil || e.status.Held {
		return Target{}, false
	}
	names := e.former
	if v.naming() == merged {
		names = e.namer.names(e.former, e.view.Rename)
	}
	i := slices.Index(names, name)
	if i < 0 || !e.view.Offers(e.former[i]) || !v.shows(Tools, e.server, e.former[i]) {
		return Target{}, false
	}
	return e.target(e.former[i], v.uriPrefixOf(e), &item{own: e.former[i], name: name, json: "{}"}), true
}
