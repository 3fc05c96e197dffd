package config

import (
	"slices"
	"strings"
)

// readVSCodeLists applies the lists of denied and allowed servers. Denying wins.
func (e *entry) readVSCodeLists() {
	matches := func(rule field) bool { return e.matchesServer(rule, matchesWholeURL) }
	for _, rule := range e.ruleObjects(e.setting("chat.mcp.deniedServers")) {
		if e.track(rule, "", matches(rule)) {
			e.disableBy(rule)
		}
	}
	if f := e.setting("chat.mcp.allowedServers"); f.set() && !slices.ContainsFunc(e.ruleObjects(f), matches) {
		e.disableBy(f)
	}
}

// matchesWholeURL is matchesURL in any letter case, and a pattern with no path matches none.
func matchesWholeURL(pattern, address string) bool {
	pattern, address = strings.ToLower(pattern), strings.ToLower(address)
	return matchesURL(pattern, address) && (matchesText(pattern, address) || matchesText(pattern, address+"/"))
}
