package config

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"unicode"

	"github.com/toolberth/toolberth/events"
)

// document is what the entries of one file share.
type document struct {
	Options
	top *node
	// name is that of the file.
	name string
	base string
	// folder is that of the local client for which an entry is read again.
	folder string
	// outputs has, for such a client, what the entry's commands printed for the file's reader.
	outputs map[string]string
	dialect dialect
	// guessed is set when nothing but the entries' keys tells the dialect.
	guessed     bool
	serverNames map[string]bool
	// ruleMatched has each rule, by the note to give if it matches no entry.
	ruleMatched map[Note]bool
	defaults    []member
	// strays are the top-level members that may have been meant as defaults.
	strays []member
	notes  []Note
	reads  []string
}

// source is an entry that has been found but not yet read.
type source struct {
	name  string
	value *node
	base  string
	// project is the enclosing project of Claude Code's user file, or nil.
	project *node
	// listedAs is the name by which the file's lists and rules know the server.
	listedAs string
	fault    string
}

var rootKeys = []string{"mcpServers", "context_servers", "servers", "mcp.servers", "amp.mcpServers", "powers.mcpServers", "extensions", "mcp"}

// findEntries returns the file's entries, and the first key that holds some.
func (d *document) findEntries() (entries []source, rootKey string, err error) {
	if !d.top.is(object) {
		return nil, "", errors.New(`the file holds no object; servers belong under "mcpServers"`)
	}
	members, twice := d.top.distinct(fold)
	d.notes = append(d.notes, twice...)
	found, read := d.holdsOnlyToolsets(members), map[*node]bool{}
	if sets := d.toolsetsRoot(); sets != nil {
		read[sets] = true
	}
	for _, key := range rootKeys {
		root := d.root(key)
		if root == nil {
			continue
		}
		if !root.is(object) && !root.is(list) {
			return nil, "", fmt.Errorf("line %d: %q holds no servers; to have none, give it an empty object, {}", root.line, key)
		}
		if !found {
			found, rootKey = true, key
		}
		read[root] = true
		entries = append(entries, entriesOf(root, d.base)...)
	}
	if read[d.top.get("extensions")] {
		entries = d.dropGooseOwn(entries)
	}
	if !found && holdsOnlyEntries(members) {
		found, read[d.top] = true, true
		entries = slices.DeleteFunc(entriesOf(d.top, d.base), func(src source) bool { return fold(src.name) == "defaults" || read[src.value] })
	} else {
		d.noteStrays(members)
	}
	entries, inProjects := d.addProjects(d.dropReplaced(entries), read)
	d.noteUnread(read)
	if !found && !inProjects {
		return nil, "", d.noRoot()
	}
	return entries, rootKey, nil
}

func (d *document) root(key string) *node {
	n, mcp := d.top.get(key), d.top.get("mcp")
	vscode := mcp.get("servers") != nil && !looksLikeEntry(mcp.get("servers"))
	switch {
	case key == "mcp.servers" && n == nil && vscode:
		return mcp.get("servers")
	case key == "amp.mcpServers" || key == "powers.mcpServers":
		return settingOf(d.top, key).node
	case key == "extensions" && !holdsGooseExtensions(n):
		return nil
	case key == "mcp":
		// Gemini CLI keeps settings, not servers, under the same key.
		if !n.is(object) || vscode || looksLikeEntry(n) || len(n.members) > 0 && !slices.ContainsFunc(n.members, func(m member) bool { return m.value.is(object) }) {
			return nil
		}
	}
	return n
}

func looksLikeEntry(n *node) bool {
	return n.get("command").is(list) || slices.ContainsFunc([]string{"command", "url", "serverUrl", "httpUrl"}, func(key string) bool { return n.get(key).is(scalar) })
}

// holdsOnlyEntries recognises a Claude plugin's file, which has no wrapper.
func holdsOnlyEntries(members []member) bool {
	return slices.ContainsFunc(members, func(m member) bool { return looksLikeEntry(m.value) }) &&
		!slices.ContainsFunc(members, func(m member) bool { return !m.value.is(object) && !isRemark(m.key) })
}

// isRemark reports whether a key is one that people use for comments.
func isRemark(key string) bool {
	return strings.HasPrefix(key, "//") || slices.Contains([]string{"$schema", "$comment", "comment", "comments"}, fold(key))
}

// noteStrays points out what was probably meant to be a list of servers. Other top-level
// keys are the client's own settings, of which there can be hundreds.
func (d *document) noteStrays(members []member) {
	for _, m := range members {
		if near := nearest(m.key, []string{"mcpServers", "context_servers", "servers", "defaults", "toolsets"}); near != "" && fold(m.key) != "mcp.servers" {
			d.notes = append(d.notes, Note{m.line, fmt.Sprintf("%s is ignored; did you mean %q?", quoteKey(m.key), near)})
		}
	}
}

func (d *document) noRoot() error {
	problem := `no servers found: they belong under "mcpServers", "servers", "context_servers", "mcp" or "mcp_servers"`
	switch {
	case looksLikeEntry(d.top):
		problem += `; wrap this entry as {"mcpServers": {"NAME": {...}}}`
	case len(d.notes) > 0:
		problem += "; " + d.notes[0].String()
	}
	return errors.New(problem)
}

func checkName(name string) error {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("the name has a control character")
	}
	return events.CheckName(name)
}

func entriesOf(root *node, base string) []source {
	var entries []source
	add := func(name string, value *node) {
		src := source{name: strings.TrimSpace(name), value: value, base: base}
		if err := checkName(src.name); err != nil {
			src.name, src.fault = fmt.Sprintf("unnamed-%d", len(entries)+1), err.Error()
		}
		src.listedAs = src.name
		entries = append(entries, src)
	}
	for _, m := range root.members {
		if m.value.is(object) || !isRemark(m.key) {
			add(m.key, m.value)
		}
	}
	for _, item := range root.items {
		add(strings.Join(item.get("name").scalars(), " "), item)
	}
	return entries
}

func (d *document) dropReplaced(entries []source) []source {
	var kept []source
	seen := map[string]int{}
	for _, src := range entries {
		if i, ok := seen[src.name]; ok {
			d.notes = append(d.notes, Note{src.value.line, fmt.Sprintf("the server %q is defined twice; this one replaces the one on line %d", src.name, kept[i].value.line)})
			kept[i] = src
			continue
		}
		seen[src.name] = len(kept)
		kept = append(kept, src)
	}
	return kept
}

// addProjects adds the servers that Claude Code keeps per project. Projects may
// use one name for different servers, so those get the project's path added.
func (d *document) addProjects(entries []source, read map[*node]bool) (all []source, found bool) {
	projects, _ := d.top.get("projects").distinct(exact)
	for _, p := range projects {
		if root := p.value.get("mcpServers"); root.is(object) {
			found, read[root] = true, true
			for _, src := range d.dropReplaced(entriesOf(root, resolve(d.base, p.key))) {
				src.project = p.value
				entries = append(entries, src)
			}
		}
	}
	count := map[string]int{}
	for _, src := range entries {
		count[src.name]++
	}
	for i, src := range entries {
		if src.project != nil && count[src.name] > 1 {
			if entries[i].name += "@" + src.base; checkName(entries[i].name) != nil {
				entries[i].name = fmt.Sprintf("%.40s@%08x", src.name, crc32.ChecksumIEEE([]byte(entries[i].name)))
			}
			d.notes = append(d.notes, Note{src.value.line, fmt.Sprintf("the server %q is defined twice; this project's is named %q", src.name, entries[i].name)})
		}
	}
	return d.dropReplaced(entries), found
}

// readDefaults keeps the top-level defaults. A key that is not toolberth's own
// is kept too if it is nearly one, so that each entry judges the misspelling.
func (d *document) readDefaults() {
	defaults := d.top.get("defaults")
	for _, m := range d.top.members {
		isDefaults := fold(m.key) == "defaults" || nearest(m.key, []string{"defaults"}) != "" && m.value.get("command") == nil && m.value.get("url") == nil
		if isDefaults && m.value != defaults || hasKey([]string{"rules", "sandbox"}, m.key) {
			d.strays = append(d.strays, m)
		}
		clients := d.dialect.name == gemini && hasKey([]string{"excludeTools", "sandbox"}, m.key) || d.isAgentFile() && fold(m.key) == "allowedtools"
		if hasKey(restrictingKeys, m.key) && !m.value.is(object) && !clients {
			d.notes = append(d.notes, Note{m.line, quoteKey(m.key) + " is ignored at the top level; put it in a server's entry"})
		}
	}
	if defaults.is(scalar) || defaults.is(list) {
		d.notes = append(d.notes, Note{defaults.line, `"defaults" is ignored: it must be an object`})
	}
	members, twice := defaults.distinct(fold)
	d.notes = append(d.notes, twice...)
	for _, m := range members {
		if hasKey(ownKeys, m.key) || nearest(m.key, ownKeys) != "" {
			d.defaults = append(d.defaults, m)
		} else if !isRemark(m.key) {
			d.notes = append(d.notes, Note{m.line, quoteKey(m.key) + ` is ignored: "defaults" takes only toolberth's own keys`})
		}
	}
}
