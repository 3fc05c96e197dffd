package restrict

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/field"
)

// applyVSCode applies the lists of denied and allowed servers. Denying wins.
func applyVSCode(in settings, s Server, o *Offer) {
	matches := func(rule field.Field) bool { return matchesServer(in, s, rule, matchesWholeURL) }
	for _, rule := range in.ruleObjects(in.setting("chat.mcp.deniedServers")) {
		if in.track(rule, "", matches(rule)) {
			o.disableBy(rule)
		}
	}
	if f := in.setting("chat.mcp.allowedServers"); f.Set() && !slices.ContainsFunc(in.ruleObjects(f), matches) {
		o.disableBy(f)
	}
}

// matchesWholeURL is matchesURL in any letter case, and a pattern with no path matches none.
func matchesWholeURL(pattern, address string) bool {
	pattern, address = strings.ToLower(pattern), strings.ToLower(address)
	return matchesURL(pattern, address) && (matchesText(pattern, address) || matchesText(pattern, address+"/"))
}
