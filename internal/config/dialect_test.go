package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestTimeoutsHaveTheirClientsUnitAndDefault(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		file, top, keys, dialect string
		call                     events.Duration
		inDoubt                  bool
	}{
		{"c.json", `"context_servers"`, `"timeout": 1800`, "zed", 1800, false},
		{"c.json", `"context_servers"`, `"timeout": 60000`, "zed", 600, false},
		{"c.json", `"context_server_timeout": 300, "context_servers"`, `"args": []`, "zed", 300, false},
		{"c.json", `"mcp"`, `"type": "stdio", "timeout": 900`, "crush", 900, false},
		{"c.json", `"mcp"`, `"type": "local", "timeout": 90000`, "opencode", 90, false},
		{"opencode.json", `"experimental": {"mcp_timeout": 90000}, "mcp"`, `"args": []`, "opencode", 90, false},
		{".amazonq/mcp.json", `"mcpServers"`, `"timeout": 60000, "autoApprove": []`, "amazonq", 60, false},
		{".aws/amazonq/cli-agents/a.json", `"mcpServers"`, `"autoApprove": []`, "amazonq", 120, false},
		{"c.json", `"useLegacyMcpJson": false, "mcpServers"`, `"timeout": 60000`, "amazonq", 60, false},
		{"c.json", `"mcpServers"`, `"timeout": 60000, "autoApprove": []`, "cline", 60, true},
		{"cline_mcp_settings.json", `"mcpServers"`, `"timeout": 7200`, "cline", 7200, false},
		{".kiro/settings/mcp.json", `"mcpServers"`, `"timeout": 60000, "autoApprove": []`, "kiro", 60, true},
		{".gemini/settings.json", `"mcpServers"`, `"args": []`, "gemini", 600, false},
		{".gemini/settings.json", `"defaults": {"callTimeout": "5s"}, "mcpServers"`, `"args": []`, "gemini", 5, false},
		{"c.json", `"mcpServers"`, `"timeout": 1800`, "generic", 1800, true},
		{"c.json", `"mcpServers"`, `"timeout": 3000`, "generic", 3, true},
		{"c.json", `"mcpServers"`, `"timeout": "3000s"`, "generic", 3000, false},
	} {
		content := fmt.Sprintf(`{%s: {"s": {"command": "x", %s}}}`, c.top, c.keys)
		file := load(t, c.file, content)
		s := valid(t, file.Servers[0])
		equal(t, c.file+content, fmt.Sprint(file.Dialect, s.Spec.Limits.Call.Std(), len(s.Guesses) > 0), fmt.Sprint(c.dialect, (c.call*second).Std(), c.inDoubt))
	}
}

func TestAChildRunsInTheProjectAboveItsClientsFolder(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		".amazonq/agents/a.json": "/conf", ".amazonq/cli-agents/a.json": "/conf", ".amazonq/mcp.json": "/conf", ".kiro/settings/mcp.json": "/conf",
		".kiro/agents/a.json": "/conf", ".amp/settings.json": "/conf", ".junie/mcp/mcp.json": "/conf", "agents/a.json": "/conf/agents",
	} {
		equal(t, file, load(t, file, `{"mcpServers": {"a": {"command": "x"}}}`).Specs()[0].Endpoint.Dir, want)
	}
}

func TestACommandsOutputIsNeitherMadeNorSentAsWritten(t *testing.T) {
	t.Parallel()
	for _, keys := range []string{
		`"url": "https://h.test", "headers": {"Authorization": "Bearer $(hunter auth token)"}`,
		`"url": "https://h.test/$(hunter)"`,
		`"url": "https://h.test", "oauth": {"clientSecret": "$(hunter)"}`,
		`"command": "x", "env": {"A": "${B:-$(hunter)}"}`,
		`"command": "docker", "args": ["-v", "$(hunter):/w"]`,
	} {
		s := one("{" + keys + "}")
		contains(t, keys, s.Spec.Invalid, "put the value in a variable and write ${NAME}")
		equal(t, keys, strings.Contains(fmt.Sprint(s), "hunter"), false)
	}
	contains(t, "backquotes", load(t, "crush.json", "{\"mcp\": {\"s\": {\"command\": \"x\", \"env\": {\"A\": \"`b`\"}}}}").Specs()[0].Invalid, "does not run")
	for keys, want := range map[string]string{
		`"command": "sh", "args": ["-c", "run $(date)"]`: "run $(date)",
		`"command": "ssh", "args": ["h", "$(which x)"]`:  "$(which x)",
		`"command": "x", "args": ["a", "$$(b)"]`:         "$(b)",
		`"command": "x", "args": ["a", "${ODD}"]`:        "$(c)",
	} {
		equal(t, keys, valid(t, one("{"+keys+"}", "ODD", "$(c)")).Spec.Endpoint.Args[1], want)
	}
}

func TestClientsWaysToNameVariablesAreRead(t *testing.T) {
	t.Parallel()
	want := map[string]string{"A": "a", "B": "b"}
	for name, content := range map[string]string{
		"c.toml":     "[mcp_servers.s]\ncommand = 'x'\nenv_vars = [{name = 'A'}, {name = 'B', source = 'local'}, 'UNSET']",
		"c.yaml":     "extensions:\n  todo: {type: platform}\n  s: {type: stdio, cmd: x, env_keys: [A, B]}",
		"r.yaml":     "extensions:\n- {name: s, type: stdio, cmd: x, env_keys: [A, B]}",
		"crush.json": `{"mcp": {"s": {"command": "x", "env": {"A": "$A", "B": "${B:?set it}"}}}}`,
	} {
		file := load(t, name, content, "A", "a", "B", "b")
		equal(t, name, names(file), []string{"s"})
		equal(t, name, valid(t, file.Servers[0]).Spec.Endpoint.Env, want)
	}
	s := one(`{"url": "https://h.test", "oauth": true, "oauth_client_id": "i", "oauth_callback_port": 81}`)
	equal(t, "Crush's OAuth keys", s.Spec.Endpoint.OAuth, &events.OAuth{ClientID: "i", CallbackPort: 81})
}

func TestServersThatWereNotReadGetANote(t *testing.T) {
	t.Parallel()
	file := load(t, "c.json", `{"mcpServers": {},
		"profiles": {"work": {"mcpServers": {"a": {"command": "x"}}}},
		"more": [{"type": "http", "url": "https://h.test"}],
		"hooks": {"Stop": [{"command": "x", "args": []}]}, "provider": {"p": {"url": "https://h.test/v1"}},
		"extensions": {"recommendations": ["a"]}}`)
	const ignored = " is ignored: it looks like a server, but lies outside the list of servers"
	equal(t, "notes", file.Notes, []Note{{Line: 2, Text: `"profiles.work.mcpServers.a"` + ignored}, {Line: 3, Text: `"more.0"` + ignored}})
	noted(t, load(t, "c.yaml", "extensions:\n  todo: {type: builtin}").Notes, `"todo" is left out: only Goose can run it`)
}

func TestAnEntryThatIsTooLargeIsAloneInvalid(t *testing.T) {
	t.Parallel()
	for _, keys := range []string{`"describeTools": {"t": %q}`, `"args": [%q]`, `"excludeTools": [%q]`} {
		entry := func(size int) string { return `{"command": "x", ` + fmt.Sprintf(keys, strings.Repeat("d", size)) + "}" }
		file := load(t, "c.json", `{"mcpServers": {"a": `+entry(events.MaxSpecBytes)+`, "b": `+entry(events.MaxSpecBytes-200)+"}}")
		contains(t, keys, file.Specs()[0].Invalid, "the limit is 262144")
		equal(t, keys, len(fmt.Sprint(file.Servers[0])) < 1000, true)
		valid(t, file.Servers[1])
	}
}

func TestDiscoverFindsEveryAgent(t *testing.T) {
	t.Parallel()
	home, project := t.TempDir(), t.TempDir()
	want := []Found{
		{"Crush", write(t, project, "crush.json", "")},
		{"Amazon Q", write(t, project, ".amazonq/agents/a.json", "")},
		{"Amazon Q", write(t, project, ".amazonq/agents/b.json", "")},
		{"Kiro", write(t, home, ".kiro/settings/mcp.json", "")},
		{"Amp", write(t, home, ".config/amp/settings.json", "")},
		{"Goose", write(t, home, ".config/goose/config.yaml", "")},
	}
	equal(t, "found", discover("linux", func(string) string { return "" }, home, project), want)
}
