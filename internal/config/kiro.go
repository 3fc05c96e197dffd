package config

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/glob"
)

// readKiroPermissions applies an agent's rules that deny, which no other rule can undo.
func (e *entry) readKiroPermissions() {
	for _, rule := range e.ruleObjects(e.setting("permissions.rules")) {
		capability, effect := fold(strings.Join(rule.get("capability").scalars(), "")), fold(strings.Join(rule.get("effect").scalars(), ""))
		if capability != "mcp" && capability != "all" || slices.Contains([]string{"allow", "ask", "evaluate"}, effect) {
			continue
		}
		denied, spared := []string{"*"}, e.kiroGlobs(field{rule.get("exclude"), rule.path + ".exclude"})
		if match := (field{rule.get("match"), rule.path + ".match"}); len(e.rules(match)) > 0 {
			denied = e.kiroGlobs(match)
		}
		switch {
		case !e.track(rule, "", len(denied) > 0) || slices.Contains(spared, "*"):
		case slices.Contains(denied, "*"):
			e.narrow(rule, spared)
		default:
			e.hide(denied...)
			if len(spared) > 0 {
				e.note(rule, `hides what its "exclude" names too; use excludeTools`)
			}
		}
	}
}

// kiroGlobs returns the tools of this server that a list names as "server/tool" or "server".
func (e *entry) kiroGlobs(list field) []string {
	var globs []string
	for _, rule := range e.rules(list) {
		pattern, name := strings.ReplaceAll(rule.text, "**", "*"), e.src.listedAs
		if strings.ContainsAny(pattern, "{[") {
			e.fail(rule, `can have only "*" and "?" as wildcards`)
		}
		if glob.Match([]string{pattern}, name) {
			globs = append(globs, "*")
		}
		globs = append(globs, e.toolGlobs(rule, pattern, name+"/", "@"+name+"/")...)
	}
	return globs
}
