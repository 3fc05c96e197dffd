package layout

import (
	"errors"
	"fmt"
	"slices"

	"github.com/toolberth/toolberth/internal/config/dialect"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
)

var rootKeys = []string{"mcpServers", "context_servers", "servers", "mcp.servers", "amp.mcpServers", "powers.mcpServers", "extensions", "mcp"}

// findEntries returns the file's entries, and the first key that holds some.
func (f *File) findEntries() (entries []Entry, rootKey string, err error) {
	if !f.Top.Is(tree.Object) {
		return nil, "", errors.New(`the file holds no object; servers belong under "mcpServers"`)
	}
	members, twice := f.Top.Distinct(tree.Fold)
	f.Notes = append(f.Notes, twice...)
	found, read := f.holdsOnlyToolsets(members), map[*tree.Node]bool{}
	if sets := f.Toolsets(); sets != nil {
		read[sets] = true
	}
	for _, key := range rootKeys {
		root := f.root(key)
		if root == nil {
			continue
		}
		if !root.Is(tree.Object) && !root.Is(tree.List) {
			return nil, "", fmt.Errorf("line %d: %q holds no servers; to have none, give it an empty object, {}", root.Line, key)
		}
		if !found {
			found, rootKey = true, key
		}
		read[root] = true
		entries = append(entries, entriesOf(root, f.base)...)
	}
	if read[f.Top.Get("extensions")] {
		entries = f.dropGooseOwn(entries)
	}
	if !found && holdsOnlyEntries(members) {
		found, read[f.Top] = true, true
		entries = slices.DeleteFunc(entriesOf(f.Top, f.base), func(src Entry) bool { return tree.Fold(src.Name) == "defaults" || read[src.Value] })
	} else {
		f.noteStrays(members)
	}
	entries, inProjects := f.addProjects(f.dropReplaced(entries), read)
	f.noteUnread(read)
	if !found && !inProjects {
		return nil, "", f.noRoot()
	}
	return entries, rootKey, nil
}

func (f *File) root(key string) *tree.Node {
	n, mcp := f.Top.Get(key), f.Top.Get("mcp")
	vscode := mcp.Get("servers") != nil && !dialect.LooksLikeEntry(mcp.Get("servers"))
	switch {
	case key == "mcp.servers" && n == nil && vscode:
		return mcp.Get("servers")
	case key == "amp.mcpServers" || key == "powers.mcpServers":
		return field.Setting(f.Top, key).Node
	case key == "extensions" && !holdsGooseExtensions(n):
		return nil
	case key == "mcp":
		// Gemini CLI keeps settings, not servers, under the same key.
		if !n.Is(tree.Object) || vscode || dialect.LooksLikeEntry(n) || len(n.Members) > 0 && !slices.ContainsFunc(n.Members, func(m tree.Member) bool { return m.Value.Is(tree.Object) }) {
			return nil
		}
	}
	return n
}

// holdsOnlyEntries recognises a Claude plugin's file, which has no wrapper.
func holdsOnlyEntries(members []tree.Member) bool {
	return slices.ContainsFunc(members, func(m tree.Member) bool { return dialect.LooksLikeEntry(m.Value) }) &&
		!slices.ContainsFunc(members, func(m tree.Member) bool { return !m.Value.Is(tree.Object) && !tree.IsRemark(m.Key) })
}

// holdsOnlyToolsets is strict, or a file whose servers are under a misspelt key would be taken to have none.
func (f *File) holdsOnlyToolsets(members []tree.Member) bool {
	root := f.Toolsets()
	return root != nil && !slices.ContainsFunc(members, func(m tree.Member) bool { return m.Value != root && !tree.IsRemark(m.Key) })
}

// noteStrays points out what was probably meant to be a list of servers. Other top-level
// keys are the client's own settings, of which there can be hundreds.
func (f *File) noteStrays(members []tree.Member) {
	for _, m := range members {
		if near := tree.Nearest(m.Key, []string{"mcpServers", "context_servers", "servers", "defaults", "toolsets"}); near != "" && tree.Fold(m.Key) != "mcp.servers" {
			f.Notes = append(f.Notes, tree.Note{Line: m.Line, Text: fmt.Sprintf("%s is ignored; did you mean %q?", tree.QuoteKey(m.Key), near)})
		}
	}
}

func (f *File) noRoot() error {
	problem := `no servers found: they belong under "mcpServers", "servers", "context_servers", "mcp" or "mcp_servers"`
	switch {
	case dialect.LooksLikeEntry(f.Top):
		problem += `; wrap this entry as {"mcpServers": {"NAME": {...}}}`
	case len(f.Notes) > 0:
		problem += "; " + f.Notes[0].String()
	}
	return errors.New(problem)
}
