package restrict

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/glob"
)

// applyKiro applies an agent's rules that deny, which no other rule can undo.
func applyKiro(in settings, s Server, o *Offer) {
	for _, rule := range in.ruleObjects(in.setting("permissions.rules")) {
		capability, effect := tree.Fold(strings.Join(rule.Get("capability").Scalars(), "")), tree.Fold(strings.Join(rule.Get("effect").Scalars(), ""))
		if capability != "mcp" && capability != "all" || slices.Contains([]string{"allow", "ask", "evaluate"}, effect) {
			continue
		}
		denied, spared := []string{"*"}, kiroGlobs(in, s.ListedAs, rule.Key("exclude"))
		if match := rule.Key("match"); len(in.rules(match)) > 0 {
			denied = kiroGlobs(in, s.ListedAs, match)
		}
		switch {
		case !in.track(rule, "", len(denied) > 0) || slices.Contains(spared, "*"):
		case slices.Contains(denied, "*"):
			o.narrow(rule, spared)
		default:
			o.hide(denied...)
			if len(spared) > 0 {
				in.Note(rule, `hides what its "exclude" names too; use excludeTools`)
			}
		}
	}
}

// kiroGlobs returns the tools of this server that a list names as "server/tool" or "server".
func kiroGlobs(in settings, listedAs string, list field.Field) []string {
	var globs []string
	for _, rule := range in.rules(list) {
		pattern := strings.ReplaceAll(rule.Text, "**", "*")
		if strings.ContainsAny(pattern, "{[") {
			in.Fail(rule, `can have only "*" and "?" as wildcards`)
		}
		if glob.Match([]string{pattern}, listedAs) {
			globs = append(globs, "*")
		}
		globs = append(globs, in.toolGlobs(rule, pattern, listedAs+"/", "@"+listedAs+"/")...)
	}
	return globs
}
