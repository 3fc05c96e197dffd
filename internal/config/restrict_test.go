package config

import (
	"strings"
	"testing"
)

func TestToolListsAreHonoured(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, top, keys, offered string }{
		{"c.json", ``, `"includeTools": ["get_*"], "excludeTools": ["*_b"]`, "get_a get_*"},
		{"c.json", ``, `"includeTools": []`, ""},
		{"c.json", ``, `"enabled_tools": []`, ""},
		{"c.json", ``, `"enabled_tools": ["get_*"]`, "get_*"},
		{"c.json", ``, `"enabled_tools": ["get_a", "put"], "includeTools": ["get_?"]`, "get_a"},
		{"c.json", ``, `"enabled_tools": ["put"], "includeTools": ["get_?"]`, ""},
		{"c.json", ``, `"disabledTools": ["get_*", " put\u200b"]`, "get_a get_b"},
		{"c.json", ``, `"disabled_tools": "put"`, "get_a get_b get_*"},
		{"c.json", ``, `"tools": ["*"]`, "get_a get_b get_* put"},
		{"c.json", ``, `"tools": ["put"]`, "put"},
		{"c.json", `"permissions": {"deny": ["mcp__s__put", "mcp__t__get_a"]},`, `"args": []`, "get_a get_b get_*"},
		{".gemini/settings.json", ``, `"includeTools": ["get_*", "put(x)"]`, "get_* put"},
		{".gemini/settings.json", ``, `"includeTools": []`, ""},
		{"c.json", `"tools": {"exclude": ["put", "s__get_a"]},`, `"args": []`, "get_b get_*"},
		{"opencode", `"tools": {"s_get*": false, "t_put": false, "bash": false},`, `"args": []`, "put"},
		{"opencode", `"tools": {"*_put": false}, "permission": {"s_get_a": "deny", "s_get_b": "ask"},`, `"args": []`, "get_b get_*"},
		{"opencode", `"tools": {"s*": false},`, `"args": []`, ""},
	} {
		root := "mcpServers"
		if c.file == "opencode" {
			root = "mcp"
		}
		content := `{` + c.top + `"` + root + `": {"s": {"command": "x", ` + c.keys + `}}}`
		view := valid(t, load(t, c.file, content).Servers[0]).Spec.View
		var offered []string
		for _, tool := range []string{"get_a", "get_b", "get_*", "put"} {
			if view.Offers(tool) {
				offered = append(offered, tool)
			}
		}
		equal(t, content, strings.Join(offered, " "), c.offered)
	}
}

func TestServersAreDisabledByEveryClientsKey(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		top, keys string
		disabled  bool
	}{
		{``, `"disabled": "True"`, true},
		{``, `"disabled": "false"`, false},
		{``, `"enabled": false`, true},
		{``, `"enabled": true, "disabled": true`, true},
		{`"mcp": {"excluded": ["s"]},`, `"args": []`, true},
		{`"mcp": {"allowed": ["t"]},`, `"args": []`, true},
		{`"mcp": {"allowed": []},`, `"args": []`, true},
		{`"mcp": {"allowed": ["s"]},`, `"args": []`, false},
		{`"disabledMcpjsonServers": ["s"],`, `"args": []`, true},
		{`"permissions": {"deny": ["mcp__s"]},`, `"args": []`, true},
	} {
		content := `{` + c.top + `"mcpServers": {"s": {"command": "x", ` + c.keys + `}}}`
		equal(t, content, valid(t, load(t, "c.json", content).Servers[0]).Spec.Disabled, c.disabled)
	}
}

func TestARestrictionThatCannotBeKeptStopsTheServer(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ top, keys, want string }{
		{``, `"command": "x", "sandboxEnabled": true, "sandbox": {"network": {"allowedDomains": ["a.test"]}}`, "sandbox"},
		{``, `"url": "https://a.test", "sandbox": {"network": {}}`, "sandbox"},
		{``, `"command": "x", "sandbox": {}, "sandboxEnabled": false`, ""},
		{`"tools": {"sandbox": "docker"},`, `"command": "x"`, "sandbox"},
		{`"tools": {"sandbox": false},`, `"command": "x"`, ""},
		{``, `"command": "x", "exludeTools": ["a"]`, `did you mean "excludeTools"`},
		{``, `"command": "x", "disbled": true`, `did you mean "disabled"`},
		{`"defaults": {"dirft": "hold"},`, `"command": "x"`, `did you mean "drift"`},
		{``, `"command": "x", "excludeTools": "a, b"`, "must be a list"},
		{``, `"command": "x", "excludeTools": {"a": true}`, "must be a list"},
		{``, `"command": "x", "excludeTools": ["${A}"]`, "cannot use a variable"},
		{`"mcpSettings": {"allowedDomains": ["*.a.test"]},`, `"url": "https://b.test"`, "does not list"},
		{`"mcpSettings": {"allowedDomains": ["*.a.test"]},`, `"url": "https://b.a.test:8/mcp"`, ""},
	} {
		content := `{` + c.top + `"mcpServers": {"s": {` + c.keys + `}}}`
		invalid := load(t, "c.json", content).Specs()[0].Invalid
		contains(t, content, invalid, c.want)
		equal(t, content, invalid == "", c.want == "")
	}
}
