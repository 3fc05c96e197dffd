package setup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolberth/toolberth/internal/config"
)

// fourClients have one server in common, and each some of its own.
var fourClients = map[string]string{
	claudeFile: `{
  "numStartups": 3,
  "mcpServers": {
    "files": {"type": "stdio", "command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem@1.2", "."], "env": {}},
    "docs": {"type": "http", "url": "https://docs.example/mcp", "headers": {"authorization": "Bearer ${DOCS}"}}
  },
  "projects": {"HOME/shop": {"mcpServers": {"files": {"command": "node", "args": ["mcp.js"]}}}}
}`,
	"shop/mcp.js": "",
	codexFile: `[mcp_servers.fs]
command = "npx"
args = ["-y", "@modelcontextprotocol/server-filesystem@1.2", "."]
enabled_tools = ["read_file"] # no writes
env_vars = ["LANG"]
tool_timeout_sec = 5

[mcp_servers.docs]
url = "https://docs.example/mcp"
bearer_token_env_var = "DOCS"
`,
	geminiFile: `{"mcpServers": {
  "files": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem@1.2", "."], "excludeTools": ["write_file"], "trust": true},
  "docs": {"command": "other-docs", "env": {"TOKEN": "$DOCS"}}
}}`,
	opencodeFile: `{"permission": {"files_write_file": "deny"}, "mcp": {
  "files": {"type": "local", "command": ["npx", "-y", "@modelcontextprotocol/server-filesystem@1.2", "."], "timeout": 9000},
  "docs": {"type": "remote", "url": "https://docs.example/mcp", "oauth": false, "headers": {"Authorization": "Bearer {env:DOCS}"}}
}}`,
}

func TestEqualServersMoveOnceAndEachClientKeepsItsOwnKeys(t *testing.T) {
	t.Parallel()
	m := newMachine(t, fourClients)
	m.setUp()
	m.wantServers("docs", "docs-gemini", "files", "files-shop")
	m.wantValue(m.serversFile(), `{
		"files": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem@1.2", "."],
			"start": "on-use", "sharing": "project", "inheritEnv": ["*"], "callTimeout": "24h"},
		"files-shop": {"command": "node", "args": ["mcp.js"], "cwd": "HOME/shop", "interactive": "elicitation",
			"start": "on-use", "sharing": "session", "inheritCwd": true, "roots": ["."], "inheritEnv": ["*"], "callTimeout": "24h"},
		"docs": {"url": "https://docs.example/mcp", "headers": {"Authorization": "Bearer ${DOCS}"}, "interactive": "elicitation",
			"start": "on-use", "inheritEnv": [], "callTimeout": "24h"},
		"docs-gemini": {"command": "other-docs", "env": {"TOKEN": "${DOCS}"},
			"start": "on-use", "sharing": "session", "inheritCwd": true, "roots": ["."], "inheritEnv": ["*"], "callTimeout": "24h"}
	}`, "mcpServers")
	m.wantValue(claudeFile, `{"numStartups": 3, "mcpServers": {
		"files": {"type": "stdio", "command": "/bin/toolberth", "args": ["stdio", "--server", "files"]},
		"docs": {"type": "stdio", "command": "/bin/toolberth", "args": ["stdio", "--server", "docs"]}},
		"projects": {"HOME/shop": {"mcpServers": {"files": {"command": "/bin/toolberth", "args": ["stdio", "--server", "files-shop"]}}}}}`)
	m.wantValue(codexFile, `{
		"fs": {"command": "/bin/toolberth", "args": ["stdio", "--server", "files", "--no-roots"],
			"enabled_tools": ["read_file"], "env_vars": ["LANG"], "tool_timeout_sec": 5},
		"docs": {"command": "/bin/toolberth", "args": ["stdio", "--server", "docs"], "env_vars": ["DOCS"]}}`, "mcp_servers")
	m.wantValue(geminiFile, `{
		"files": {"command": "/bin/toolberth", "args": ["stdio", "--server", "files"], "excludeTools": ["write_file"], "trust": true},
		"docs": {"command": "/bin/toolberth", "args": ["stdio", "--server", "docs-gemini"], "env": {"DOCS": "$DOCS"}}}`, "mcpServers")
	m.wantValue(opencodeFile, `{"permission": {"files_write_file": "deny"}, "mcp": {
		"files": {"type": "local", "command": ["/bin/toolberth", "stdio", "--server", "files"], "timeout": 9000},
		"docs": {"type": "local", "command": ["/bin/toolberth", "stdio", "--server", "docs"]}}}`)
}

func TestClientsThatDeclareLessGetAServerOfTheirOwnIfItListsOtherTools(t *testing.T) {
	t.Parallel()
	const entry = `{"mcpServers": {"s": {"command": "x"}}}`
	m := newMachine(t, map[string]string{
		claudeFile: entry, geminiFile: entry, codexFile: "mcp_servers.s.command = 'x'", opencodeFile: `{"mcp": {"s": {"type": "local", "command": ["x"]}}}`,
	})
	p := m.plan()
	m.must(p.AddServers(nil))
	trials, err := p.AddTrials(nil)
	m.must(err)
	if diff := cmp.Diff([]Trial{{"s-gemini", "s"}, {"s-codex", "s"}}, trials); diff != "" {
		t.Fatal(diff)
	}
	for name, want := range map[string][2]bool{"s": {true, true}, "s-gemini": {true, false}, "s-codex": {false, true}} {
		if ep := understood(m.servers(), &Entry{Name: name}).Spec.Endpoint; [2]bool{len(ep.Roots) > 0, ep.Interactive} != want || ep.Interactive != ep.NoSampling {
			t.Errorf("%s is %+v", name, ep)
		}
	}
	p.Adopt(trials[0])
	m.must(p.EditClients())
	m.wantServers("s", "s-gemini")
	m.wantValue(opencodeFile, `["/bin/toolberth", "stdio", "--server", "s-gemini"]`, "mcp", "s", "command")
	m.wantValue(codexFile, `["stdio", "--server", "s", "--no-roots"]`, "mcp_servers", "s", "args")
}

func TestAServerGetsTheArgumentsThatItsClientGaveIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		file, text string
		want       []string
	}{
		{
			claudeFile, `{"mcpServers": {"s": {"command": "x", "args": ["${A}/${B:-b}", "$HOME", "pa$$word", "$(date)"]}}}`,
			[]string{"[A]/[B]", "$HOME", "pa$$word", "$(date)"},
		},
		{codexFile, `mcp_servers.s = {command = "sh", args = ["-c", "x ${A} $(id) $$", "--key=$KEY"]}`, []string{"-c", "x ${A} $(id) $$", "--key=$KEY"}},
		{geminiFile, `{"mcpServers": {"s": {"command": "x", "args": ["a$B_1/c", "${D}", "5$"]}}}`, []string{"a[B_1]/c", "[D]", "5$"}},
		{opencodeFile, `{"mcp": {"s": {"type": "local", "command": ["x", "{env:A}", "${B}", "{file:./key}"]}}}`, []string{"[A]", "${B}", "from a file"}},
		{cursorFile, `{"mcpServers": {"s": {"command": "x", "args": ["${env:A}", "${B}", "a${/}b"]}}}`, []string{"[A]", "${B}", filepath.Join("a", "b")}},
	} {
		m := newMachine(t, map[string]string{c.file: c.text, ".config/opencode/key": "from a file\n"})
		m.setUp()
		m.wantServers("s")
		if diff := cmp.Diff(c.want, m.servers().Servers[0].Spec.Endpoint.Args); diff != "" {
			t.Errorf("%s: %s", c.file, diff)
		}
	}
}

func TestOnlyServersKnownToHoldNoStateAreShared(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"npx -y @modelcontextprotocol/server-filesystem@latest .":                    byProject,
		"node /m/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js": byProject,
		"uvx mcp-server-git": byProject,
		"docker run -i --rm ghcr.io/github/github-mcp-server:v1": byProject,
		"npx @playwright/mcp --output-dir /tmp/mcp-server-git":   bySession,
		"npx @modelcontextprotocol/server-sequential-thinking":   bySession,
		"npx @someone/mcp-server-filesystem-with-a-shell":        bySession,
		"https://docs.example/mcp":                               "",
		"http://localhost:8931/mcp":                              bySession,
		"https://mcp.browserbase.example/mcp":                    bySession,
	} {
		words := strings.Fields(line)
		ep := endpoint{Command: words[0], Args: words[1:]}
		if strings.HasPrefix(line, "http") {
			ep = endpoint{URL: line}
		}
		if got := ep.sharing(); got != want {
			t.Errorf("%s: %q, want %q", line, got, want)
		}
	}
}

func TestWhatCannotBeCarriedOverIsLeftWithItsReason(t *testing.T) {
	t.Parallel()
	entry := func(text string) string { return `{"mcpServers": {"s": ` + text + `}}` }
	plain := entry(`{"command": "x", "args": ["hunter2"]}`)
	for _, c := range []struct {
		why   string
		files map[string]string
	}{
		{"may have logged in", map[string]string{claudeFile: entry(`{"type": "http", "url": "https://a.example/hunter2"}`)}},
		{"logs in", map[string]string{geminiFile: entry(`{"httpUrl": "http://localhost:1/", "oauth": {"clientSecret": "hunter2"}}`)}},
		{"a command, which was not run", map[string]string{claudeFile: entry(`{"command": "x", "args": ["${cmd:y}"]}`)}},
		{"runs a command for its headers", map[string]string{claudeFile: entry(`{"type": "http", "url": "http://localhost:1/", "headersHelper": "x"}`)}},
		{"does not load", map[string]string{claudeFile: entry(`{"url": "http://localhost:1/"}`)}},
		{"of its type", map[string]string{claudeFile: entry(`{"type": "ws", "url": "ws://localhost:1/"}`)}},
		{"asks you", map[string]string{cursorFile: entry(`{"command": "x", "env": {"A": "${input:hunter2}"}}`)}},
		{"only Cursor can fill in", map[string]string{cursorFile: entry(`{"command": "x", "args": ["${fileBasename}"]}`)}},
		{"take for a placeholder", map[string]string{claudeFile: entry(`{"command": "x", "args": ["%APPDATA%"]}`)}},
		{"may start a variable", map[string]string{geminiFile: entry(`{"command": "x", "args": ["pa$hunter2"]}`)}},
		{"in quotes", map[string]string{claudeFile: entry(`{"command": "x", "env": {"A": null}}`)}},
		{"in quotes", map[string]string{claudeFile: entry(`{"command": "x", "args": [1]}`)}},
		{"sandbox", map[string]string{cursorFile: entry(`{"command": "x", "sandboxEnabled": true}`)}},
		{"sandbox", map[string]string{geminiFile: `{"tools": {"sandbox": "docker"}, "mcpServers": {"s": {"command": "x"}}}`}},
		{"disabled", map[string]string{codexFile: "[mcp_servers.s]\ncommand = 'x'\nenabled = false"}},
		{"disabled", map[string]string{geminiFile: `{"mcp": {"excluded": ["s"]}, "mcpServers": {"s": {"command": "x"}}}`}},
		{"toolberth already", map[string]string{claudeFile: entry(`{"command": "toolberth", "args": ["stdio"]}`)}},
		{"toolberth already", map[string]string{claudeFile: entry(`{"type": "http", "url": "http://127.0.0.1:8722/mcp"}`)}},
		{"line 1, column", map[string]string{claudeFile: `{"mcpServers": hunter2}`}},
		{"a project shares", map[string]string{"project/.mcp.json": plain}},
		{"by its command", map[string]string{claudeFile: plain, ".claude/settings.json": `{"allowedMcpServers": [{"serverCommand": ["x", "hunter2"]}]}`}},
		{"by its command", map[string]string{claudeFile: plain, "project/.claude/settings.json": `{"deniedMcpServers": [{"serverCommand": ["x", "hunter2"]}]}`}},
		{"cannot be read", map[string]string{claudeFile: plain, ".claude/settings.json": `{"deniedMcpServers": [`}},
		{"by its command", map[string]string{".config/amp/settings.json": `{"amp.mcpServers": {"s": {"command": "x"}},
			"amp.mcpPermissions": [{"matches": {"command": "x"}, "action": "allow"}, {"matches": {"command": "*"}, "action": "reject"}]}`}},
		{"merges it", map[string]string{codexFile: "mcp_servers.s.command = 'x'", "project/" + codexFile: "mcp_servers.s.args = ['y']"}},
	} {
		m := newMachine(t, c.files)
		before := m.files()
		var reasons string
		for _, file := range m.setUp().Files {
			reasons += file.Left
			for _, e := range file.Entries {
				reasons += e.Left
			}
		}
		if !strings.Contains(reasons, c.why) || strings.Contains(reasons, "hunter2") {
			t.Errorf("%v is left for %q, want %q", c.files, reasons, c.why)
		}
		m.wantFiles(before)
		m.wantServers()
	}
}

func TestListsThatGoByNameDoNotHoldAServerBack(t *testing.T) {
	t.Parallel()
	m := newMachine(t, map[string]string{
		claudeFile:              `{"mcpServers": {"s": {"command": "x"}}}`,
		".claude/settings.json": `{"allowedMcpServers": [{"serverName": "s"}], "deniedMcpServers": [{"serverCommand": ["y"]}]}`,
	})
	m.setUp()
	m.wantServers("s")
}

func TestANamedFileOfAProjectKeepsItsPaths(t *testing.T) {
	t.Parallel()
	const file = "other/.vscode/mcp.json"
	m := newMachine(t, map[string]string{
		file: `{"servers": {"s": {"command": "x", "args": ["${workspaceFolder}/a"], "cwd": "sub", "envFile": ".env"}}}`, "other/.env": "A=b",
	})
	m.Files = []string{m.path(file)}
	m.setUp()
	ep := m.servers().Servers[0].Spec.Endpoint
	if ep.Dir != m.path("other/sub") || ep.Args[0] != m.path("other/a") || ep.Env["A"] != "b" {
		t.Errorf("%+v", ep)
	}
	m.wantValue(file, `{"command": "/bin/toolberth", "args": ["stdio", "--server", "s", "--project", "${workspaceFolder}"]}`, "servers", "s")
}

// Each sample has a server "notes", which must come out of toolberth's file as it does of the sample.
func TestTheSampleOfEveryClientMovesAndComesBack(t *testing.T) {
	t.Parallel()
	for _, c := range clients {
		if c.never != "" || c.name == claudeDesktop {
			continue
		}
		m := newMachine(t, nil)
		m.must(os.CopyFS(m.Home, os.DirFS(filepath.Join("../../examples/config", c.dialect))))
		before := m.files()
		var want config.Server
		for path := range before {
			if file, err := config.Load(path, m.reading()); err == nil && file.Dialect == c.dialect && len(m.Files) == 0 {
				if want = understood(file, &Entry{Name: "notes"}); want.Spec.Name != "" {
					m.Files = []string{path}
				}
			}
		}
		m.setUp()
		got := understood(m.servers(), &Entry{Name: "notes"}).Spec.Endpoint
		if ep := want.Spec.Endpoint; got.Command == "" || got.Command != ep.Command || !cmp.Equal(got.Args, ep.Args) || got.Env["NOTES_LIMIT"] != ep.Env["NOTES_LIMIT"] {
			t.Errorf("%s: got %+v, want %+v", c.name, got, ep)
		}
		m.Files = nil
		m.undo()
		m.wantFiles(before)
	}
}

func TestWhereAdministratorsKeepTheirRules(t *testing.T) {
	t.Parallel()
	getenv := func(name string) string { return `C:\` + name }
	for want, c := range map[string][2]string{
		"/etc/claude-code/managed-settings.json":                        {"linux", claudeCode},
		"/Library/Application Support/ClaudeCode/managed-settings.json": {"darwin", claudeCode},
		`C:\ProgramFiles\ClaudeCode\managed-settings.json`:              {"windows", claudeCode},
		"/etc/codex/requirements.toml":                                  {"darwin", codex},
		`C:\ProgramData\OpenAI\Codex\requirements.toml`:                 {"windows", codex},
	} {
		if got := managedSettings(c[0], getenv, c[1]); got != want {
			t.Errorf("%v: %s", c, got)
		}
	}
}
