package config

import (
	"strings"

	"github.com/toolberth/toolberth/internal/glob"
)

// isAgentFile reports whether top-level lists of tools are those of an Amazon Q or Kiro agent.
func (d *document) isAgentFile() bool { return d.dialect.name == amazonq || d.dialect.name == kiro }

// readAgentRules applies an agent's lists, which name tools as "@server" or "@server/tool".
// Its "allowedTools" only says which need no confirmation.
func (e *entry) readAgentRules() {
	tools := e.setting("tools")
	if !e.doc.isAgentFile() && !strings.Contains(strings.Join(tools.scalars(), ""), "@") {
		return
	}
	if tools.set() {
		e.narrow(tools, e.agentGlobs(tools))
	}
	e.hide(e.agentGlobs(e.setting("excludedTools"))...)
}

func (e *entry) agentGlobs(list field) []string {
	var globs []string
	for _, rule := range e.rules(list) {
		name, ofServer := strings.CutPrefix(rule.text, "@")
		server, tool, _ := strings.Cut(name, "/")
		if rest, ok := strings.CutPrefix(name+"/", e.src.listedAs+"/"); ok { // the server's name may have a slash
			server, tool = e.src.listedAs, strings.TrimSuffix(rest, "/")
		}
		switch {
		case rule.text == "*", rule.text == "@mcp" && !e.doc.serverNames["mcp"]:
			globs = append(globs, "*")
		case !ofServer || server == "builtin":
		case !e.track(rule, rule.text, glob.Match([]string{server}, e.src.listedAs)):
		case tool == "":
			globs = append(globs, "*")
		default:
			globs = append(globs, tool)
		}
	}
	return globs
}
