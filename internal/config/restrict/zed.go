package restrict

import (
	"strings"

	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/glob"
)

// applyZed applies the tool permissions, which name a tool as "mcp:server:tool".
func applyZed(in settings, s Server, o *Offer) {
	var allowed []string
	tools := in.setting("agent.tool_permissions.tools")
	for _, m := range in.Members(tools, tree.Exact) {
		if !strings.HasPrefix(m.Key, "mcp:") {
			continue
		}
		rule := field.At(m.Value, tools.Path)
		tool, matches := strings.CutPrefix(m.Key, "mcp:"+s.ListedAs+":")
		if !in.track(rule, m.Key, matches) {
			continue
		}
		action, patterns := m.Value.Get("default"), m.Value.Get("always_deny")
		switch {
		case patterns.Is(tree.List) && len(patterns.Items) > 0:
			in.Note(rule, conditionDropped)
			o.hide(glob.Quote(tool))
		case !m.Value.Is(tree.Object) || zedDenies(action):
			o.hide(glob.Quote(tool))
		case action.Is(tree.Scalar):
			allowed = append(allowed, glob.Quote(tool))
		}
	}
	if f := in.setting("agent.tool_permissions.default"); zedDenies(f.Node) {
		o.narrow(f, allowed)
	}
}

func zedDenies(action *tree.Node) bool {
	return action != nil && !action.Is(tree.Null) && tree.Fold(action.Text) != "allow" && tree.Fold(action.Text) != "confirm"
}
