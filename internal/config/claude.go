package config

import (
	"errors"
	"io/fs"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

// readClaudeRules applies the file's own rules, and those of the settings that
// Claude Code reads beside its two files of servers.
func (e *entry) readClaudeRules() {
	allowLists := []field{e.applyClaudeSettings(e.doc.top, "", e.track)}
	// These lists also name the servers of other files.
	untracked := func(_ field, _ string, matches bool) bool { return matches }
	if f := (field{e.src.project.get("disabledMcpServers"), "the project's disabledMcpServers"}); slices.Contains(f.scalars(), e.src.listedAs) {
		e.disableBy(f)
	}
	for _, path := range e.claudeSettingsPaths() {
		e.doc.reads = append(e.doc.reads, path)
		data, err := readRegular(path)
		var top *node
		if err == nil {
			top, _, err = parseTree(".json", data)
		}
		if err == nil {
			allowLists = append(allowLists, e.applyClaudeSettings(top, path+": ", untracked))
		} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errEmpty) {
			e.fail(field{path: path}, "may restrict this server, and cannot be read: %v", err)
		}
	}
	// The lists of allowed servers in all the files count as one.
	var allowed []field
	for _, f := range allowLists {
		allowed = append(allowed, e.ruleObjects(f)...)
	}
	if i := slices.IndexFunc(allowLists, field.set); i >= 0 && !e.claudeAllows(allowed) {
		e.disableBy(allowLists[i])
	}
}

func (e *entry) claudeSettingsPaths() []string {
	if e.doc.dialect.name != claude || e.doc.name != ".mcp.json" && e.doc.name != ".claude.json" {
		return nil
	}
	paths := []string{filepath.Join(e.src.base, ".claude", "settings.json"), filepath.Join(e.src.base, ".claude", "settings.local.json")}
	if e.doc.Home != "" {
		paths = append(paths, filepath.Join(e.doc.Home, ".claude", "settings.json"))
	}
	return sortedSet(paths)
}

// applyClaudeSettings applies what one file denies, and returns its list of allowed servers.
func (e *entry) applyClaudeSettings(top *node, origin string, track func(field, string, bool) bool) field {
	setting := func(path string) field { return field{settingOf(top, path).node, origin + path} }
	for _, key := range []string{"disabledMcpServers", "disabledMcpjsonServers"} {
		if key == "disabledMcpjsonServers" && origin != "" && e.doc.name != ".mcp.json" {
			continue
		}
		for _, rule := range e.rules(setting(key)) {
			if track(rule, rule.text, sanitized(rule.text) == sanitized(e.src.listedAs)) {
				e.disableBy(setting(key))
			}
		}
	}
	servers := []string{"mcp__" + sanitized(e.src.listedAs), "mcp__" + e.src.listedAs}
	for _, rule := range e.rules(setting("permissions.deny")) {
		pattern, _, conditional := strings.Cut(rule.text, "(")
		if !strings.HasPrefix(strings.ToLower(pattern), "mcp") && !strings.Contains(pattern, "*") {
			continue // one of Claude Code's own tools
		}
		whole := slices.Contains(servers, pattern) || pattern == "mcp__*"
		globs := e.toolGlobs(rule, pattern, servers[0]+"__", servers[1]+"__")
		switch {
		case !track(rule, pattern, whole || len(globs) > 0):
			continue
		case whole:
			e.disableBy(setting("permissions.deny"))
		default:
			e.hide(loose(globs)...)
		}
		if conditional {
			e.note(rule, conditionDropped)
		}
	}
	for _, rule := range e.ruleObjects(setting("deniedMcpServers")) {
		if track(rule, "", e.matchesServer(rule, matchesURL)) {
			e.disableBy(rule)
		}
	}
	return setting("allowedMcpServers")
}

// claudeAllows lets a name count only while no rule gives a command, or for a remote server a URL.
func (e *entry) claudeAllows(rules []field) bool {
	key := "serverUrl"
	if e.spec.Endpoint.Command != "" {
		key = "serverCommand"
	}
	if !slices.ContainsFunc(rules, func(rule field) bool { return rule.get(key) != nil }) {
		key = "serverName"
	}
	return slices.ContainsFunc(rules, func(rule field) bool { return rule.get(key) != nil && e.matchesServer(rule, matchesURL) })
}

// matchesServer tests a rule of Claude Code's or VS Code's lists of servers.
func (e *entry) matchesServer(rule field, matchURL func(pattern, address string) bool) bool {
	ep := &e.spec.Endpoint
	// A rule's variables are not the entry's own, and leave no trace in it.
	trial := entry{doc: e.doc, src: e.src, origins: map[string]string{}}
	name, command, address := rule.get("serverName"), rule.get("serverCommand"), rule.get("serverUrl")
	switch {
	case name.is(scalar):
		return name.text == e.src.listedAs
	case command.is(list):
		written := append(e.src.value.get("command").scalars(), e.src.value.get("args").scalars()...)
		expanded := command.scalars()
		for i, word := range expanded {
			expanded[i] = trial.replace(rule, word, braced)
		}
		return slices.Equal(command.scalars(), written) || slices.Equal(expanded, append([]string{ep.Command}, ep.Args...))
	case address.is(scalar):
		return matchURL(trial.replace(rule, address.text, braced), ep.URL)
	}
	e.fail(rule, `needs "serverName", "serverCommand" or "serverUrl"`)
	return false
}

// matchesURL matches origin and path apart, so that a star in a host cannot reach
// into the path. A pattern with no path matches any.
func matchesURL(pattern, address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return false
	}
	scheme, rest, ok := strings.Cut(pattern, "://")
	if !ok {
		return matchesText(pattern, address)
	}
	host, path, hasPath := strings.Cut(rest, "/")
	return matchesText(strings.ToLower(scheme), u.Scheme) && matchesText(strings.ToLower(host), strings.TrimSuffix(strings.ToLower(u.Host), ".")) &&
		(!hasPath || matchesText("/"+path, u.RequestURI()))
}
