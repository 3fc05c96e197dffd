package config

import "strings"

// readSMGPolicy applies a policy: a rule for "server:tool" decides, then the server's, then the default.
func (e *entry) readSMGPolicy() {
	if !e.doc.top.get("servers").is(list) { // other files have a key of this name
		return
	}
	e.members(e.setting("policy"), fold) // for its fault
	var allowed []string
	tools := e.setting("policy.tools")
	for _, m := range e.members(tools, exact) {
		tool, matches := strings.CutPrefix(m.key, e.src.listedAs+":")
		switch {
		case !e.track(field{m.value, tools.path}, m.key, matches):
		case smgDenies(m.value):
			e.hide(globEscapes.Replace(tool))
		default:
			allowed = append(allowed, globEscapes.Replace(tool))
		}
	}

	var server field
	servers := e.setting("policy.servers")
	for _, m := range e.members(servers, exact) {
		if rule := servers.child(m); e.track(rule, "", m.key == e.src.listedAs) {
			server = rule
			e.members(rule, fold) // for its fault
		}
	}
	const byHints = "depends on the tools' hints, which toolberth does not test, so only what policy.tools allows is offered"
	switch trust, fallback := e.word(field{server.get("trust_level"), server.path + ".trust_level"}), e.setting("policy.default"); {
	case trust == "trusted":
	case trust != "" && trust != "standard":
		e.note(server, byHints)
		e.narrow(server, allowed)
	case smgDenies(server.get("default")):
		e.narrow(server, allowed)
	case smgDenies(fallback.node):
		e.note(fallback, byHints)
		e.narrow(fallback, allowed)
	}
}

func smgDenies(decision *node) bool { return decision != nil && fold(decision.text) != "allow" }
