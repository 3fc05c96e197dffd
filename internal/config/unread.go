package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

const maxUnreadNotes = 20

var (
	// otherPrograms are keys under which clients keep commands that are no MCP servers.
	otherPrograms = []string{"hooks", "lsp", "formatter", "agent_servers", "languages", "languageserver", "dap", "tasks", "launch", "terminal", "statusLine", "endpoints"}
	serverKey     = lazyregexp.New(`mcp|servers`)
	serverURL     = lazyregexp.New(`/(mcp|sse)/?(\?|$)`)
)

// noteUnread points out what looks like a server anywhere outside the lists that were read.
func (d *document) noteUnread(read map[*node]bool) {
	found := 0
	var walk func(n *node, path []string)
	walk = func(n *node, path []string) {
		if read[n] {
			return
		}
		if len(path) > 0 && looksLikeServer(n, path) {
			found++
			if found <= maxUnreadNotes {
				d.notes = append(d.notes, Note{n.line, fmt.Sprintf("%.200q is ignored: it looks like a server, but lies outside the list of servers", strings.Join(path, "."))})
			}
			return
		}
		for _, m := range n.members {
			if !hasKey(otherPrograms, m.key) || m.value.get("mcpServers") != nil {
				walk(m.value, append(path, strings.Trim(quoteKey(m.key), `"`)))
			}
		}
		for i, item := range n.items {
			walk(item, append(path, fmt.Sprint(i)))
		}
	}
	walk(d.top, nil)
	if found > maxUnreadNotes {
		d.notes = append(d.notes, Note{Text: fmt.Sprintf("%d more servers lie outside the list of servers", found-maxUnreadNotes)})
	}
}

// looksLikeServer asks for more than a command or a URL, unless the place suggests a server.
func looksLikeServer(n *node, path []string) bool {
	if !looksLikeEntry(n) && !n.get("cmd").is(scalar) && !n.get("uri").is(scalar) && !n.get("transport").is(object) {
		return false
	}
	_, typed := transports[fold(strings.Join(n.get("type").scalars(), ""))]
	return len(path) == 1 || typed || n.get("args").is(list) || slices.ContainsFunc(n.get("url").scalars(), serverURL.MatchString) ||
		slices.ContainsFunc(path, func(key string) bool { return serverKey.MatchString(fold(key)) })
}

// noteAgentRules points out the rules that hold for only one of a client's agents or profiles.
func (d *document) noteAgentRules() {
	for _, path := range []string{"agent", "agent.profiles"} {
		agents := settingOf(d.top, path)
		members, _ := agents.distinct(exact)
		for _, m := range members {
			hasRules := d.dialect.name == opencode && (m.value.get("tools") != nil || m.value.get("permission") != nil)
			if hasRules || m.value.get("context_servers") != nil || m.value.get("enable_all_context_servers") != nil {
				d.notes = append(d.notes, agents.child(m).remark("has rules for one agent or profile, which do not apply; use includeTools or excludeTools"))
			}
		}
	}
}
