package restrict

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/dialect"
	"github.com/toolberth/toolberth/internal/config/disk"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// applyClaude applies the file's own rules, and those of the settings that
// Claude Code reads beside its two files of servers.
func applyClaude(in settings, s Server, o *Offer) {
	allowLists := []field.Field{applyClaudeSettings(in, s, o)}
	if f := field.At(s.Project.Get("disabledMcpServers"), "the project's disabledMcpServers"); slices.Contains(f.Scalars(), s.ListedAs) {
		o.disableBy(f)
	}
	for _, path := range claudeSettingsPaths(in, s.Scope) {
		s.Scope.DependOn(path)
		data, err := disk.ReadRegular(path)
		var top *tree.Node
		if err == nil {
			top, _, err = tree.Parse(".json", data)
		}
		if err == nil {
			allowLists = append(allowLists, applyClaudeSettings(in.beside(path, top), s, o))
		} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, tree.ErrEmpty) {
			in.Fail(field.Field{Path: path}, "may restrict this server, and cannot be read: %v", err)
		}
	}
	// The lists of allowed servers in all the files count as one.
	var allowed []field.Field
	for _, f := range allowLists {
		allowed = append(allowed, in.ruleObjects(f)...)
	}
	if i := slices.IndexFunc(allowLists, field.Field.Set); i >= 0 && !claudeAllows(in, s, allowed) {
		o.disableBy(allowLists[i])
	}
}

func claudeSettingsPaths(in settings, scope expand.Scope) []string {
	if in.dialect.Name != dialect.Claude || in.fileName != ".mcp.json" && in.fileName != ".claude.json" {
		return nil
	}
	paths := []string{filepath.Join(scope.Base, ".claude", "settings.json"), filepath.Join(scope.Base, ".claude", "settings.local.json")}
	if scope.Home != "" {
		paths = append(paths, filepath.Join(scope.Home, ".claude", "settings.json"))
	}
	return field.SortedSet(paths)
}

// applyClaudeSettings applies what one file denies, and returns its list of allowed servers.
func applyClaudeSettings(in settings, s Server, o *Offer) field.Field {
	for _, key := range []string{"disabledMcpServers", "disabledMcpjsonServers"} {
		if key == "disabledMcpjsonServers" && in.origin != "" && in.fileName != ".mcp.json" {
			continue
		}
		for _, rule := range in.rules(in.setting(key)) {
			if in.track(rule, rule.Text, sanitized(rule.Text) == sanitized(s.ListedAs)) {
				o.disableBy(in.setting(key))
			}
		}
	}
	servers := []string{"mcp__" + sanitized(s.ListedAs), "mcp__" + s.ListedAs}
	for _, rule := range in.rules(in.setting("permissions.deny")) {
		pattern, _, conditional := strings.Cut(rule.Text, "(")
		if !strings.HasPrefix(strings.ToLower(pattern), "mcp") && !strings.Contains(pattern, "*") {
			continue // one of Claude Code's own tools
		}
		whole := slices.Contains(servers, pattern) || pattern == "mcp__*"
		globs := in.toolGlobs(rule, pattern, servers[0]+"__", servers[1]+"__")
		switch {
		case !in.track(rule, pattern, whole || len(globs) > 0):
			continue
		case whole:
			o.disableBy(in.setting("permissions.deny"))
		default:
			o.hide(loose(globs)...)
		}
		if conditional {
			in.Note(rule, conditionDropped)
		}
	}
	for _, rule := range in.ruleObjects(in.setting("deniedMcpServers")) {
		if in.track(rule, "", matchesServer(in, s, rule, matchesURL)) {
			o.disableBy(rule)
		}
	}
	return in.setting("allowedMcpServers")
}

// claudeAllows lets a name count only while no rule gives a command, or for a remote server a URL.
func claudeAllows(in settings, s Server, rules []field.Field) bool {
	key := "serverUrl"
	if s.Endpoint.Command != "" {
		key = "serverCommand"
	}
	if !slices.ContainsFunc(rules, func(rule field.Field) bool { return rule.Get(key) != nil }) {
		key = "serverName"
	}
	return slices.ContainsFunc(rules, func(rule field.Field) bool { return rule.Get(key) != nil && matchesServer(in, s, rule, matchesURL) })
}
