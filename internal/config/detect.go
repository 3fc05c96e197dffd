package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// chooseDialect takes the dialect that was asked for, else the one that the file
// shows, else a guess from the entries.
func (d *document) chooseDialect(shown string, entries []source) (err error) {
	name := cmp.Or(d.Dialect, shown)
	if name == "" {
		name, d.guessed = dialectOfEntries(entries), true
	}
	d.dialect, err = dialectNamed(name)
	return err
}

// detect goes from the surest sign to the weakest: the shape, the file's name, and
// settings that only one client has. It returns "" if there is none.
func detect(path string, s syntax, rootKey string, top *node, entries []source) string {
	isList, byName := top.get(rootKey).is(list), dialectOfPath(path)
	switch {
	case s == tomlSyntax:
		return "codex"
	case rootKey == "context_servers":
		return zed
	case rootKey == "amp.mcpServers":
		return "amp"
	case rootKey == "extensions":
		return goose
	case rootKey == "mcp":
		return crushOrOpencode(byName, top, entries)
	case rootKey == "servers" && isList:
		return "smg"
	case rootKey == "servers" || rootKey == "mcp.servers":
		return "vscode"
	case isList:
		return "continue"
	case byName != "" && byName != opencode && byName != crush:
		return byName
	case rootKey == "" || top.get("projects").is(object):
		return claude
	case s == yamlSyntax && (top.get("version") != nil || top.get("endpoints") != nil || top.get("interface") != nil):
		return librechat
	}
	for _, d := range dialects {
		if slices.ContainsFunc(d.settings, func(path string) bool { return top.at(path) != nil }) {
			return d.name
		}
	}
	if slices.ContainsFunc(top.get("tools").scalars(), func(tool string) bool { return tool == "*" || strings.HasPrefix(tool, "@") }) {
		return amazonq
	}
	return ""
}

func dialectOfPath(path string) string {
	for _, name := range []string{filepath.Base(path), filepath.Base(clientFolder(path))} {
		for _, d := range dialects {
			if slices.Contains(d.files, strings.ToLower(name)) {
				return d.name
			}
		}
	}
	return ""
}

// crushOrOpencode tells apart the two clients that keep their servers under "mcp".
func crushOrOpencode(byName string, top *node, entries []source) string {
	schema := strings.Join(top.get("$schema").scalars(), "")
	for _, name := range []string{crush, opencode} {
		if strings.Contains(schema, name) {
			return name
		}
	}
	if byName == crush || byName == opencode {
		return byName
	}
	if top.get("permission") != nil {
		return opencode
	}
	found := opencode
	for _, src := range entries {
		typ := fold(strings.Join(src.value.get("type").scalars(), ""))
		if typ == "local" || typ == "remote" || src.value.get("command").is(list) {
			return opencode
		}
		if looksLikeEntry(src.value) {
			found = crush
		}
	}
	return found
}

// dialectOfEntries names a client only if no other left a mark: a file pasted
// together from several READMEs follows none of their rules.
func dialectOfEntries(entries []source) string {
	found := generic
	for _, d := range dialects {
		marked := slices.ContainsFunc(entries, func(src source) bool {
			return slices.ContainsFunc(d.marks, func(key string) bool { return src.value.get(key) != nil })
		})
		if marked && found != generic {
			return generic
		}
		if marked {
			found = d.name
		}
	}
	return found
}

var (
	// projectFolders are where clients keep a project's config. They run its
	// servers in the project, one level up.
	projectFolders = []string{
		".vscode", ".cursor", ".roo", ".gemini", ".zed", ".codex", ".continue", ".claude", ".claude-plugin", ".opencode", ".windsurf",
		".amazonq", ".kiro", ".amp", ".crush", ".goose", ".kilocode", ".junie", ".qwen", ".trae", ".factory",
	}
	// innerFolders are those in a client's folder that hold more of its files.
	innerFolders = []string{"mcpServers", "agents", "cli-agents", "assistants", "settings", "recipes", "mcp"}
)

// clientFolder returns the folder whose name may be that of the file's client.
func clientFolder(path string) string {
	dir := filepath.Dir(path)
	if slices.Contains(innerFolders, filepath.Base(dir)) {
		return filepath.Dir(dir)
	}
	return dir
}

// baseFolder returns the folder that relative paths start from. Symbolic links
// are left alone: where a mounted ConfigMap points changes with every update.
func baseFolder(path string) string {
	if client := clientFolder(path); slices.Contains(projectFolders, filepath.Base(client)) {
		return filepath.Dir(client)
	}
	return filepath.Dir(path)
}
