package config

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/glob"
)

// readRestrictions honours whatever keeps a server or a tool from being used.
// Where several keys restrict, all of them apply.
func (e *entry) readRestrictions() {
	disabled, enabled := e.flag(e.keys.take("disabled"), false), e.flag(e.keys.take("enabled"), true)
	e.spec.Disabled = disabled || !enabled
	e.readToolLists()
	e.readSwitches()
	// Rules apply wherever they are found, so that a dialect taken for another loses none.
	e.readClaudeRules()
	e.readGeminiRules()
	e.readOpencodeRules()
	e.readAllowedDomains()
	e.readZedRules()
	e.readCrushRules()
	e.readAgentRules()
	e.readKiroPermissions()
	e.readAmpRules()
	e.readSMGPolicy()
	e.readVSCodeLists()
	view := &e.spec.View
	if slices.Contains(view.Exclude, "*") { // nothing is left for a loose glob to decide
		view.Include, view.Exclude = strict(view.Include), strict(view.Exclude)
	}
	view.Include, view.Exclude = sortedSet(view.Include), sortedSet(view.Exclude)
}

// readSwitches applies the settings with which Gemini CLI, VS Code and Zed turn MCP off.
func (e *entry) readSwitches() {
	for _, f := range []field{e.setting("admin.mcp.enabled"), e.setting("chat.mcp.enabled")} {
		if !e.flag(f, true) {
			e.disableBy(f)
		}
	}
	if f := e.setting("chat.mcp.access"); f.set() && e.word(f) != "all" {
		e.disableBy(f)
	}
	if f := e.setting("disable_ai"); e.flag(f, false) {
		e.disableBy(f)
	}
}

// isOn reports whether a setting is there and is neither false nor empty.
func isOn(n *node) bool {
	if value, ok := truth(n); ok {
		return value
	}
	return n.is(object) || n.is(list) || n.is(scalar) && n.text != ""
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
	view.Exclude = strict(e.names(e.keys.take("excludeTools")))
	for _, key := range []string{"disallowedTools", "deniedTools", "blockedTools"} {
		e.hide(strict(e.names(e.keys.take(key)))...)
	}
	denied := e.keys.take("disabledTools")
	if names := e.names(denied); slices.Contains(names, "*") {
		e.hide("*")
	} else {
		e.hide(e.literals(denied, names)...)
	}

	include := e.keys.take("includeTools")
	if e.doc.dialect.name == gemini {
		// The key is Gemini CLI's own here, and it reads "name(...)" as "name".
		names := e.names(include)
		for i, name := range names {
			names[i], _, _ = strings.Cut(name, "(")
		}
		e.allowOnly(include, names)
	} else {
		view.Include = strict(e.names(include))
	}
	for _, key := range []string{"enabled_tools", "available_tools", "allowedTools", "tools"} {
		f := e.keys.take(key)
		if key == "tools" && f.is(object) {
			e.readToolTable(f)
			continue
		}
		names := e.names(f)
		allowsAll := key == "tools" && slices.Contains(names, "*") || len(names) == 0 && e.doc.dialect.emptyListAllowsAll
		if !allowsAll {
			e.allowOnly(f, names)
		}
	}
	if view.Include != nil && len(view.Include) == 0 {
		e.note(field{e.src.value, "the allow list"}, "is empty, so no tool is offered")
	}
}

// readToolTable hides the tools that a table of settings by tool turns off.
func (e *entry) readToolTable(table field) {
	for _, m := range e.members(table, exact) {
		f := table.child(m)
		on, isFlag := truth(f.node)
		if isFlag && !on || !e.flag(field{f.get("enabled"), f.path + ".enabled"}, true) || isOn(f.get("disabled")) {
			e.hide(m.key)
		} else {
			e.note(f, "is ignored; use includeTools or excludeTools")
		}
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
