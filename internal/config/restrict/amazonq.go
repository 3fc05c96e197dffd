package restrict

import (
	"strings"

	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/glob"
)

// applyAmazonQ applies an agent's lists, which name tools as "@server" or "@server/tool".
// Its "allowedTools" only says which need no confirmation.
func applyAmazonQ(in settings, s Server, o *Offer) {
	tools := in.setting("tools")
	if !in.dialect.IsAgentFile() && !strings.Contains(strings.Join(tools.Scalars(), ""), "@") {
		return
	}
	if tools.Set() {
		o.narrow(tools, agentGlobs(in, s.ListedAs, tools))
	}
	o.hide(agentGlobs(in, s.ListedAs, in.setting("excludedTools"))...)
}

func agentGlobs(in settings, listedAs string, list field.Field) []string {
	var globs []string
	for _, rule := range in.rules(list) {
		name, ofServer := strings.CutPrefix(rule.Text, "@")
		server, tool, _ := strings.Cut(name, "/")
		if rest, ok := strings.CutPrefix(name+"/", listedAs+"/"); ok { // the server's name may have a slash
			server, tool = listedAs, strings.TrimSuffix(rest, "/")
		}
		switch {
		case rule.Text == "*", rule.Text == "@mcp" && !in.servers["mcp"]:
			globs = append(globs, "*")
		case !ofServer || server == "builtin":
		case !in.track(rule, rule.Text, glob.Match([]string{server}, listedAs)):
		case tool == "":
			globs = append(globs, "*")
		default:
			globs = append(globs, tool)
		}
	}
	return globs
}
