package config

import (
	"testing"

	"github.com/toolberth/toolberth/events"
)

func sandboxOf(ep events.Endpoint) string {
	if ep.Sandbox == nil {
		return "none"
	}
	return ep.Sandbox.String()
}

func TestASandboxIsReadInEveryForm(t *testing.T) {
	t.Parallel()
	const vscode = `"sandbox": {"filesystem": {"allowWrite": ["${workspaceFolder}/out"], "denyRead": ["~/.ssh"], "denyWrite": ["out/a"]}},`
	for _, c := range []struct{ top, keys, want string }{
		{``, `"sandbox": true`, "no network"},
		{``, `"sandbox": {}`, "no network"},
		{``, `"sandbox": {"read": ["~/data", "/a/"], "write": "./out", "network": true}`, "reads /a /home/u/data, writes /conf/out, has the network"},
		{`"defaults": {"sandbox": {"read": ["a"]}},`, `"args": []`, "reads /conf/a, no network"},
		{`"defaults": {"sandbox": true},`, `"sandbox": false`, "none"},
		{`"defaults": {"sandbox": true},`, `"sandboxEnabled": false`, "no network"},
		{``, `"sandboxEnabled": true`, "reads /conf, no network"},
		{``, `"sandboxEnabled": true, "sandbox": {"network": {"allowedDomains": ["*"]}}`, "reads /conf, has the network"},
		{``, `"sandboxEnabled": false, "sandbox": {"network": {}}`, "none"},
		{vscode, `"sandboxEnabled": true`, "reads /conf, writes /conf/out, never reads /home/u/.ssh, never writes /conf/out/a, no network"},
		{vscode, `"args": []`, "none"},
		{`"tools": {"sandbox": true},`, `"sandbox": false`, "writes /conf, has the network"},
		{`"tools": {"sandbox": true, "sandboxNetworkAccess": false, "sandboxAllowedPaths": ["/a"]},`, `"args": []`, "reads /a, writes /conf, no network"},
		{`"tools": {"sandbox": {"enabled": true, "allowedPaths": ["/a"], "networkAccess": false}},`, `"args": []`, "reads /a, writes /conf, no network"},
		{`"tools": {"sandbox": {"enabled": false, "command": "docker"}},`, `"args": []`, "none"},
		{`"tools": {"sandbox": "docker"},`, `"sandbox": true`, "no network"},
	} {
		content := `{` + c.top + `"mcpServers": {"s": {"command": "x", "inheritEnv": ["A"], ` + c.keys + `}, "web": {"url": "https://a.test"}}}`
		file := load(t, "c.json", content)
		spec := valid(t, file.Servers[0]).Spec
		equal(t, content, sandboxOf(spec.Endpoint), c.want)
		equal(t, content, sandboxOf(valid(t, file.Servers[1]).Spec.Endpoint), "none")
		// A local client has only the entry, and not the rest of the file.
		again, err := Reread(&spec, "", testOptions())
		must(t, err)
		equal(t, "read again: "+content, sandboxOf(again), c.want)
	}
}

func TestASandboxThatCannotBeReadOrMetStopsTheServer(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		`"sandbx": true`:                      `did you mean "sandbox"`,
		`"sandbox": "docker"`:                 "must be true or false",
		`"sandbox": ["a"]`:                    "must be true or false",
		`"sandbox": {"wrte": []}`:             `did you mean "write"`,
		`"sandbox": {"memory": 1}`:            "is not a known key",
		`"sandbox": {"denyRead": ["~bob/a"]}`: "is not expanded",
		`"sandbox": {"read": [""]}`:           "is empty",
		`"sandbox": {"read": ["${NONE}"]}`:    "NONE",
		`"sandbox": {"network": ["a"]}`:       "one host from another",
		`"sandbox": {"network": "a.test"}`:    "must be true or false",
		`"sandbox": {"network": {"allowedDomains": ["*"], "deniedDomains": ["a"]}}`: "one host from another",
		`"sandbox": {"filesystem": {"denyRead": ["**/.env"]}}`:                      "no patterns",
	} {
		contains(t, keys, one(`{"command": "x", `+keys+`}`).Spec.Invalid, want)
	}
	for _, path := range []string{"~/.ssh", "${HOME}/.ssh"} { // as the HTTP API reads them
		s := Entry("s", []byte(`{"command": "x", "sandbox": {"denyRead": ["`+path+`"]}}`), "/", Options{Literal: true})
		contains(t, path, s.Spec.Invalid, "is not expanded")
	}
}

func TestASandboxFollowsItsProjectAndNamesItsFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	env := write(t, dir, "other.env", "A=b")
	path := write(t, dir, "mcp.json", `{"mcpServers": {
		"a": {"command": "x", "sharing": "project", "sandbox": {"write": ["out"]}}, "b": {"command": "x", "envFile": "other.env"}}}`)
	file, err := Load(path, testOptions())
	must(t, err)
	equal(t, "secret files", file.Specs()[0].SecretFiles, []string{path, env})
	equal(t, "those of a server with no sandbox", len(file.Specs()[1].SecretFiles), 0)
	again, err := Reread(&file.Servers[0].Spec, "/project", testOptions())
	must(t, err)
	equal(t, "in a project", sandboxOf(again), "writes /project/out, no network")

	users, err := parse("/home/u/.gemini/settings.json", []byte(`{"tools": {"sandbox": true}, "mcpServers": {"s": {"command": "x"}}}`), testOptions())
	must(t, err)
	equal(t, "the user's home is no project", sandboxOf(users.Specs()[0].Endpoint), "has the network")
}
