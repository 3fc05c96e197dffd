package dialect

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/tree"
)

// Choose takes the dialect of that name. With no name, it guesses one from the entries.
func Choose(name string, entries []*tree.Node) (Dialect, error) {
	d, err := Named(cmp.Or(name, dialectOfEntries(entries)))
	d.Guessed = name == ""
	return d, err
}

// Detect goes from the surest sign to the weakest: the shape, the file's name, and
// settings that only one client has. It returns "" if there is none.
func Detect(path string, s tree.Syntax, rootKey string, top *tree.Node, entries []*tree.Node) string {
	isList, byName := top.Get(rootKey).Is(tree.List), dialectOfPath(path)
	switch {
	case s == tree.TOML:
		return "codex"
	case rootKey == "context_servers":
		return Zed
	case rootKey == "amp.mcpServers":
		return "amp"
	case rootKey == "extensions":
		return Goose
	case rootKey == "mcp":
		return crushOrOpencode(byName, top, entries)
	case rootKey == "servers" && isList:
		return "smg"
	case rootKey == "servers" || rootKey == "mcp.servers":
		return "vscode"
	case isList:
		return "continue"
	case byName != "" && byName != Opencode && byName != Crush:
		return byName
	case rootKey == "" || top.Get("projects").Is(tree.Object):
		return Claude
	case s == tree.YAML && (top.Get("version") != nil || top.Get("endpoints") != nil || top.Get("interface") != nil):
		return LibreChat
	}
	for _, d := range dialects {
		if slices.ContainsFunc(d.settings, func(path string) bool { return top.At(path) != nil }) {
			return d.Name
		}
	}
	if slices.ContainsFunc(top.Get("tools").Scalars(), func(tool string) bool { return tool == "*" || strings.HasPrefix(tool, "@") }) {
		return AmazonQ
	}
	return ""
}

func dialectOfPath(path string) string {
	for _, name := range []string{filepath.Base(path), filepath.Base(clientFolder(path))} {
		for _, d := range dialects {
			if slices.Contains(d.files, strings.ToLower(name)) {
				return d.Name
			}
		}
	}
	return ""
}

// crushOrOpencode tells apart the two clients that keep their servers under "mcp".
func crushOrOpencode(byName string, top *tree.Node, entries []*tree.Node) string {
	schema := strings.Join(top.Get("$schema").Scalars(), "")
	for _, name := range []string{Crush, Opencode} {
		if strings.Contains(schema, name) {
			return name
		}
	}
	if byName == Crush || byName == Opencode {
		return byName
	}
	if top.Get("permission") != nil {
		return Opencode
	}
	found := Opencode
	for _, entry := range entries {
		typ := tree.Fold(strings.Join(entry.Get("type").Scalars(), ""))
		if typ == "local" || typ == "remote" || entry.Get("command").Is(tree.List) {
			return Opencode
		}
		if LooksLikeEntry(entry) {
			found = Crush
		}
	}
	return found
}

// dialectOfEntries names a client only if no other left a mark: a file pasted
// together from several READMEs follows none of their rules.
func dialectOfEntries(entries []*tree.Node) string {
	found := Generic
	for _, d := range dialects {
		marked := slices.ContainsFunc(entries, func(entry *tree.Node) bool {
			return slices.ContainsFunc(d.marks, func(key string) bool { return entry.Get(key) != nil })
		})
		if marked && found != Generic {
			return Generic
		}
		if marked {
			found = d.Name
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

// BaseFolder returns the folder that relative paths start from. Symbolic links
// are left alone: where a mounted ConfigMap points changes with every update.
func BaseFolder(path string) string {
	if client := clientFolder(path); slices.Contains(projectFolders, filepath.Base(client)) {
		return filepath.Dir(client)
	}
	return filepath.Dir(path)
}
