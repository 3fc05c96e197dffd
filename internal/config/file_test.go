package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/disk"
)

func aliasBomb() string {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	return bomb + "mcpServers: {}\n"
}

func TestUnusableFilesSayWhyAndQuoteNoValue(t *testing.T) {
	t.Parallel()
	deep := strings.Repeat("[", 1<<20)
	for i, c := range []struct{ ext, content, want string }{
		{"json", " \n", "empty"},
		{"yaml", "# nothing\n", "empty"},
		{"json", "{}", "no servers found"},
		{"json", "[]", "no object"},
		{"toml", "model = 'x'", "no servers found"},
		{"json", `{"mcp": {"allowed": ["a"]}}`, "no servers found"},
		{"json", `{"name": "pkg", "repository": {"url": "https://example.com"}}`, "no servers found"},
		{"json", `{"mcpServer": {"a": {"command": "x"}}}`, `did you mean "mcpServers"`},
		{"json", `{"command": "x"}`, "wrap this entry"},
		{"yaml", "mcpServers:\n", `line 1: "mcpServers" holds no servers`},
		{"json", `{"mcpServers": {"a": {"command": "x"}`, "line 1, column 38: the file ends too early"},
		{"json", "{\n  \"é\": hunter2\n}", "line 2, column 8: this is not a JSON value"},
		{"json", `{"a": "C:\hunter2"}`, `write each backslash as \\`},
		{"json", "{\"a\": 1\n \"b\": 2}", "line 2, column 2"},
		{"json", "```json\n{}\n```", "Markdown code fence"},
		{"json", "{\"a\":\n\"caf\xe9\"}", "line 2, column 5: this is not UTF-8"},
		{"toml", "a = 1\nb = hunter2\n", "line 2, column 5"},
		{"toml", "a = 1_hunter2\n", "line 1, column"},
		{"toml", `a = "C:\Users"`, "single quotes"},
		{"toml", "[mcp_servers.a]\n[mcp_servers.a]\n", "line 2, column 14: this key is defined twice, first on line 1"},
		{"toml", "a = {b = 1, b = 2}", "defined twice"},
		{"toml", "a.b = 1\na = 2", "defined twice"},
		{"toml", "[[a]]\n[a]", "defined twice"},
		{"toml", "a = []\n[[a]]", "defined twice"},
		{"toml", "a = 1\n[a.b]", "not a table"},
		{"toml", "a = 1\nb = [1,", "line 2, column"},
		{"toml", "a = 1\nb =", "line 2, column"},
		{"toml", "a\u00a0= 1", "no-break"},
		{"yaml", "mcpServers:\n\ta: {}\n", "line 2 has a tab"},
		{"yaml", "a: *hunter2\n", "in quotes"},
		{"yaml", "a: 1\nb: *@example.com\n", `line 2 has a value that starts with "*"`},
		{"yaml", "a: 1\nb: 2\nc: [\"*\", !hunter2]\nd: 3\n", `line 3: did not find expected ',' or ']' (line 3 has a value that starts with "!"`},
		{"yaml", "a: [!hunter2]\n", `starts with "!"`},
		{"yaml", "a: 1\nb: {c: 2\nd: 3\n", "line 2: did not find expected ',' or '}'"},
		{"yaml", "a: 1\nb: 2\n- c\n", "line 3: did not find expected key"},
		{"yaml", "a: 1\nb: ]\n", "line 2: did not find expected node content"},
		{"yaml", "a: 1\nb: @c\n", "line 2: found character"},
		{"yaml", "a: !hunter2\n", "line 1, column 4: YAML tags"},
		{"yaml", "mcpServers: {}\n---\nmcpServers: {}\n", "second YAML document"},
		{"yaml", aliasBomb(), "aliases expand"},
		{"yaml", "a: &a [*a]\n", "256 levels"},
		{"yaml", strings.Repeat("[", 300) + strings.Repeat("]", 300), "256 levels"},
		{"json", `{"a": "]]", /* ]] */ "b": ` + deep, "256 levels"},
		{"toml", `a = ['''x'''', """y"""", ` + deep, "256 levels"},
		{"toml", strings.Repeat("a.", 300) + "a = 1", "256 levels"},
	} {
		_, err := parse("/conf/c."+c.ext, []byte(c.content), testOptions())
		if err == nil {
			t.Errorf("case %d was accepted", i)
			continue
		}
		contains(t, fmt.Sprint("case ", i), err.Error(), c.want)
		if strings.Contains(err.Error(), "hunter") {
			t.Errorf("case %d quotes a value: %v", i, err)
		}
	}
}

func TestSizeAndDepthLimitsAreExact(t *testing.T) {
	t.Parallel()
	dir, empty := t.TempDir(), `{"mcpServers": {}}`
	full := empty + strings.Repeat(" ", disk.MaxBytes-len(empty))
	_, err := disk.Read(write(t, dir, "full.json", full))
	must(t, err)
	_, err = Load(write(t, dir, "over.json", full+" "), Options{})
	contains(t, "over the size", fmt.Sprint(err), "larger than 16 MiB")
	_, err = Load(filepath.Join(dir, "absent.json"), Options{})
	contains(t, "absent", fmt.Sprint(err), "absent.json")

	for _, name := range []string{"c.json", "c.yaml"} {
		nested := func(n int) string {
			return `{"mcpServers": {}, "x": ` + strings.Repeat("[", n-1) + strings.Repeat("]", n-1) + "}"
		}
		equal(t, "servers", len(load(t, name, nested(256)).Servers), 0)
		_, err = parse(name, []byte(nested(257)), Options{})
		contains(t, name, fmt.Sprint(err), "256 levels")
	}
	load(t, "c.json", `{"mcpServers": {}, "x": "\"`+strings.Repeat("[", 300)+`"} // `+strings.Repeat("{", 300))
}

// Both inputs take minutes if any step is quadratic.
func BenchmarkLongInputs(b *testing.B) {
	var keys strings.Builder
	for i := range 200_000 {
		fmt.Fprintf(&keys, "k%d = 1\n", i)
	}
	for name, content := range map[string]string{
		"keys.toml":    keys.String() + "[mcp_servers.a]",
		"command.json": `{"a": {"command": "x ` + strings.Repeat("${a ", 100_000) + `"}}`,
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := parse(name, []byte(content), testOptions())
				must(b, err)
			}
		})
	}
}

func TestServersAreFoundUnderEveryRoot(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, content, dialect string }{
		{"c.json", `{"$schema": "x", "defaults": {}, "a": {"command": "x"}}`, "claude"},
		{"c.json", `{"projects": {"/p": {"mcpServers": {"a": {"command": "x"}}}, "/q": {}}}`, "claude"},
		{"c.json", `{"mcp": {"inputs": [], "servers": {"a": {"command": "x"}}}}`, "vscode"},
		{"c.json", `{"mcp.servers": {"a": {"command": "x"}}}`, "vscode"},
		{"c.json", `{"mcp": {"excluded": []}, "mcpServers": {"//": "remark", " a ": {"command": "x"}}}`, "gemini"},
		{"c.toml", "[[servers]]\nname = 'a'\ncommand = 'x'\n[servers.env]\nA = 1", "codex"},
		{"c.toml", "[mcp_servers.a.env]\n[mcp_servers.a]\ncommand = 'x'\n[[b]]\nc = 1\n[[b]]\nc = 2", "codex"},
		{"c.toml", "mcp_servers = {a.command = 'x'}", "codex"},
		{"c.yaml", "x: &x {command: x, args: [1]}\nmcpServers:\n  a: {<<: *x, args: []}\n---\n", "generic"},
		{"c.yaml", "mcpServers:\n- name: a\n  transport: {type: stdio, command: x}\n", "continue"},
	} {
		file := load(t, c.name, c.content)
		equal(t, c.content, append(names(file), file.Dialect), []string{"a", c.dialect})
		ep := valid(t, file.Servers[0]).Spec.Endpoint
		equal(t, c.content, append([]string{ep.Command}, ep.Args...), []string{"x"})
	}
}

func TestDialectCanBeForced(t *testing.T) {
	t.Parallel()
	content := []byte(`{"mcpServers": {"a": {"command": "x", "timeout": 1800}}}`)
	file, err := parse("/conf/c.json", content, Options{Dialect: "Cline"})
	must(t, err)
	equal(t, "timeout", file.Servers[0].Spec.Limits.Call, 1800*second)
	_, err = parse("/conf/c.json", content, Options{Dialect: "emacs"})
	contains(t, "unknown dialect", fmt.Sprint(err), "use one of generic, claude")
}

func TestWhatIsDefinedTwiceOrMisplacedIsReported(t *testing.T) {
	t.Parallel()
	file := load(t, "c.json", `{"mcpServers": {
		"a": {"command": "old"},
		"a": {"command": "new", "env": {"K": "1", "K": "2"}}},
		"b": {"command": "stray"},
		"excludeTools": ["x"]}`)
	equal(t, "endpoint", file.Specs()[0].Endpoint, events.Endpoint{Transport: events.Stdio, Command: "new", Env: map[string]string{"K": "2"}, Dir: "/conf"})
	noted(t, file.Notes, `line 3: the server "a" is defined twice; this one replaces the one on line 2`)
	noted(t, file.Notes, `line 4: "b" is ignored: it looks like a server`)
	noted(t, file.Notes, `line 5: "excludeTools" is ignored at the top level`)
	noted(t, file.Servers[0].Notes, `"K" is defined twice`)
}

func TestProjectsKeepTheirOwnServers(t *testing.T) {
	t.Parallel()
	file := load(t, ".claude.json", `{"mcpServers": {"a": {"command": "user"}}, "projects": {
		"/p": {"mcpServers": {"a": {"command": "./p"}, "b": {"command": "b"}}, "disabledMcpServers": ["a"]},
		"/`+strings.Repeat("q", 250)+`": {"mcpServers": {"a": {"command": "q"}}}}}`)
	specs := file.Specs()
	equal(t, "names", []string{specs[0].Name, specs[1].Name, specs[3].Name}, []string{"a", "a@/p", "b"})
	must(t, events.CheckName(specs[2].Name))
	equal(t, "command", specs[1].Endpoint.Command, "/p/p")
	equal(t, "disabled", []bool{specs[0].Disabled, specs[1].Disabled}, []bool{false, true})
}

func TestABadEntryCostsNoOther(t *testing.T) {
	t.Parallel()
	file := load(t, "c.json", `{"mcpServers": {
		"a": 7, "b": {"command": "${UNSET}"}, "c": {"command": "x"},
		"d": {"command": "${UNSET}", "disabled": true}, "": {"command": "x"}}}`)
	equal(t, "specs", file.Specs(), []events.Spec{
		{Name: "a", Invalid: `the entry must be an object with a "command" or a "url"`},
		{Name: "b", Invalid: "command needs the variable UNSET, which is not set"},
		{Name: "c", Endpoint: events.Endpoint{Transport: events.Stdio, Command: "x", Dir: "/conf"}},
		{Name: "d", Disabled: true},
		{Name: "unnamed-5", Invalid: "the entry needs a usable name: the name is empty"},
	})
	equal(t, "missing", file.Servers[1].Missing, []string{"UNSET"})
	noted(t, file.Servers[3].Notes, "once enabled: command needs the variable UNSET")
}

func TestNumbersAndBooleansReachAChildAsWritten(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{
		"c.json": `{"mcpServers": {"a": {"command": "x", "args": [1.10, 12345678901234567, true, ""], "env": {"N": 1.10}}}}`,
		"c.yaml": "mcpServers:\n  a: {command: x, args: [1.10, 12345678901234567, True, ''], env: {N: 1.10}}",
		"c.toml": "[mcp_servers.a]\ncommand = 'x'\nargs = [1.10, 12_345_678_901_234_567, true, '']\nenv.N = 1.10",
	} {
		ep := load(t, name, content).Specs()[0].Endpoint
		equal(t, name, append(ep.Args, ep.Env["N"]), []string{"1.10", "12345678901234567", "true", "", "1.10"})
	}
}

func TestDefaultsYieldToAnEntrysOwnKeys(t *testing.T) {
	t.Parallel()
	file := load(t, "c.json", `{"defaults": {"callTimeout": "5s", "drift": "hold", "command": "y"}, "mcpServers": {
		"a": {"command": "x"},
		"b": {"command": "x", "timeout": "6s", "drift": "allow"},
		"c": {"command": "x", "timeout": "6s", "call_timeout": "7s"}}}`)
	for i, spec := range file.Specs() {
		equal(t, spec.Name, spec.Limits.Call, events.Duration(5+i)*second)
		equal(t, spec.Name, spec.Hold, spec.Name != "b")
	}
	noted(t, file.Notes, `"command" is ignored: "defaults" takes only`)
}

func TestDiscoverNamesTheFilesOfEachSystem(t *testing.T) {
	t.Parallel()
	home, project, roaming := t.TempDir(), t.TempDir(), t.TempDir()
	local := Found{"VS Code", write(t, project, ".vscode/mcp.json", "")}
	cursor := Found{"Cursor", write(t, home, ".cursor/mcp.json", "")}
	getenv := func(name string) string { return map[string]string{"APPDATA": roaming}[name] }
	for goos, apps := range map[string]string{"linux": home + "/.config", "darwin": home + "/Library/Application Support", "windows": roaming} {
		desktop := Found{"Claude Desktop", write(t, apps, "Claude/claude_desktop_config.json", "")}
		equal(t, goos, discover(goos, getenv, home, project), []Found{local, desktop, cursor})
	}
	equal(t, "home as the project", Discover(project, project), []Found{local})
}
