package setup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/setup/edit"
)

// serverLists are the settings that allow or deny a server by its command or URL, both of which a move changes.
var serverLists = []string{"allowedMcpServers", "deniedMcpServers", "chat.mcp.allowedServers", "chat.mcp.deniedServers", "amp.mcpPermissions"}

// policy is the lists of servers that hold together, each with the rules of all its files.
type policy map[string][]any

// with returns the policy with a file's rules added.
func (p policy) with(doc *edit.Document) policy {
	merged := maps.Clone(p)
	for _, key := range serverLists {
		for _, at := range [][]string{{key}, strings.Split(key, ".")} {
			if rules, ok := doc.Get(at...).([]any); ok {
				merged[key] = append(append([]any{}, merged[key]...), rules...)
			}
		}
	}
	return merged
}

// withFiles is with for the files that exist. One that cannot be read may restrict anything.
func (p policy) withFiles(paths ...string) (policy, error) {
	for _, path := range paths {
		doc, err := readSettings(path)
		if err != nil {
			return nil, err
		}
		p = p.with(doc)
	}
	return p, nil
}

func readSettings(path string) (*edit.Document, error) {
	doc, err := readDocument(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return new(edit.Document), nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s may restrict the servers, and cannot be read: %w", path, err)
	}
	return doc, nil
}

// allows reports whether the client would run an entry. The error is for rules that cannot be read.
func (p policy) allows(name string, ep endpoint) (bool, error) {
	top := map[string]any{"mcpServers": map[string]endpoint{name: ep}}
	for key, rules := range p {
		top[key] = rules
	}
	data, _ := json.Marshal(top) // it was read from JSON
	file, err := config.Parse("lists.json", data, config.Options{Dialect: "generic"})
	if err != nil || file.Servers[0].Spec.Invalid != "" {
		return false, errors.New("the client's lists of allowed and denied servers cannot be checked against it")
	}
	return !file.Servers[0].Spec.Disabled, nil
}

// policies are those of a file's entries, by the project that they hold in. "" is for any other.
type policies map[string]policy

// readPolicies reads the lists in a client's file and in the settings that go with it.
func readPolicies(o Options, f clientFile, doc *edit.Document) (policies, error) {
	managed := managedSettings(runtime.GOOS, os.Getenv, f.client.name)
	var err error
	all := policies{"": policy{}.with(doc)}
	switch f.client.name {
	case codex:
		var required *edit.Document
		if required, err = readSettings(managed); err == nil && required.Get("mcp_servers") != nil {
			err = fmt.Errorf("%s allows servers only by their command or URL", managed)
		}
	case vscode:
		all[""], err = all[""].withFiles(filepath.Join(filepath.Dir(f.path), "settings.json"))
	case claudeCode:
		user := os.Getenv("CLAUDE_CONFIG_DIR")
		if user == "" {
			user = filepath.Join(o.Home, ".claude")
		}
		parts, _ := fs.Glob(os.DirFS(filepath.Dir(managed)), "managed-settings.d/*.json") // the pattern is well formed
		paths := []string{managed, filepath.Join(user, "settings.json")}
		for _, part := range parts {
			paths = append(paths, filepath.Join(filepath.Dir(managed), part))
		}
		all[""], err = all[""].withFiles(paths...)
		for _, dir := range append(slices.Collect(maps.Keys(doc.Object("projects"))), f.project, o.Folder) {
			if err == nil && dir != "" {
				all[dir], err = all[""].withFiles(filepath.Join(dir, ".claude", "settings.json"), filepath.Join(dir, ".claude", "settings.local.json"))
			}
		}
	}
	return all, err
}

// managedSettings returns the file in which an administrator restricts Claude Code or Codex.
func managedSettings(goos string, getenv func(string) string, client string) string {
	switch {
	case client == codex && goos == "windows":
		return getenv("ProgramData") + `\OpenAI\Codex\requirements.toml`
	case client == codex:
		return "/etc/codex/requirements.toml"
	case goos == "windows":
		return getenv("ProgramFiles") + `\ClaudeCode\managed-settings.json`
	case goos == "darwin":
		return "/Library/Application Support/ClaudeCode/managed-settings.json"
	}
	return "/etc/claude-code/managed-settings.json"
}

// check returns an error if any list that holds for an entry would judge it otherwise once it is moved.
func (all policies) check(p place, before, after endpoint) error {
	for _, project := range slices.Sorted(maps.Keys(all)) {
		lists := all[project]
		if len(lists) == 0 || p.project != "" && project != p.project && all[p.project] != nil {
			continue
		}
		was, errBefore := lists.allows(p.name(), before)
		will, errAfter := lists.allows(p.name(), after)
		switch {
		case errBefore != nil:
			return errBefore
		case errAfter != nil || was != will:
			return errors.New("the client's lists of allowed and denied servers go by its command or URL")
		}
	}
	return nil
}
