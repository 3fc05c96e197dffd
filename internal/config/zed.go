package config

import "strings"

// readZedRules applies the tool permissions, which name a tool as "mcp:server:tool".
func (e *entry) readZedRules() {
	var allowed []string
	tools := e.setting("agent.tool_permissions.tools")
	for _, m := range e.members(tools, exact) {
		if !strings.HasPrefix(m.key, "mcp:") {
			continue
		}
		rule := field{m.value, tools.path}
		tool, matches := strings.CutPrefix(m.key, "mcp:"+e.src.listedAs+":")
		if !e.track(rule, m.key, matches) {
			continue
		}
		action, patterns := m.value.get("default"), m.value.get("always_deny")
		switch {
		case patterns.is(list) && len(patterns.items) > 0:
			e.note(rule, conditionDropped)
			e.hide(globEscapes.Replace(tool))
		case !m.value.is(object) || zedDenies(action):
			e.hide(globEscapes.Replace(tool))
		case action.is(scalar):
			allowed = append(allowed, globEscapes.Replace(tool))
		}
	}
	if f := e.setting("agent.tool_permissions.default"); zedDenies(f.node) {
		e.narrow(f, allowed)
	}
}

func zedDenies(action *node) bool {
	return action != nil && !action.is(null) && fold(action.text) != "allow" && fold(action.text) != "confirm"
}
