package config

import (
	"slices"
	"strings"
)

func (e *entry) readAmpRules() {
	for _, rule := range e.rules(e.setting("amp.tools.disable")) {
		e.hide(e.ampGlobs(rule, rule.text)...)
	}
	if f := e.setting("amp.tools.enable"); f.set() {
		var globs []string
		for _, rule := range e.rules(f) {
			globs = append(globs, e.ampGlobs(rule, rule.text)...)
		}
		e.narrow(f, globs)
	}

	// In both lists of permissions the first rule that matches decides.
	var verdicts []verdict
	for _, rule := range slices.Backward(e.ruleObjects(e.setting("amp.permissions"))) {
		action := fold(strings.Join(rule.get("action").scalars(), ""))
		allow, conditional := action == "allow" || action == "ask", rule.get("matches") != nil || rule.get("context") != nil
		pattern := strings.Join(rule.get("tool").scalars(), "")
		if !allow && (!rule.get("tool").is(scalar) || strings.HasPrefix(pattern, "/")) {
			e.fail(rule, `needs a "tool" that is a name or a glob`)
		}
		if !strings.HasPrefix(pattern, "mcp_") && !strings.HasPrefix(pattern, "*") || allow && conditional {
			continue
		}
		globs := e.ampGlobs(rule, pattern)
		if conditional && len(globs) > 0 {
			e.note(rule, conditionDropped)
		}
		verdicts = append(verdicts, verdict{rule, globs, allow})
	}
	e.applyInOrder(verdicts)

	decided := false
	for _, rule := range e.ruleObjects(e.setting("amp.mcpPermissions")) {
		allow := slices.Equal(rule.get("action").scalars(), []string{"allow"})
		if e.track(rule, "", e.matchesAmpServer(rule.get("matches"), !allow)) && !decided {
			decided = true
			if !allow {
				e.disableBy(rule)
			}
		}
	}
}

// ampGlobs returns the tools that a pattern names, as "mcp__server__tool" or by their own name.
func (e *entry) ampGlobs(rule field, pattern string) []string {
	if strings.HasPrefix(pattern, "builtin:") {
		return nil
	}
	server := sanitized(e.src.listedAs)
	globs := e.toolGlobs(rule, pattern, "mcp__"+e.src.listedAs+"__", "mcp__"+server+"__", "mcp__"+strings.ReplaceAll(server, "-", "_")+"__")
	if strings.HasPrefix(pattern, "mcp_") {
		e.track(rule, pattern, len(globs) > 0)
		return loose(globs)
	}
	return append(loose(globs), pattern)
}

// matchesAmpServer tests a rule's conditions. One that cannot be tested counts as inDoubt.
func (e *entry) matchesAmpServer(conditions *node, inDoubt bool) bool {
	if !conditions.is(object) {
		return inDoubt
	}
	ep := &e.spec.Endpoint
	texts := map[string][]string{"url": nil, "command": nil, "args": nil}
	if args := strings.Join(ep.Args, " "); ep.Command != "" {
		texts["command"] = append(e.src.value.get("command").scalars(), ep.Command, ep.Command+" "+args)
		texts["args"] = []string{args}
	} else {
		texts["url"] = []string{ep.URL}
	}
	for _, m := range conditions.members {
		candidates, known := texts[fold(m.key)]
		patterns := m.value.scalars()
		matches := slices.ContainsFunc(patterns, func(pattern string) bool {
			if len(pattern) > 1 && pattern[0] == '/' && strings.HasSuffix(pattern, "/") { // a regular expression
				return inDoubt && len(candidates) > 0
			}
			return slices.ContainsFunc(candidates, func(text string) bool { return matchesText(pattern, text) })
		})
		if !matches && (!inDoubt || known && len(patterns) > 0) {
			return false
		}
	}
	return true
}
