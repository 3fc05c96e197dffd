package restrict

import (
	"strings"

	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/glob"
)

// applySMG applies a policy: a rule for "server:tool" decides, then the server's, then the default.
func applySMG(in settings, s Server, o *Offer) {
	if !in.top.Get("servers").Is(tree.List) { // other files have a key of this name
		return
	}
	in.Members(in.setting("policy"), tree.Fold) // for its fault
	var allowed []string
	tools := in.setting("policy.tools")
	for _, m := range in.Members(tools, tree.Exact) {
		tool, matches := strings.CutPrefix(m.Key, s.ListedAs+":")
		switch {
		case !in.track(field.At(m.Value, tools.Path), m.Key, matches):
		case smgDenies(m.Value):
			o.hide(glob.Quote(tool))
		default:
			allowed = append(allowed, glob.Quote(tool))
		}
	}

	var server field.Field
	servers := in.setting("policy.servers")
	for _, m := range in.Members(servers, tree.Exact) {
		if rule := servers.Child(m); in.track(rule, "", m.Key == s.ListedAs) {
			server = rule
			in.Members(rule, tree.Fold) // for its fault
		}
	}
	const byHints = "depends on the tools' hints, which toolberth does not test, so only what policy.tools allows is offered"
	switch trust, fallback := in.Word(server.Key("trust_level")), in.setting("policy.default"); {
	case trust == "trusted":
	case trust != "" && trust != "standard":
		in.Note(server, byHints)
		o.narrow(server, allowed)
	case smgDenies(server.Get("default")):
		o.narrow(server, allowed)
	case smgDenies(fallback.Node):
		in.Note(fallback, byHints)
		o.narrow(fallback, allowed)
	}
}

func smgDenies(decision *tree.Node) bool {
	return decision != nil && tree.Fold(decision.Text) != "allow"
}
