package layout

import (
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"unicode"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/disk"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// CheckName reports why a server cannot have that name.
func CheckName(name string) error {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("the name has a control character")
	}
	return events.CheckName(name)
}

func entriesOf(root *tree.Node, base string) []Entry {
	var entries []Entry
	add := func(name string, value *tree.Node) {
		src := Entry{Name: strings.TrimSpace(name), Value: value, Base: base}
		if err := CheckName(src.Name); err != nil {
			src.Name, src.Fault = fmt.Sprintf("unnamed-%d", len(entries)+1), err.Error()
		}
		src.ListedAs = src.Name
		entries = append(entries, src)
	}
	for _, m := range root.Members {
		if m.Value.Is(tree.Object) || !tree.IsRemark(m.Key) {
			add(m.Key, m.Value)
		}
	}
	for _, item := range root.Items {
		add(strings.Join(item.Get("name").Scalars(), " "), item)
	}
	return entries
}

func (f *File) dropReplaced(entries []Entry) []Entry {
	var kept []Entry
	seen := map[string]int{}
	for _, src := range entries {
		if i, ok := seen[src.Name]; ok {
			f.Notes = append(f.Notes, tree.Note{Line: src.Value.Line, Text: fmt.Sprintf("the server %q is defined twice; this one replaces the one on line %d", src.Name, kept[i].Value.Line)})
			kept[i] = src
			continue
		}
		seen[src.Name] = len(kept)
		kept = append(kept, src)
	}
	return kept
}

// addProjects adds the servers that Claude Code keeps per project. Projects may
// use one name for different servers, so those get the project's path added.
func (f *File) addProjects(entries []Entry, read map[*tree.Node]bool) (all []Entry, found bool) {
	projects, _ := f.Top.Get("projects").Distinct(tree.Exact)
	for _, p := range projects {
		if root := p.Value.Get("mcpServers"); root.Is(tree.Object) {
			found, read[root] = true, true
			for _, src := range f.dropReplaced(entriesOf(root, disk.Resolve(f.base, p.Key))) {
				src.Project = p.Value
				entries = append(entries, src)
			}
		}
	}
	count := map[string]int{}
	for _, src := range entries {
		count[src.Name]++
	}
	for i, src := range entries {
		if src.Project != nil && count[src.Name] > 1 {
			if entries[i].Name += "@" + src.Base; CheckName(entries[i].Name) != nil {
				entries[i].Name = fmt.Sprintf("%.40s@%08x", src.Name, crc32.ChecksumIEEE([]byte(entries[i].Name)))
			}
			f.Notes = append(f.Notes, tree.Note{Line: src.Value.Line, Text: fmt.Sprintf("the server %q is defined twice; this project's is named %q", src.Name, entries[i].Name)})
		}
	}
	return f.dropReplaced(entries), found
}
