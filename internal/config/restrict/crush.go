package restrict

import "strings"

// applyCrush applies the names of the form "mcp_server_tool" among the disabled tools.
func applyCrush(in settings, s Server, o *Offer) {
	for _, rule := range in.rules(in.setting("options.disabled_tools")) {
		tool, matches := strings.CutPrefix(rule.Text, "mcp_"+s.ListedAs+"_")
		if strings.HasPrefix(rule.Text, "mcp_") && in.track(rule, rule.Text, matches) {
			o.hide(tool)
		}
	}
}
