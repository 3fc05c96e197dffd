package config

import (
	"net/url"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/glob"
)

// readRestrictions honours whatever keeps a server or a tool from being used.
// Where several keys restrict, all of them apply.
func (e *entry) readRestrictions() {
	disabled, enabled := e.flag(e.keys.take("disabled"), false), e.flag(e.keys.take("enabled"), true)
	e.spec.Disabled = disabled || !enabled
	if toggle, rules := e.keys.take("sandboxEnabled"), e.keys.take("sandbox"); e.flag(toggle, false) {
		e.refuseSandbox(toggle)
	} else if !toggle.set() && isOn(rules.node) {
		e.refuseSandbox(rules)
	}
	e.readToolLists()
	e.readServerLists()
	e.readClaudePermissions()
	e.readAllowedDomains()
	switch e.doc.dialect.name {
	case gemini:
		e.readGeminiSettings()
	case opencode:
		e.readOpencodeRules()
	}
	view := &e.spec.View
	view.Include, view.Exclude = sortedSet(view.Include), sortedSet(view.Exclude)
}

// isOn reports whether a setting is there and is neither false nor empty.
func isOn(n *node) bool {
	if value, ok := truth(n); ok {
		return value
	}
	return n.is(object) || n.is(list) || n.is(scalar) && n.text != ""
}

func (e *entry) refuseSandbox(f field) {
	e.fail(f, "asks for a sandbox, which toolberth cannot enforce; run the server in a container and remove the key")
}

var globEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`)

// names returns a list of tool names or globs: nil if f is absent, and empty but
// not nil if the list is.
func (e *entry) names(f field) []string {
	if !f.set() {
		return nil
	}
	names := []string{}
	for _, item := range e.items(f) {
		name := e.word(e.retyped(item))
		if strings.Contains(name, "${") {
			e.fail(item, "cannot use a variable")
			continue
		}
		if f.is(scalar) && strings.ContainsAny(name, ",; ") {
			e.fail(f, `must be a list, such as ["a", "b"]`)
		}
		names = append(names, name)
	}
	return names
}

func (e *entry) literals(f field, names []string) []string {
	globs := slices.Clone(names)
	for i, name := range names {
		if globs[i] = globEscapes.Replace(name); globs[i] != name {
			e.note(f, `holds exact names, so "*" and "?" in it stand for themselves`)
		}
	}
	return globs
}

func (e *entry) readToolLists() {
	view := &e.spec.View
	view.Exclude = e.names(e.keys.take("excludeTools"))
	denied := e.keys.take("disabledTools")
	view.Exclude = append(view.Exclude, e.literals(denied, e.names(denied))...)

	include := e.keys.take("includeTools")
	if e.doc.dialect.name == gemini {
		// The key is Gemini CLI's own here, and it reads "name(...)" as "name".
		names := e.names(include)
		for i, name := range names {
			names[i], _, _ = strings.Cut(name, "(")
		}
		e.allowOnly(include, names)
	} else {
		view.Include = e.names(include)
	}
	for _, key := range []string{"enabled_tools", "allowedTools", "tools"} {
		f := e.keys.take(key)
		if key == "tools" && f.is(object) {
			e.note(f, "is ignored; use includeTools or excludeTools")
		} else if names := e.names(f); key != "tools" || !slices.Contains(names, "*") {
			e.allowOnly(f, names)
		}
	}
	if view.Include != nil && len(view.Include) == 0 {
		e.note(field{e.src.value, "the allow list"}, "is empty, so no tool is offered")
	}
}

// allowOnly narrows the view to those of the named tools that it offers so far.
func (e *entry) allowOnly(f field, names []string) {
	if names == nil {
		return
	}
	view := &e.spec.View
	if view.Include != nil {
		names = slices.DeleteFunc(names, func(name string) bool { return !glob.Match(view.Include, name) })
	}
	view.Include = e.literals(f, names)
}

// setting returns a value from outside the entry, by its dotted path.
func (e *entry) setting(path string) field {
	return field{e.doc.top.get(strings.Split(path, ".")...), path}
}

func (e *entry) disableBy(f field) {
	e.spec.Disabled = true
	e.note(f, "disables this server")
}

// readServerLists applies the lists of servers in Gemini CLI's and Claude Code's settings.
func (e *entry) readServerLists() {
	for _, f := range []field{
		e.setting("mcp.excluded"), e.setting("excludeMCPServers"), e.setting("disabledMcpServers"), e.setting("disabledMcpjsonServers"),
		{e.src.project.get("disabledMcpServers"), "the project's disabledMcpServers"},
	} {
		if slices.Contains(f.scalars(), e.src.listedAs) {
			e.disableBy(f)
		}
	}
	for _, f := range []field{e.setting("mcp.allowed"), e.setting("allowMCPServers")} {
		if (f.is(list) || f.is(scalar)) && !slices.Contains(f.scalars(), e.src.listedAs) {
			e.disableBy(f)
		}
	}
}

// readClaudePermissions applies deny rules such as "mcp__server__tool".
func (e *entry) readClaudePermissions() {
	f, server := e.setting("permissions.deny"), "mcp__"+e.src.listedAs
	for _, rule := range f.scalars() {
		if rule == server || rule == "mcp__*" {
			e.disableBy(f)
		} else if tool, ok := strings.CutPrefix(rule, server+"__"); ok {
			e.spec.View.Exclude = append(e.spec.View.Exclude, tool)
		}
	}
}

// readAllowedDomains applies LibreChat's list of the hosts that may be dialled.
func (e *entry) readAllowedDomains() {
	f := e.setting("mcpSettings.allowedDomains")
	u, err := url.Parse(e.spec.Endpoint.URL)
	if len(f.scalars()) == 0 || err != nil || u.Host == "" {
		return
	}
	host := strings.ToLower(u.Hostname())
	forms := []string{host, "." + host, strings.ToLower(u.Host), u.Scheme + "://" + host, u.Scheme + "://" + strings.ToLower(u.Host)}
	for _, domain := range f.scalars() {
		if slices.ContainsFunc(forms, func(form string) bool { return glob.Match([]string{strings.ToLower(domain)}, form) }) {
			return
		}
	}
	e.fail(f, "does not list this server's host")
}

func (e *entry) readGeminiSettings() {
	for _, f := range []field{e.setting("sandbox"), e.setting("tools.sandbox")} {
		if isOn(f.node) && e.spec.Endpoint.Transport == events.Stdio {
			e.refuseSandbox(f)
		}
	}
	for _, name := range append(e.setting("excludeTools").scalars(), e.setting("tools.exclude").scalars()...) {
		e.spec.View.Exclude = append(e.spec.View.Exclude, globEscapes.Replace(strings.TrimPrefix(name, e.src.listedAs+"__")))
	}
}

// readOpencodeRules applies the top-level globs over "server_tool" that turn
// tools off. A rule that turns some back on is not followed, and is reported.
func (e *entry) readOpencodeRules() {
	var allowing []field
	before := len(e.spec.View.Exclude)
	for _, rules := range []field{e.setting("tools"), e.setting("permission")} {
		members, _ := rules.distinct(exact)
		for _, m := range members {
			globs := globsAfter(m.key, e.src.listedAs+"_")
			if on, ok := truth(m.value); ok && !on || slices.Contains(m.value.scalars(), "deny") {
				e.spec.View.Exclude = append(e.spec.View.Exclude, globs...)
			} else if len(globs) > 0 {
				allowing = append(allowing, rules.child(m))
			}
		}
	}
	if len(e.spec.View.Exclude) > before {
		for _, f := range allowing {
			e.note(f, "does not bring back tools that another rule turns off; use includeTools")
		}
	}
}

// globsAfter returns globs that match exactly the names for which pattern matches
// prefix+name.
func globsAfter(pattern, prefix string) []string {
	var globs []string
	for i := range len(pattern) {
		// The prefix either ends just before pattern[i], or inside a star there.
		head := pattern[:i]
		if pattern[i] == '*' {
			head += "*"
		}
		if glob.Match([]string{head}, prefix) {
			globs = append(globs, pattern[i:])
		}
	}
	return globs
}
