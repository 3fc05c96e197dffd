package config

import "strings"

// readCrushRules applies the names of the form "mcp_server_tool" among the disabled tools.
func (e *entry) readCrushRules() {
	for _, rule := range e.rules(e.setting("options.disabled_tools")) {
		tool, matches := strings.CutPrefix(rule.text, "mcp_"+e.src.listedAs+"_")
		if strings.HasPrefix(rule.text, "mcp_") && e.track(rule, rule.text, matches) {
			e.hide(tool)
		}
	}
}

// gatherOAuthKeys moves Crush's oauth_client_id and its like into "oauth".
func (e *entry) gatherOAuthKeys() {
	oauth := e.keys.left["oauth"]
	if on, _ := truth(oauth.value); !on {
		return
	}
	oauth.value = &node{kind: object, line: oauth.line}
	for _, key := range []string{"clientId", "clientSecret", "callbackPort"} {
		if f := e.keys.take("oauth_" + key); f.set() {
			oauth.value.members = append(oauth.value.members, member{key, f.line, f.node})
		}
	}
	e.keys.left["oauth"] = oauth
}
