package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/mend"
)

// catalogNotes returns the mends and omissions of each server, as on an endpoint that
// merges them all.
func catalogNotes(servers []admin.Server) map[string][]mend.Note {
	notes, ids := map[string][]mend.Note{}, mend.SchemaIDs{}
	for _, s := range servers {
		notes[s.Name] = mend.Notes(s.Catalog, ids)
	}
	return notes
}

// maxNotedBytes bounds the catalogs that status reads, so that it stays quick for any
// number of servers. The first is read whatever its size.
const maxNotedBytes = 16 << 20

// addNotes gives reports their notes, from a client that mirrors no catalog.
func addNotes(ctx context.Context, ui *console, b backend, reports []report) {
	ctx, cancel := context.WithTimeout(ctx, activityTimeout)
	defer cancel()
	catalogs, size, listed := make([]*events.Catalog, len(reports)), 0, 0
	var reads errgroup.Group
	reads.SetLimit(16)
	for i, r := range reports {
		if !r.Listed {
			continue
		}
		listed++
		if size >= maxNotedBytes {
			continue
		}
		size += r.catalogBytes
		reads.Go(func() error {
			if catalog, err := b.CatalogAt(ctx, r.Name, r.Revision); err == nil {
				catalog.Tools = slices.DeleteFunc(catalog.Tools, func(tool events.Definition) bool { return !r.filters.Offers(tool.Name) })
				catalogs[i] = catalog
			}
			return nil
		})
	}
	_ = reads.Wait()
	ids := mend.SchemaIDs{}
	for i, catalog := range catalogs {
		if catalog != nil {
			reports[i].Notes = mend.Notes(catalog, ids)
			listed--
		}
	}
	if listed > 0 {
		ui.errOut.Printf("Flaws in definitions are not shown for %s; `toolberth tools` shows them.\n", display.Count(listed, "server"))
	}
}

type definitionKey struct {
	kind events.Kind
	name string
}

func byDefinition(notes []mend.Note) map[definitionKey][]mend.Note {
	grouped := map[definitionKey][]mend.Note{}
	for _, n := range notes {
		key := definitionKey{n.Kind, n.Name}
		grouped[key] = append(grouped[key], n)
	}
	return grouped
}

func describeNote(n mend.Note) string {
	switch {
	case n.Listing:
		return fmt.Sprintf("its %ss could not be listed: %s", n.Kind, n.Reason)
	case n.Name == "":
		return fmt.Sprintf("%s a %s: %s", n.Action, n.Kind, n.Reason)
	}
	return fmt.Sprintf("%s %s %q: %s", n.Action, n.Kind, n.Name, n.Reason)
}

// summarizeNotes returns a phrase for each action, with the first few names.
func summarizeNotes(notes []mend.Note) (phrases []string) {
	const shown = 3
	for _, action := range []mend.Action{mend.Skipped, mend.Mended} {
		var names []string
		for _, n := range notes {
			switch {
			case n.Action != action:
			case n.Listing:
				names = append(names, "its "+string(n.Kind)+"s")
			case n.Name == "":
				names = append(names, "a "+string(n.Kind))
			default:
				names = append(names, strconv.Quote(n.Name))
			}
		}
		names = slices.Compact(names)
		if len(names) > shown {
			names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
		}
		if len(names) > 0 {
			phrases = append(phrases, string(action)+" "+strings.Join(names, ", "))
		}
	}
	return phrases
}
