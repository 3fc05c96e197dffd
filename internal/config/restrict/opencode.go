package restrict

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/dialect"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// opencodeTools are opencode's own, so a rule for one is not expected to match a server.
var opencodeTools = strings.Fields(`bash read write edit multiedit patch apply_patch glob grep list ls lsp task skill question batch
	todoread todowrite webfetch websearch codesearch external_directory doom_loop plan_enter plan_exit`)

// applyOpencode applies the top-level globs over "server_tool", of which the last counts.
func applyOpencode(in settings, s Server, o *Offer) {
	var verdicts []verdict
	tools, permission := in.setting("tools"), in.setting("permission")
	if in.dialect.Name != dialect.Opencode && in.dialect.Name != dialect.Crush {
		tools = field.Field{} // other clients have a key of this name
	}
	if permission.Is(tree.Scalar) {
		permission.Node = &tree.Node{Kind: tree.Object, Members: []tree.Member{{Key: "*", Line: permission.Line, Value: permission.Node}}}
	}
	// opencode merges the two objects, so a key that comes again keeps its first place.
	var patterns []string
	rules := map[string]field.Field{}
	for _, table := range []field.Field{tools, permission} {
		if !table.Is(tree.Object) {
			in.Members(table, tree.Exact) // for its fault
			continue
		}
		for _, m := range table.Members {
			pattern := strings.TrimSpace(tree.Visible(m.Key))
			if !rules[pattern].Set() && !slices.Contains(opencodeTools, pattern) {
				patterns = append(patterns, pattern)
			}
			rules[pattern] = table.Child(m)
		}
	}
	for _, pattern := range patterns {
		rule := rules[pattern]
		globs := in.toolGlobs(rule, pattern, sanitized(s.ListedAs)+"_", s.ListedAs+"_")
		// Allowing everything is the usual start of a list, and undoes no other rule.
		if allow := opencodeAllows(rule.Node); in.track(rule, "", len(globs) > 0) && (!allow || pattern != "*") {
			verdicts = append(verdicts, verdict{rule, loose(globs), allow})
		}
	}
	o.applyInOrder(verdicts)
}

// opencodeAllows reads a rule's action, or its actions by argument. What is not known denies.
func opencodeAllows(action *tree.Node) bool {
	if action.Is(tree.Object) {
		return !slices.ContainsFunc(action.Members, func(m tree.Member) bool { return !opencodeAllows(m.Value) })
	}
	on, _ := tree.Truth(action)
	return on || action.Is(tree.Scalar) && (tree.Fold(action.Text) == "allow" || tree.Fold(action.Text) == "ask")
}
