package layout

import (
	"github.com/toolberth/toolberth/internal/config/dialect"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// readDefaults keeps the top-level defaults. A key that is not toolberth's own
// is kept too if it is nearly one, so that each entry judges the misspelling.
func (f *File) readDefaults(ownKeys []string) {
	defaults := f.Top.Get("defaults")
	for _, m := range f.Top.Members {
		isDefaults := tree.Fold(m.Key) == "defaults" || tree.Nearest(m.Key, []string{"defaults"}) != "" && m.Value.Get("command") == nil && m.Value.Get("url") == nil
		if isDefaults && m.Value != defaults || tree.HasKey([]string{"rules", "sandbox"}, m.Key) {
			f.strays = append(f.strays, m)
		}
		clients := f.Dialect.Name == dialect.Gemini && tree.HasKey([]string{"excludeTools", "sandbox"}, m.Key) || f.Dialect.IsAgentFile() && tree.Fold(m.Key) == "allowedtools"
		if field.Restricts(m.Key) && !m.Value.Is(tree.Object) && !clients {
			f.Notes = append(f.Notes, tree.Note{Line: m.Line, Text: tree.QuoteKey(m.Key) + " is ignored at the top level; put it in a server's entry"})
		}
	}
	if defaults.Is(tree.Scalar) || defaults.Is(tree.List) {
		f.Notes = append(f.Notes, tree.Note{Line: defaults.Line, Text: `"defaults" is ignored: it must be an object`})
	}
	members, twice := defaults.Distinct(tree.Fold)
	f.Notes = append(f.Notes, twice...)
	for _, m := range members {
		if tree.HasKey(ownKeys, m.Key) || tree.Nearest(m.Key, ownKeys) != "" {
			f.Defaults = append(f.Defaults, m)
		} else if !tree.IsRemark(m.Key) {
			f.Notes = append(f.Notes, tree.Note{Line: m.Line, Text: tree.QuoteKey(m.Key) + ` is ignored: "defaults" takes only toolberth's own keys`})
		}
	}
}

// RefuseMisplaced fails if a key that was meant to restrict every server is where nothing reads
// it: at the top level, or in defaults that are misspelt or replaced. isOurs tells its value from a client's.
func (f *File) RefuseMisplaced(r *field.Reader, key string, isOurs func(*tree.Node) bool) {
	for _, m := range f.strays {
		if tree.Fold(m.Key) == key && isOurs(m.Value) {
			r.Fail(field.At(m.Value, key), `is at the top level; put it in "defaults", or in a server's entry`)
		} else if inside := m.Value.Get(key); tree.Fold(m.Key) != key && inside != nil {
			r.Fail(field.At(inside, key), `is in %s, which is misspelt or given twice; put it in one "defaults"`, tree.QuoteKey(m.Key))
		}
	}
}
