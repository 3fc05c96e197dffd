package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// dialect holds what one client reads differently from the rest. Keys that can
// mean only one thing are not here: they are accepted in every dialect.
type dialect struct {
	name string
	// timeoutUnit is the unit of a bare "timeout"; zero guesses it from the size.
	timeoutUnit time.Duration
	// files has the names of the client's files and folders, in lower case.
	files []string
	// marks has entry keys that give the client away.
	marks []string
}

const (
	generic   = "generic"
	gemini    = "gemini"
	opencode  = "opencode"
	librechat = "librechat"
)

var dialects = []dialect{
	{name: generic},
	// Claude Desktop ignores "timeout", so its files hold other clients' units too.
	{name: "claude", files: []string{"claude_desktop_config.json", ".claude.json", ".mcp.json", ".claude", ".claude-plugin"}},
	{name: "cursor", files: []string{".cursor"}},
	{name: "vscode", files: []string{".vscode"}},
	{name: "windsurf", files: []string{"windsurf", ".windsurf", ".codeium"}, marks: []string{"serverUrl"}},
	{name: gemini, timeoutUnit: time.Millisecond, files: []string{".gemini", "gemini-extension.json"}, marks: []string{"httpUrl", "trust"}},
	{name: "cline", timeoutUnit: time.Second, files: []string{"cline_mcp_settings.json"}, marks: []string{"autoApprove", "transportType"}},
	{name: "roo", timeoutUnit: time.Second, files: []string{".roo", "mcp_settings.json"}, marks: []string{"alwaysAllow", "watchPaths"}},
	{name: "zed"},
	{name: opencode, timeoutUnit: time.Millisecond},
	{name: "codex"},
	{name: librechat, timeoutUnit: time.Millisecond, files: []string{"librechat.yaml", "librechat.yml"}, marks: []string{"initTimeout", "chatMenu", "customUserVars", "serverInstructions"}},
	{name: "continue", files: []string{".continue"}},
	{name: "smg"},
}

// Dialects returns the names that [Options].Dialect accepts.
func Dialects() []string {
	names := make([]string, len(dialects))
	for i, d := range dialects {
		names[i] = d.name
	}
	return names
}

func dialectNamed(name string) (dialect, error) {
	for _, d := range dialects {
		if d.name == fold(name) {
			return d, nil
		}
	}
	return dialect{}, fmt.Errorf("there is no dialect %q; use one of %s", name, strings.Join(Dialects(), ", "))
}

// detect goes from the surest sign to the weakest: the shape, the file's name,
// and keys that only one client writes.
func detect(path string, s syntax, rootKey string, top *node, entries []source) string {
	isList := top.get(rootKey).is(list)
	switch {
	case s == tomlSyntax:
		return "codex"
	case rootKey == "context_servers":
		return "zed"
	case rootKey == "mcp":
		return opencode
	case rootKey == "servers" && isList:
		return "smg"
	case rootKey == "servers" || rootKey == "mcp.servers":
		return "vscode"
	case isList:
		return "continue"
	}
	for _, name := range []string{filepath.Base(path), filepath.Base(filepath.Dir(path))} {
		for _, d := range dialects {
			if slices.Contains(d.files, strings.ToLower(name)) {
				return d.name
			}
		}
	}
	switch {
	case rootKey == "" || top.get("projects").is(object):
		return "claude"
	case s == yamlSyntax && (top.get("version") != nil || top.get("endpoints") != nil || top.get("interface") != nil):
		return librechat
	case top.get("mcp", "allowed") != nil || top.get("mcp", "excluded") != nil || top.get("tools", "exclude") != nil || top.get("tools", "sandbox") != nil:
		return gemini
	}
	return dialectOfEntries(entries)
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

// projectFolders are where clients keep a project's config. They run its
// servers in the project, one level up.
var projectFolders = []string{".vscode", ".cursor", ".roo", ".gemini", ".zed", ".codex", ".continue", ".claude", ".claude-plugin", ".opencode", ".windsurf"}

// baseFolder returns the folder that relative paths start from. Symbolic links
// are left alone: where a mounted ConfigMap points changes with every update.
func baseFolder(path string) string {
	dir := filepath.Dir(path)
	client := dir
	if filepath.Base(dir) == "mcpServers" {
		client = filepath.Dir(dir)
	}
	if slices.Contains(projectFolders, filepath.Base(client)) {
		return filepath.Dir(client)
	}
	return dir
}
