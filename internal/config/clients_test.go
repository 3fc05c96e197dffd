package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestAnSMGPolicyIsKept(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string]string{
		`{default: allow}`: allTools,
		`{tools: {"db:read": deny, "db:deleted": {deny_with_reason: x}, "other:delete_a": deny}}`: "delete_a delete.b",
		`{servers: {db: {default: deny}}, tools: {"db:read": allow}}`:                             "read",
		`{servers: {db: {trust_level: untrusted}}, tools: {"db:read": allow}}`:                    "read",
		`{servers: {db: {trust_level: sandboxed}}}`:                                               "",
		`{servers: {other: {default: deny}}}`:                                                     allTools,
		`{default: deny, servers: {db: {default: allow}}}`:                                        "",
		`{default: deny, servers: {db: {trust_level: trusted}}, tools: {"db:read": deny}}`:        "delete_a delete.b deleted",
		`{servers: {db: deny}}`: "invalid",
		`deny`:                  "invalid",
	} {
		equal(t, policy, offeredBy(load(t, "c.yaml", "servers: [{name: db, command: x}]\npolicy: "+policy).Servers[0]), want)
	}
	noted(t, load(t, "c.yaml", "servers: [{name: db, command: x}]\npolicy: {tools: {'bd:t': deny}}").Notes, `("bd:t") matches no server`)
}

func TestListsOfServersAreMatchedAsTheirClientDoes(t *testing.T) {
	t.Parallel()
	for top, want := range map[string]string{
		`"chat.mcp.deniedServers": [{"serverUrl": "https://*.test/MCP"}]`:                     "disabled",
		`"chat.mcp.deniedServers": [{"serverName": "other"}]`:                                 allTools,
		`"chat.mcp.allowedServers": [{"serverUrl": "https://db.test"}]`:                       "disabled",
		`"chat.mcp.allowedServers": [{"serverUrl": "https://o.test/*"}, {"serverName": "s"}]`: allTools,
		`"chat.mcp.allowedServers": []`:                                                       "disabled",
		`"chat.mcp.allowedServers": null`:                                                     allTools,
		`"chat.mcp.deniedServers": ["s"]`:                                                     "invalid",
		`"deniedMcpServers": [{"serverUrl": "https://${HOST}/*"}]`:                            "disabled",
		`"deniedMcpServers": [{"serverUrl": "https://${UNSET}.other.test/*"}]`:                allTools,
	} {
		equal(t, top, offeredBy(load(t, "c.json", `{`+top+`, "servers": {"s": {"url": "https://db.test/mcp"}}}`, "HOST", "db.test").Servers[0]), want)
	}
	const byCommand = `{"deniedMcpServers": [{"serverCommand": ["${BIN}/x"]}], "mcpServers": {"s": {"command": "/b/x", "env": {"BIN": "/c"}}}}`
	equal(t, "by command", offeredBy(load(t, "c.json", byCommand, "BIN", "/b").Servers[0]), "disabled")
}

func TestClaudeCodesListsOfAllowedServersAddUp(t *testing.T) {
	t.Parallel()
	dir, o := t.TempDir(), Options{Home: t.TempDir()}
	write(t, o.Home, ".claude/settings.json", `{"allowedMcpServers": [{"serverName": "a"}]}`)
	write(t, dir, ".claude/settings.json", `{"allowedMcpServers": [{"serverName": "b"}]}`)
	file, err := Load(write(t, dir, ".mcp.json", `{"mcpServers": {"a": {"command": "x"}, "b": {"command": "x"}, "c": {"command": "x"}}}`), o)
	must(t, err)
	for i, want := range []string{allTools, allTools, "disabled"} {
		equal(t, file.Servers[i].Spec.Name, offeredBy(file.Servers[i]), want)
	}
}

func TestOnlyAClientThatRewritesNamesMakesALooseGlob(t *testing.T) {
	t.Parallel()
	for content, want := range map[string][]string{
		`"mcpServers": {"s": {"command": "x", "includeTools": ["a\\_b"], "excludeTools": ["c\\_d", "e\\\\_f"]}}`: {"a_b", "c_d", `e\\_f`},
		`"mcpServers": {"s": {"command": "x"}}, "tools": {"exclude": ["run_shell_command", "write_file"]}`:       {"run_shell_command", "write_file"},
		`"mcpServers": {"s": {"command": "x"}}, "permissions": {"deny": ["mcp__s__*", "mcp__s__a_b"]}`:           {"*", "a_b"},
		`"mcpServers": {"s": {"command": "x"}}, "permissions": {"deny": ["mcp__s__a_b"]}`:                        {`a\_b`},
		`"mcpServers": {"s": {"command": "x", "disabledTools": ["a_b"]}}, "tools": ["@s/c_d"]`:                   {"c_d", "a_b"},
		`"mcp": {"s": {"command": "x"}}, "options": {"disabled_tools": ["mcp_s_a_b"]}`:                           {"a_b"},
	} {
		view := load(t, "c.json", "{"+content+"}").Specs()[0].View
		equal(t, content, slices.Concat(view.Include, view.Exclude), want)
	}
}

func TestATimeoutCoversWhatItCoversInItsClient(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, content, connectListCall string }{
		{"c.toml", "[mcp_servers.s]\ncommand = 'x'", "1m0s 30s 5m0s"},
		{"c.toml", "[mcp_servers.s]\ncommand = 'x'\nstartup_timeout_sec = 120\ntool_timeout_sec = 5", "2m0s 2m0s 5s"},
		{"c.yaml", "mcpServers: [{name: s, command: x, connectionTimeout: 180000}]", "3m0s 3m0s 3m0s"},
		{"c.yaml", "mcpServers: [{name: s, command: x, connectionTimeout: 5000}]", "5s 30s 1m0s"},
		{"opencode.json", `{"experimental": {"mcp_timeout": 2000}, "mcp": {"s": {"command": ["x"]}}}`, "1m0s 30s 1m0s"},
		{".kiro/agents/a.json", `{"mcpServers": {"s": {"command": "x", "timeout": 90000, "requestTimeout": 300000}}}`, "1m30s 30s 5m0s"},
	} {
		spec := valid(t, load(t, c.file, c.content).Servers[0]).Spec
		l := spec.EffectiveLimits()
		equal(t, c.content, fmt.Sprint(l.Connect.Std(), l.Listing.Std(), l.Call.Std()), c.connectListCall)
	}
}

func TestCodexsLoginSettingsLeaveTheEndpointAlone(t *testing.T) {
	t.Parallel()
	const port, server = "mcp_oauth_callback_port = 5555\n", "[mcp_servers.s]\nurl = 'https://h.test'\n"
	for content, want := range map[string]events.Login{
		port + server: {RedirectURI: "http://127.0.0.1:5555/callback"},
		port + "mcp_oauth_callback_url = 'http://127.0.0.1/cb'\n" + server: {RedirectURI: "http://127.0.0.1:5555/cb"},
		port + "mcp_oauth_callback_url = 'https://box.test/cb'\n" + server: {RedirectURI: "https://box.test/cb"},
		port + server + "bearer_token = 'abcd'":                            {},
		server + "oauth_resource = 'https://r.test'":                       {AuthorizationParams: map[string]string{"resource": "https://r.test"}},
	} {
		s := valid(t, load(t, "c.toml", content).Servers[0])
		equal(t, content, s.Spec.Login, want)
		equal(t, content, s.Spec.Endpoint.OAuth, nil)
		equal(t, content, strings.Contains(fmt.Sprint(s.Notes), "set the server's oauth.callbackPort"), strings.Contains(content, "box.test"))
	}
}

func TestCredentialsAreFoundWhereClineAndContinueKeepThem(t *testing.T) {
	t.Parallel()
	cline := one(`{"transport": {"type": "sse", "url": "https://h.test"}, "oauthClient": {"clientId": "i", "clientSecret": "abcd"}, "oauth": {"lastError": "x"}}`)
	equal(t, "Cline's", cline.Spec.Endpoint.OAuth, &events.OAuth{ClientID: "i", ClientSecret: "abcd"})
	file := load(t, "c.yaml", "requestOptions: {headers: {A: all, B: all}}\nmcpServers: [{name: s, url: 'https://h.test', requestOptions: {headers: {B: own}}}]")
	equal(t, "Continue's", file.Specs()[0].Endpoint.Headers, map[string]string{"A": "all", "B": "own"})
}
