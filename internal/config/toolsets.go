package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/layout"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/glob"
	"github.com/toolberth/toolberth/internal/toolset"
)

// Toolset is one of a file's tool sets as understood.
type Toolset struct {
	toolset.Set
	Notes []Note `json:"notes,omitempty"`
}

// Sets returns every tool set, invalid ones included.
func (f *File) Sets() []toolset.Set {
	sets := make([]toolset.Set, len(f.Toolsets))
	for i := range f.Toolsets {
		sets[i] = f.Toolsets[i].Set
	}
	return sets
}

// readToolsets returns the sets, in order of name, and notes for the file. A bad set costs no other.
func readToolsets(file *layout.File, servers []Server) (sets []Toolset, notes []Note) {
	if n := file.Top.Get("toolsets"); n.Is(tree.List) || n.Is(tree.Scalar) {
		notes = append(notes, Note{Line: n.Line, Text: `"toolsets" is ignored: it must be an object, such as {"review": {"db": ["get_*"]}}`})
	}
	members, twice := file.Toolsets().Distinct(tree.Exact)
	notes = append(notes, twice...)
	for _, m := range members {
		if tree.IsRemark(m.Key) && !m.Value.Is(tree.Object) {
			continue
		}
		if err := toolset.CheckName(m.Key); err != nil {
			notes = append(notes, Note{Line: m.Line, Text: err.Error() + "; it is ignored"})
			continue
		}
		set := Toolset{Set: toolset.Set{Name: m.Key}}
		if fault := set.read(m); fault != nil {
			set.Servers, set.Invalid = nil, fault.String()
		} else {
			set.noteIdleParts(m, servers)
		}
		sets = append(sets, set)
	}
	return sets, notes
}

// read returns the first fault. A server that is named twice gets both lists, so that no exclusion is lost.
func (t *Toolset) read(set tree.Member) (fault *Note) {
	if !set.Value.Is(tree.Object) {
		return &Note{Line: set.Line, Text: `a tool set must give each server a list of tools, as in {"db": ["*", "!migrate_*"]}`}
	}
	for _, m := range set.Value.Members {
		servers := strings.TrimSpace(m.Key)
		if tree.IsRemark(servers) && !m.Value.Is(tree.List) {
			continue
		}
		if err := toolset.CheckServers(servers); err != nil {
			return &Note{Line: m.Line, Text: fmt.Sprintf("the server %s %v", tree.QuoteKey(servers), err)}
		}
		items := []*tree.Node{m.Value}
		if m.Value.Is(tree.List) {
			items = m.Value.Items
		}
		globs := append([]string{}, t.Servers[servers]...)
		for _, item := range items {
			if !item.Is(tree.Scalar) || item.Text == "true" || item.Text == "false" {
				return &Note{Line: cmp.Or(item.Line, m.Line), Text: fmt.Sprintf(`%s must have a list of globs, such as ["*"]`, tree.QuoteKey(servers))}
			}
			g := strings.TrimSpace(item.Text)
			if err := toolset.CheckTools(g); err != nil {
				return &Note{Line: item.Line, Text: fmt.Sprintf("a glob of %s %v", tree.QuoteKey(servers), err)}
			}
			globs = append(globs, g)
		}
		if t.Servers == nil {
			t.Servers = map[string][]string{}
		}
		t.Servers[servers] = globs
	}
	if err := t.Check(); err != nil {
		return &Note{Line: set.Line, Text: err.Error()}
	}
	return nil
}

// noteIdleParts points out what has no effect on the file's own servers, and was probably meant to.
func (t *Toolset) noteIdleParts(set tree.Member, servers []Server) {
	if len(t.Servers) == 0 {
		t.Notes = append(t.Notes, Note{Line: set.Line, Text: "it is empty, and so has no tool"})
	}
	for _, m := range set.Value.Members {
		key := strings.TrimSpace(m.Key)
		globs, read := t.Servers[key]
		if !read {
			continue
		}
		note := func(format string, args ...any) {
			t.Notes = append(t.Notes, Note{Line: m.Line, Text: tree.QuoteKey(key) + " " + fmt.Sprintf(format, args...)})
		}
		if !strings.ContainsAny(key, "*?") && !t.HasServer(key) && !slices.Contains(globs, "!*") {
			note(`is given no tool; for all but those excluded, add "*"`)
		}
		matched := false
		for _, s := range servers {
			if !glob.Match([]string{key}, s.Spec.Name) {
				continue
			}
			matched = true
			for _, own := range slices.Sorted(maps.Keys(s.Spec.View.Rename)) {
				if shown := s.Spec.View.Rename[own]; shown != own && (slices.Contains(globs, shown) || slices.Contains(globs, "!"+shown)) {
					note("names a tool by its new name; a tool set goes by the server's own, %s", tree.QuoteKey(own))
				}
			}
			if slices.ContainsFunc(globs, func(g string) bool { return strings.HasPrefix(strings.TrimPrefix(g, "!"), s.Spec.Name+"__") }) {
				note("names a tool with its server's prefix; leave that out")
			}
		}
		if !matched && len(servers) > 0 {
			note("matches no server of this file")
		}
	}
	t.Notes = tree.SortedNotes(t.Notes)
}
