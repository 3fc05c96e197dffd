package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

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

// toolsetsRoot returns the object of the tool sets, or nil. In a file with no wrapper, a server may have its name.
func (d *document) toolsetsRoot() *node {
	if n := d.top.get("toolsets"); n.is(object) && !looksLikeEntry(n) {
		return n
	}
	return nil
}

// holdsOnlyToolsets is strict, or a file whose servers are under a misspelt key would be taken to have none.
func (d *document) holdsOnlyToolsets(members []member) bool {
	root := d.toolsetsRoot()
	return root != nil && !slices.ContainsFunc(members, func(m member) bool { return m.value != root && !isRemark(m.key) })
}

// readToolsets reads the sets, in order of name. A bad one costs no other.
func (d *document) readToolsets(servers []Server) (sets []Toolset) {
	if n := d.top.get("toolsets"); n.is(list) || n.is(scalar) {
		d.notes = append(d.notes, Note{n.line, `"toolsets" is ignored: it must be an object, such as {"review": {"db": ["get_*"]}}`})
	}
	members, twice := d.toolsetsRoot().distinct(exact)
	d.notes = append(d.notes, twice...)
	for _, m := range members {
		if isRemark(m.key) && !m.value.is(object) {
			continue
		}
		if err := toolset.CheckName(m.key); err != nil {
			d.notes = append(d.notes, Note{m.line, err.Error() + "; it is ignored"})
			continue
		}
		set := Toolset{Set: toolset.Set{Name: m.key}}
		if fault := set.read(m); fault != nil {
			set.Servers, set.Invalid = nil, fault.String()
		} else {
			set.noteIdleParts(m, servers)
		}
		sets = append(sets, set)
	}
	return sets
}

// read returns the first fault. A server that is named twice gets both lists, so that no exclusion is lost.
func (t *Toolset) read(set member) (fault *Note) {
	if !set.value.is(object) {
		return &Note{set.line, `a tool set must give each server a list of tools, as in {"db": ["*", "!migrate_*"]}`}
	}
	for _, m := range set.value.members {
		servers := strings.TrimSpace(m.key)
		if isRemark(servers) && !m.value.is(list) {
			continue
		}
		if err := toolset.CheckServers(servers); err != nil {
			return &Note{m.line, fmt.Sprintf("the server %s %v", quoteKey(servers), err)}
		}
		items := []*node{m.value}
		if m.value.is(list) {
			items = m.value.items
		}
		globs := append([]string{}, t.Servers[servers]...)
		for _, item := range items {
			if !item.is(scalar) || item.text == "true" || item.text == "false" {
				return &Note{cmp.Or(item.line, m.line), fmt.Sprintf(`%s must have a list of globs, such as ["*"]`, quoteKey(servers))}
			}
			g := strings.TrimSpace(item.text)
			if err := toolset.CheckTools(g); err != nil {
				return &Note{item.line, fmt.Sprintf("a glob of %s %v", quoteKey(servers), err)}
			}
			globs = append(globs, g)
		}
		if t.Servers == nil {
			t.Servers = map[string][]string{}
		}
		t.Servers[servers] = globs
	}
	if err := t.Check(); err != nil {
		return &Note{set.line, err.Error()}
	}
	return nil
}

// noteIdleParts points out what has no effect on the file's own servers, and was probably meant to.
func (t *Toolset) noteIdleParts(set member, servers []Server) {
	if len(t.Servers) == 0 {
		t.Notes = append(t.Notes, Note{set.line, "it is empty, and so has no tool"})
	}
	for _, m := range set.value.members {
		key := strings.TrimSpace(m.key)
		globs, read := t.Servers[key]
		if !read {
			continue
		}
		note := func(format string, args ...any) {
			t.Notes = append(t.Notes, Note{m.line, quoteKey(key) + " " + fmt.Sprintf(format, args...)})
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
					note("names a tool by its new name; a tool set goes by the server's own, %s", quoteKey(own))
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
	t.Notes = sortedNotes(t.Notes)
}
