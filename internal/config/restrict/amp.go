package restrict

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
)

func applyAmp(in settings, s Server, o *Offer) {
	for _, rule := range in.rules(in.setting("amp.tools.disable")) {
		o.hide(ampGlobs(in, s.ListedAs, rule, rule.Text)...)
	}
	if f := in.setting("amp.tools.enable"); f.Set() {
		var globs []string
		for _, rule := range in.rules(f) {
			globs = append(globs, ampGlobs(in, s.ListedAs, rule, rule.Text)...)
		}
		o.narrow(f, globs)
	}

	// In both lists of permissions the first rule that matches decides.
	var verdicts []verdict
	for _, rule := range slices.Backward(in.ruleObjects(in.setting("amp.permissions"))) {
		action := tree.Fold(strings.Join(rule.Get("action").Scalars(), ""))
		allow, conditional := action == "allow" || action == "ask", rule.Get("matches") != nil || rule.Get("context") != nil
		pattern := strings.Join(rule.Get("tool").Scalars(), "")
		if !allow && (!rule.Get("tool").Is(tree.Scalar) || strings.HasPrefix(pattern, "/")) {
			in.Fail(rule, `needs a "tool" that is a name or a glob`)
		}
		if !strings.HasPrefix(pattern, "mcp_") && !strings.HasPrefix(pattern, "*") || allow && conditional {
			continue
		}
		globs := ampGlobs(in, s.ListedAs, rule, pattern)
		if conditional && len(globs) > 0 {
			in.Note(rule, conditionDropped)
		}
		verdicts = append(verdicts, verdict{rule, globs, allow})
	}
	o.applyInOrder(verdicts)

	decided := false
	for _, rule := range in.ruleObjects(in.setting("amp.mcpPermissions")) {
		allow := slices.Equal(rule.Get("action").Scalars(), []string{"allow"})
		if in.track(rule, "", matchesAmpServer(s, rule.Get("matches"), !allow)) && !decided {
			decided = true
			if !allow {
				o.disableBy(rule)
			}
		}
	}
}

// ampGlobs returns the tools that a pattern names, as "mcp__server__tool" or by their own name.
func ampGlobs(in settings, listedAs string, rule field.Field, pattern string) []string {
	if strings.HasPrefix(pattern, "builtin:") {
		return nil
	}
	server := sanitized(listedAs)
	globs := in.toolGlobs(rule, pattern, "mcp__"+listedAs+"__", "mcp__"+server+"__", "mcp__"+strings.ReplaceAll(server, "-", "_")+"__")
	if strings.HasPrefix(pattern, "mcp_") {
		in.track(rule, pattern, len(globs) > 0)
		return loose(globs)
	}
	return append(loose(globs), pattern)
}

// matchesAmpServer tests a rule's conditions. One that cannot be tested counts as inDoubt.
func matchesAmpServer(s Server, conditions *tree.Node, inDoubt bool) bool {
	if !conditions.Is(tree.Object) {
		return inDoubt
	}
	ep := s.Endpoint
	texts := map[string][]string{"url": nil, "command": nil, "args": nil}
	if args := strings.Join(ep.Args, " "); ep.Command != "" {
		texts["command"] = append(s.Value.Get("command").Scalars(), ep.Command, ep.Command+" "+args)
		texts["args"] = []string{args}
	} else {
		texts["url"] = []string{ep.URL}
	}
	for _, m := range conditions.Members {
		candidates, known := texts[tree.Fold(m.Key)]
		patterns := m.Value.Scalars()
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
