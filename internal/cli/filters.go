package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/glob"
)

// remarkOnFilters points out the names in servers' filters that match none of their tools,
// as a misspelt one does. A glob with a star is often meant for several servers, or for later.
func remarkOnFilters(ctx context.Context, ui *console, b backend, servers []admin.Server) {
	for _, s := range servers {
		view := s.Filters
		names := slices.Concat(view.Include, view.Exclude, slices.Sorted(maps.Keys(view.Rename)), slices.Sorted(maps.Keys(view.Describe)))
		names = slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, "*") })
		if len(names) == 0 || !s.Listed {
			continue
		}
		all, err := b.CatalogAt(ctx, s.Name, s.Revision)
		if err != nil {
			ui.errOut.Printf("%s: its filters could not be checked: %v\n", display.Yellow.Of(s.Name), err)
			continue
		}
		for _, name := range names {
			if !slices.ContainsFunc(all.Tools, func(tool events.Definition) bool { return glob.Match([]string{name}, tool.Name) }) {
				ui.errOut.Printf("%s: the rule for %q matches no tool of this server\n", display.Yellow.Of(s.Name), strings.ReplaceAll(name, `\_`, "_"))
			}
		}
	}
}
