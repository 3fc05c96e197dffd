package config

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestCommandLinesAreSplitButPathsAreNot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	spaced, plain := write(t, dir, "My Tools/run - it", ""), write(t, dir, "bin/node", "")
	for command, want := range map[string][]string{
		" npx -y @scope/pkg ":                       {"npx", "-y", "@scope/pkg"},
		"npx\u00a0pkg":                              {"npx", "pkg"},
		`run "a b" 'c d' --e="f g" C:\h i\ j`:       {"run", "a b", "c d", "--e=f g", `C:\h`, "i j"},
		`sh -c "a && b"`:                            {"sh", "-c", "a && b"},
		"run ${SPACED} ${UNSET:-c d}":               {"run", "a b", "c d"},
		"My Tools/run - it":                         {spaced},
		spaced:                                      {spaced},
		spaced + " serve":                           {spaced, "serve"},
		"bin/node server.js":                        {plain, "server.js"},
		"/Applications/Some App.app/mcp":            {"/Applications/Some App.app/mcp"},
		"/Applications/Some App.app/mcp --stdio":    {"/Applications/Some App.app/mcp", "--stdio"},
		`C:\Program Files\nodejs\node.exe`:          {`C:\Program Files\nodejs\node.exe`},
		`C:\Program Files\nodejs\node.exe index.js`: {`C:\Program Files\nodejs\node.exe`, "index.js"},
		`"C:\Program Files\x" y`:                    {`C:\Program Files\x`, "y"},
		"/Users/o'neil/bin/x":                       {"/Users/o'neil/bin/x"},
		"~/bin/x ~/data --dir=~/more ~other":        {"/home/u/bin/x", "/home/u/data", "--dir=/home/u/more", "~other"},
		"MODE=a/b run":                              {"run"},
	} {
		s := Entry("s", fmt.Appendf(nil, `{"command": %q, "args": ["last"]}`, command), dir, testOptions("SPACED", "a b"))
		ep := valid(t, s).Spec.Endpoint
		equal(t, command, append([]string{ep.Command}, ep.Args...), append(want, "last"))
	}
	equal(t, "assignment", one(`{"command": "MODE=fast run"}`).Spec.Endpoint.Env, map[string]string{"MODE": "fast"})
}

func TestRelativePathsStartFromTheFilesFolder(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, keys, command, dir string }{
		{"mcp.json", `"command": "./x"`, "/conf/x", "/conf"},
		{"mcp.json", `"command": "./x", "cwd": "sub"`, "/conf/sub/x", "/conf/sub"},
		{"mcp.json", `"command": "x", "cwd": "~/w"`, "x", "/home/u/w"},
		{"mcp.json", `"command": "x", "cwd": ""`, "x", "/conf"},
		{"p/.cursor/mcp.json", `"command": "bin/x"`, "/conf/p/bin/x", "/conf/p"},
		{"p/.continue/mcpServers/a.json", `"command": "${workspaceFolder}${/}x"`, "/conf/p/x", "/conf/p"},
	} {
		ep := load(t, c.file, `{"mcpServers": {"a": {`+c.keys+`}}}`).Specs()[0].Endpoint
		equal(t, c.keys, []string{ep.Command, ep.Dir}, []string{c.command, c.dir})
	}
}

func TestTransportFollowsTypeAndKeys(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]events.Transport{
		`"url": "https://h.test"`:                                  "",
		`"url": "https://h.test", "command": ""`:                   "",
		`"url": "https://h.test", "type": "SSE"`:                   events.SSE,
		`"url": "https://h.test", "transport": "Streamable_HTTP"`:  events.HTTP,
		`"url": "https://h.test", "command": "x", "type": "stdio"`: events.Stdio,
		`"httpUrl": "https://h.test"`:                              events.HTTP,
	} {
		equal(t, keys, valid(t, one("{"+keys+"}")).Spec.Endpoint.Transport, want)
	}
}

func TestBadEntriesGiveTheReasonAndNoEndpoint(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		``:              `neither "command" nor "url"`,
		`"comand": "x"`: `did you mean "command"`,
		`"command": []`: "command is empty",
		`"command": "x", "url": "https://h.test"`: "has both",
		`"command": "x", "type": "http"`:          `needs a "url"`,
		`"url": "wss://h.test", "type": "ws"`:     "must be stdio, http or sse",
		`"url": "h.test/mcp"`:                     "must be a URL",
		`"command": "cd a && run"`:                "shell syntax",
		`"command": "run 'a"`:                     "not closed",
		`"command": "x", "args": [{"a": 1}]`:      "args[0] must be text",
		`"command": "x", "args": ["\u0000"]`:      "NUL",
		`"command": "x", "env": ["A=1"]`:          "env must be an object",
		`"command": "x", "disabled": "maybe"`:     "true or false",
		`"command": "x", "envFile": "absent"`:     "cannot be read",
		`"command": "x", "envFile": "/"`:          "not a regular file",
		`"command": "x", "args": ["${a.b}"]`:      "cannot fill in",
		`"command": "x", "args": ["${OPEN"]`:      "cannot fill in",
		`"command": "x", "args": ["${input:k}"]`:  "TOOLBERTH_INPUT_K",
		`"command": "x", "env": {"K": "$MY_KEY"}`: "variable MY_KEY",
		`"command": `: "line 1, column 13",
		`"url": "https://h.test", "headers": {"A": "a\nb"}`:                                    "line break",
		`"url": "https://h.test", "headers": {"A B": "c"}`:                                     "not a valid header name",
		`"url": "https://h.test", "headers": {"A": "${T}"}, "env": {"T": "${UNSET}"}`:          "variable UNSET",
		`"url": "https://h.test", "headers": {"A": "{{LIBRECHAT_USER_ID}}"}, "chatMenu": true`: "LibreChat fills in",
		`"url": "https://h.test", "bearer_token_env_var": "UNSET"`:                             "variable UNSET",
	} {
		spec := one("{" + keys + "}").Spec
		contains(t, keys, spec.Invalid, want)
		equal(t, keys, spec.Endpoint, events.Endpoint{})
	}
}

func TestPlaceholdersExpandOnce(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ dialect, text, want string }{
		{"", "${V}/${env:V}/{env:V}/${{ secrets.V }}", "v/v/v/v"},
		{"", "${V:-d} ${UNSET:-d} ${EMPTY:-d} ${UNSET:-${V}} ${UNSET:-}.", "v d d v ."},
		{"", "${userHome} ${workspaceFolderBasename} ${CLAUDE_PLUGIN_ROOT}", "/home/u conf /conf"},
		{"", "${NESTED}", "${V}"},
		{"", "${OWN}", "own"},
		{"", "$${V} pa$V $$ {{V}} {file:x}", "${V} pa$V $$ {{V}} {file:x}"},
		{"", "Bearer $MY_KEY", "Bearer k"},
		{"", "Bearer $$MY_KEY", "Bearer $MY_KEY"},
		{"", `%MY_KEY%\x`, `k\x`},
		{"gemini", "a$V-$$V-${V}-$5", "av-$V-v-$5"},
	} {
		o := testOptions("V", "v", "EMPTY", "", "NESTED", "${V}", "MY_KEY", "k", "OWN", "outer")
		o.Dialect = c.dialect
		s := Entry("s", fmt.Appendf(nil, `{"command": "x", "args": [%q], "env": {"OWN": "own"}}`, c.text), "/conf", o)
		equal(t, c.text, valid(t, s).Spec.Endpoint.Args, []string{c.want})
	}
}

func TestInputsComeFromVariablesOrTheirDefaults(t *testing.T) {
	t.Parallel()
	content := `{"inputs": [{"id": "db-host", "default": "localhost"}], "servers": {"a": {"command": "x", "args": ["${input:db-host}"]}}}`
	equal(t, "default", load(t, "c.json", content).Specs()[0].Endpoint.Args, []string{"localhost"})
	equal(t, "variable", load(t, "c.json", content, "TOOLBERTH_INPUT_DB_HOST", "db").Specs()[0].Endpoint.Args, []string{"db"})
}

func TestCodexNamesItsVariables(t *testing.T) {
	t.Parallel()
	specs := load(t, "c.toml", `
[mcp_servers.a]
command = "x"
env_vars = ["KEY", "UNSET"]
[mcp_servers.b]
url = "https://h.test"
http_headers = { x-one = "1" }
env_http_headers = { x-two = "KEY" }
`, "KEY", "abcd").Specs()
	equal(t, "env", specs[0].Endpoint.Env, map[string]string{"KEY": "abcd"})
	equal(t, "headers", specs[1].Endpoint.Headers, map[string]string{"X-One": "1", "X-Two": "abcd"})
}

func TestEnvFilesAreReadAndListed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	env := write(t, dir, "a.env", "\ufeff# remark\r\n\r\nexport A = plain # remark\r\nB=pa$WORD#1\nC=\"two\\nlines ${A}\" # remark\nD='${A}\nb'\nE=\nF=file\nG=C:\\new")
	bad := write(t, dir, "b.env", "A=1\nhunter2\n")
	file, err := Load(write(t, dir, "c.json", `{"servers": {
		"a": {"command": "x", "envFile": "a.env", "env": {"F": "entry"}},
		"b": {"command": "x", "envFile": "b.env"},
		"c": {"command": "x", "args": ["${file:later}"]}}}`), testOptions())
	must(t, err)
	equal(t, "env", valid(t, file.Servers[0]).Spec.Endpoint.Env, map[string]string{
		"A": "plain", "B": "pa$WORD#1", "C": "two\nlines plain", "D": "${A}\nb", "E": "", "F": "entry", "G": `C:\new`,
	})
	equal(t, "bad line", file.Specs()[1].Invalid, "envFile (its line 2) is not of the form NAME=value")
	equal(t, "reads", file.Reads, []string{env, bad, filepath.Join(dir, "later")})
}

func TestDoubtfulValuesAreNoted(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		`"arg": ["a"]`:               `"arg" is ignored; did you mean "args"?`,
		`"callTimeuot": "1s"`:        `did you mean "callTimeout"?`,
		`"autoApprove": []`:          `"autoApprove" is ignored`,
		`"args": "a b"`:              "split at spaces",
		`"env": {"K": "v "}`:         "env.K starts or ends with white space",
		`"env": {"K": "a\u200b"}`:    "zero-width",
		`"env": {"K": "<YOUR_KEY>"}`: "never filled in",
		`"env": {"K": null}`:         "env.K has no value",
		`"includeTools": null`:       "restricts nothing",
		`"headers": {"A": "b"}`:      "is for remote servers",
	} {
		noted(t, valid(t, one(`{"command": "x", `+keys+`}`)).Notes, want)
	}
}
