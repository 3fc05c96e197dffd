package cli

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mend"
)

// catalogNotes returns the mends and omissions of each server, as on an endpoint that
// merges them all.
func catalogNotes(servers iter.Seq[*client.Server]) map[string][]mend.Note {
	notes, ids := map[string][]mend.Note{}, mend.SchemaIDs{}
	for s := range servers {
		notes[s.Name()] = mend.Notes(s.Catalog(), ids)
	}
	return notes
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
