package config

import (
	"slices"
	"strings"
)

// opencodeTools are opencode's own, so a rule for one is not expected to match a server.
var opencodeTools = strings.Fields(`bash read write edit multiedit patch apply_patch glob grep list ls lsp task skill question batch
	todoread todowrite webfetch websearch codesearch external_directory doom_loop plan_enter plan_exit`)

// readOpencodeRules applies the top-level globs over "server_tool", of which the last counts.
func (e *entry) readOpencodeRules() {
	var verdicts []verdict
	tools, permission := e.setting("tools"), e.setting("permission")
	if e.doc.dialect.name != opencode && e.doc.dialect.name != crush {
		tools = field{} // other clients have a key of this name
	}
	if permission.is(scalar) {
		permission.node = &node{kind: object, members: []member{{"*", permission.line, permission.node}}}
	}
	// opencode merges the two objects, so a key that comes again keeps its first place.
	var patterns []string
	rules := map[string]field{}
	for _, table := range []field{tools, permission} {
		if !table.is(object) {
			e.members(table, exact) // for its fault
			continue
		}
		for _, m := range table.members {
			pattern := strings.TrimSpace(visible.Replace(m.key))
			if !rules[pattern].set() && !slices.Contains(opencodeTools, pattern) {
				patterns = append(patterns, pattern)
			}
			rules[pattern] = table.child(m)
		}
	}
	for _, pattern := range patterns {
		rule := rules[pattern]
		globs := e.toolGlobs(rule, pattern, sanitized(e.src.listedAs)+"_", e.src.listedAs+"_")
		// Allowing everything is the usual start of a list, and undoes no other rule.
		if allow := opencodeAllows(rule.node); e.track(rule, "", len(globs) > 0) && (!allow || pattern != "*") {
			verdicts = append(verdicts, verdict{rule, loose(globs), allow})
		}
	}
	e.applyInOrder(verdicts)
}

// opencodeAllows reads a rule's action, or its actions by argument. What is not known denies.
func opencodeAllows(action *node) bool {
	if action.is(object) {
		return !slices.ContainsFunc(action.members, func(m member) bool { return !opencodeAllows(m.value) })
	}
	on, _ := truth(action)
	return on || action.is(scalar) && (fold(action.text) == "allow" || fold(action.text) == "ask")
}
