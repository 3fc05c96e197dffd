package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

const allTools = "read delete_a delete.b deleted"

// offeredBy returns which of allTools a server offers, or why it offers none.
func offeredBy(s Server) string {
	switch {
	case s.Spec.Disabled:
		return "disabled"
	case s.Spec.Invalid != "":
		return "invalid"
	}
	var offered []string
	for _, tool := range strings.Fields(allTools) {
		if s.Spec.View.Offers(tool) {
			offered = append(offered, tool)
		}
	}
	return strings.Join(offered, " ")
}

func TestRulesForbidWhatTheirClientForbids(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ root, server, top, want string }{
		{"", "db", `"tools": {"exclude": ["mcp_db_delete_a"]}`, "read delete.b deleted"},
		{"", "my db", `"tools": {"exclude": ["mcp_my_db_read"]}`, "delete_a delete.b deleted"},
		{"", "mcp_db", `"tools": {"exclude": ["mcp_db_read"]}`, "delete_a delete.b deleted"},
		{"", "db", `"tools": {"exclude": ["mcp_db_*"]}`, ""},
		{"", "db", `"tools": {"exclude": ["mcp_*"]}`, ""},
		{"", "db_two", `"tools": {"exclude": ["mcp_db_*", "run_shell_command(rm *)"]}`, allTools},
		{"", strings.Repeat("s", 60), `"tools": {"exclude": ["mcp_` + strings.Repeat("s", 26) + "..." + strings.Repeat("s", 25) + `_read"]}`, "delete_a delete.b deleted"},
		{"", "db", `"tools": {"core": ["read_file", "mcp_db_read"], "allowed": ["mcp_db_deleted"]}`, "read deleted"},
		{"", "db", `"tools": {"exclude": {"mcp_db_read": true}}`, "invalid"},
		{"", "db", `"mcp": {"excluded": ["DB"]}`, "disabled"},
		{"", "db", `"mcp": {"excluded": ["*"]}`, "disabled"},
		{"", "db", `"mcp": {"allowed": [["db"]]}`, "disabled"},
		{"", "db", `"admin": {"mcp": {"enabled": false}}`, "disabled"},

		{"", "github", `"permissions": {"deny": ["mcp__git*"]}`, ""},
		{"", "db", `"permissions": {"deny": ["mcp__git*", "Bash(echo ${A} *)"]}`, allTools},
		{"", "db", `"permissions": {"deny": ["mcp__*__delete_*"]}`, "read deleted"},
		{"", "db", `"permissions": {"deny": ["*"]}`, ""},
		{"", "my.srv", `"permissions": {"deny": ["mcp__my_srv__delete_b", "mcp__my_srv__read(x)"]}`, "delete_a deleted"},
		{"", "my.srv", `"permissions": {"deny": ["mcp__my_srv"]}`, "disabled"},
		{"", "db", `"permissions": {"deny": "mcp__db__read, mcp__db__deleted"}`, "invalid"},
		{"", "db", `"deniedMcpServers": [{"serverName": "db"}]`, "disabled"},
		{"", "db", `"deniedMcpServers": [{"serverCommand": ["x", "-y"]}]`, "disabled"},
		{"", "db", `"deniedMcpServers": [{"serverCommand": ["x"]}, {"serverUrl": "*"}]`, allTools},
		{"", "db", `"deniedMcpServers": [{"name": "db"}]`, "invalid"},
		{"", "db", `"allowedMcpServers": []`, "disabled"},
		{"", "db", `"allowedMcpServers": [{"serverName": "db"}, {"serverUrl": "https://a.test/*"}]`, allTools},
		{"", "db", `"allowedMcpServers": [{"serverName": "db"}, {"serverCommand": ["y"]}]`, "disabled"},

		{"mcp", "my.srv", `"tools": {"my_srv_*": false}`, ""},
		{"mcp", "db", `"tools": {"db_delete_*": false}`, "read deleted"},
		{"mcp", "db", `"tools": {"db_*": false, "db_read": true}`, "read"},
		{"mcp", "db", `"tools": {"db_read": true, "db_*": false}`, ""},
		{"mcp", "db", `"tools": {"db_read": false}, "permission": {"*": "allow"}`, "delete_a delete.b deleted"},
		{"mcp", "db", `"permission": {"*": "deny", "db_*": "ask", "db_deleted": {"*": "deny"}}`, "read delete_a delete.b"},
		{"mcp", "db", `"permission": {"db_read": "denny"}`, "delete_a delete.b deleted"},
		{"mcp", "db", `"tools": {"db_*": true, "db_read": false}, "permission": {"db_*": "allow"}`, "delete_a delete.b deleted"},
		{"mcp", "db", `"tools": {"*": false}, "permission": {"*": "allow"}`, allTools},
		{"mcp", "db", `"permission": "deny"`, ""},
		{"mcp", "db", `"permission": "ask"`, allTools},
		{"mcp", "db", `"options": {"disabled_tools": ["bash", "mcp_db_read"]}, "tools": {"ls": {"max_depth": 1}}`, "delete_a delete.b deleted"},

		{"context_servers", "db", `"agent": {"tool_permissions": {"tools": {"mcp:db:read": {"default": "deny"}}}}`, "delete_a delete.b deleted"},
		{"context_servers", "db", `"agent": {"tool_permissions": {"default": "deny", "tools": {"mcp:db:read": {"default": "confirm"}}}}`, "read"},
		{"context_servers", "db", `"disable_ai": true`, "disabled"},
		{"mcp.servers", "db", `"chat.mcp.access": "none"`, "disabled"},
		{"mcp.servers", "db", `"chat.mcp.access": "all"`, allTools},

		{"", "db", `"tools": ["fs_read", "@db/read", "@other"]`, "read"},
		{"", "db", `"tools": ["@builtin"]`, ""},
		{"", "@a/b", `"tools": ["@@a/b/read"]`, "read"},
		{"", "db", `"tools": ["*"], "allowedTools": ["@db/read"]`, allTools},
		{"", "db", `"tools": ["@db"], "excludedTools": ["@db/delete*"]`, "read"},
		{"", "db", `"tools": ["read", "@mcp"]`, allTools},
		{"", "db", `"tools": ["*"], "excludedTools": ["@mcp"]`, ""},
		{"", "db", `"permissions": {"rules": [{"capability": "mcp", "match": ["db/delete*"], "effect": "deny"}, {"capability": "all", "effect": "allow"}]}`, "read"},
		{"", "db", `"permissions": {"rules": [{"capability": "all", "exclude": ["*/read"], "effect": "deny"}]}`, "read"},
		{"", "db", `"permissions": {"rules": [{"capability": "shell", "effect": "deny"}, {"capability": "mcp", "match": ["x/*"], "effect": "deny"}]}`, allTools},
		{"", "db", `"permissions": {"rules": [{"capability": "mcp", "match": ["db/{read,x}"], "effect": "deny"}]}`, "invalid"},

		{"amp.mcpServers", "my-db", `"amp.tools.disable": ["builtin:read", "deleted", "mcp__my_db__delete_*"]`, "read"},
		{"amp.mcpServers", "db", `"amp.tools.enable": ["Bash", "mcp__db__read"]`, "read"},
		{"amp.mcpServers", "db", `"amp.tools.enable": []`, ""},
		{"amp.mcpServers", "db", `"amp.permissions": [{"tool": "mcp__db__read", "action": "allow"}, {"tool": "mcp__*", "action": "reject"}]`, "read"},
		{"amp.mcpServers", "db", `"amp.permissions": [{"tool": "mcp__db__read", "matches": {"a": "b"}, "action": "reject"}]`, "delete_a delete.b deleted"},
		{"amp.mcpServers", "db", `"amp.permissions": [{"tool": "/mcp.*/", "action": "reject"}]`, "invalid"},
		{"amp.mcpServers", "db", `"amp.mcpPermissions": [{"matches": {"url": "*"}, "action": "reject"}]`, allTools},
		{"amp.mcpServers", "db", `"amp.mcpPermissions": [{"matches": {"command": "*"}, "action": "reject"}]`, "disabled"},
		{"amp.mcpServers", "db", `"amp.mcpPermissions": [{"matches": {"command": "x", "args": "-*"}, "action": "allow"}, {"matches": {"command": "*"}, "action": "reject"}]`, allTools},
	} {
		content := fmt.Sprintf(`{%s, %q: {%q: {"command": "x", "args": ["-y"]}}}`, c.top, cmp.Or(c.root, "mcpServers"), c.server)
		equal(t, content, offeredBy(load(t, "c.json", content).Servers[0]), c.want)
	}
}

func TestAnEntrysOwnListsAreKeptBesideRules(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, content, want string }{
		{"c.json", `{"tools": ["@s/delete*"], "mcpServers": {"s": {"command": "x", "includeTools": ["read", "deleted"]}}}`, "deleted"},
		{"c.json", `{"tools": ["@s/deleted", "@s/read"], "mcpServers": {"s": {"command": "x", "includeTools": ["d*"]}}}`, "deleted"},
		{"c.json", `{"mcpServers": {"s": {"command": "x", "disabledTools": ["*"]}}}`, ""},
		{"c.json", `{"mcpServers": {"s": {"command": "x", "disallowedTools": ["d*"]}}}`, "read"},
		{"c.toml", "[mcp_servers.s]\ncommand = 'x'\ntools.read.enabled = false\ntools.deleted.approval_mode = 'auto'", "delete_a delete.b deleted"},
		{"crush.json", `{"mcp": {"s": {"command": "x", "enabled_tools": []}}}`, allTools},
	} {
		equal(t, c.content, offeredBy(load(t, c.file, c.content).Servers[0]), c.want)
	}
}

func TestURLsAreMatchedAsTheirClientDoes(t *testing.T) {
	t.Parallel()
	const domains, urls = `"mcpSettings": {"allowedDomains": [%q]}`, `"allowedMcpServers": [{"serverUrl": %q}]`
	for _, c := range []struct {
		top, rule, url string
		allowed        bool
	}{
		{domains, "https://db.example/mcp", "https://db.example/mcp", true},
		{domains, "HTTPS://DB.example/", "https://db.example:8443/other", true},
		{domains, "https://db.example", "http://db.example/mcp", false},
		{domains, "db.example:8443", "https://db.example/mcp", false},
		{domains, "db.example:443", "https://db.example/mcp", true},
		{domains, "www.db.example", "https://db.example/mcp", true},
		{domains, "db.example", "https://www.db.example/mcp", true},
		{domains, "*.db.example", "https://db.example/mcp", true},
		{domains, "*.db.example", "https://xdb.example/mcp", false},
		{domains, "db.example", "https://db.example.other.test/mcp", false},
		{domains, "http://[::1]:81", "http://[::1]:81/mcp", true},
		{urls, "https://*.db.example/*", "https://a.db.example/mcp", true},
		{urls, "https://*.db.example/*", "https://other.test/a.db.example/mcp", false},
		{urls, "https://db.example", "https://db.example/mcp", true},
	} {
		content := fmt.Sprintf(`{`+c.top+`, "mcpServers": {"s": {"url": %q}}}`, c.rule, c.url)
		equal(t, content, offeredBy(load(t, "c.json", content).Servers[0]) == allTools, c.allowed)
	}
}

func TestARuleThatMatchesNothingIsReported(t *testing.T) {
	t.Parallel()
	const servers = `{"a": {"command": "x"}, "b": {"url": "https://b.test"}}`
	for top, want := range map[string]string{
		`"tools": {"exclude": ["web_fetch", "mcp_a_t", "mcp_c_t"]}, "mcpServers"`:      `tools.exclude[2] ("mcp_c_t")`,
		`"tools": {"exclude": ["mcp_a_drop*"]}, "mcpServers"`:                          `tools.exclude[0] ("mcp_a_drop*")`,
		`"mcp": {"excluded": ["b", "c"]}, "mcpServers"`:                                `mcp.excluded[1] ("c")`,
		`"permissions": {"deny": ["Read(*)", "mcp__b__t", "mcp_a_t"]}, "mcpServers"`:   `permissions.deny[2] ("mcp_a_t")`,
		`"mcpSettings": {"allowedDomains": ["b.test", "c.test"]}, "mcpServers"`:        `mcpSettings.allowedDomains[1]`,
		`"tools": ["fs_read", "@builtin", "@a", "@c/t"], "mcpServers"`:                 `tools[3] ("@c/t")`,
		`"permission": {"bash": "deny", "a_*": "deny", "b": "deny"}, "mcp"`:            `permission.b`,
		`"amp.tools.disable": ["Bash", "mcp__a__t", "mcp__c__t"], "amp.mcpServers"`:    `amp.tools.disable[2] ("mcp__c__t")`,
		`"agent": {"tool_permissions": {"tools": {"mcp:c:t": {}}}}, "context_servers"`: `agent.tool_permissions.tools ("mcp:c:t")`,
	} {
		equal(t, top, load(t, "c.json", "{"+top+": "+servers+"}").Notes, []Note{{Line: 1, Text: want + " matches no server of this file, and has no effect"}})
	}
	noted(t, load(t, "opencode.json", `{"agent": {"plan": {"tools": {"a_*": false}}}, "mcp": `+servers+`}`).Notes, "agent.plan has rules for one agent")
}

func TestClaudeCodesSettingsApplyToItsServers(t *testing.T) {
	t.Parallel()
	dir, o := t.TempDir(), Options{Home: t.TempDir()}
	path := write(t, dir, ".mcp.json", `{"mcpServers": {"a": {"command": "x"}, "b": {"command": "x"}}}`)
	write(t, o.Home, ".claude/settings.json", `{"permissions": {"deny": ["mcp__a__read"]}}`)
	write(t, dir, ".claude/settings.local.json", `{"permissions": {"deny": ["mcp__*__delete_*"]}, "disabledMcpjsonServers": ["b"]}`)
	offered := func() []string {
		file, err := Load(path, o)
		must(t, err)
		if o.Dialect == "" {
			contains(t, "watched", strings.Join(file.Reads, " "), filepath.Join(dir, ".claude", "settings.json"))
		}
		return []string{offeredBy(file.Servers[0]), offeredBy(file.Servers[1])}
	}
	equal(t, "offered", offered(), []string{"deleted", "disabled"})
	write(t, dir, ".claude/settings.json", `{"permissions": `)
	equal(t, "with broken settings", offered(), []string{"invalid", "disabled"})
	o.Dialect = "generic"
	equal(t, "as another dialect", offered(), []string{allTools, allTools})
}

func TestAGeminiRuleForOneServerStaysOutOfTheOthers(t *testing.T) {
	t.Parallel()
	specs := load(t, "c.json", `{"tools": {"exclude": ["mcp_a_drop", "mcp_status"]}, "mcpServers": {"a": {"command": "x"}, "b": {"command": "x"}}}`).Specs()
	equal(t, "hidden in a", specs[0].View.Exclude, []string{"drop", `mcp\_status`})
	equal(t, "hidden in b", specs[1].View.Exclude, []string{`mcp\_status`})
}
