package config

import (
	"testing"
)

func TestToolSetsAreReadInEverySyntax(t *testing.T) {
	for name, text := range map[string]string{
		"a.json":    "\ufeff{\"mcpServers\": {}, // sets\r\n\"toolsets\": {\"review\": {\"db\": [\"*\"], \"db\": [\"!drop\"], \"git*\": \"get_*\", \"//\": \"why\"}}}",
		"only.yaml": "toolsets:\n  review:\n    db: ['*', '!drop']\n    git*: [get_*]\n",
		"a.toml":    "[mcp_servers]\n[toolsets.review]\ndb = ['*', '!drop']\n'git*' = ['get_*']\n",
		"bare.json": `{"db": {"command": "db"}, "github": {"command": "gh"}, "toolsets": {"review": {"db": ["*", "!drop"], "git*": ["get_*"]}}}`,
	} {
		f := load(t, name, text)
		if len(f.Toolsets) != 1 || len(f.Servers) > 2 || len(f.Notes)+len(f.Toolsets[0].Notes) > 0 {
			t.Fatalf("%s: %+v", name, f)
		}
		equal(t, name, f.Toolsets[0].Servers, map[string][]string{"db": {"*", "!drop"}, "git*": {"get_*"}})
	}
	if _, err := Load(write(t, t.TempDir(), "a.json", `{"mcpServer": {}, "toolsets": {}}`), Options{}); err == nil {
		t.Error("a file whose servers are under a misspelt key was taken to have none")
	}
}

func TestABadToolSetIsInvalidByItsLineAndCostsNoOther(t *testing.T) {
	for set, want := range map[string]string{
		`["db"]`:                 "line 2: a tool set must give each server a list",
		"{\n\"db\": true}":       `line 3: "db" must have a list of globs`,
		"{\"db\": [\n{}]}":       `line 3: "db" must have a list of globs`,
		"{\"db\": [\n\n\"!\"]}":  `line 4: a glob of "db" is empty`,
		`{"db": ["*", "!a, b"]}`: "list each glob by itself",
		`{"db": ["!{a,b}"]}`:     "list each glob by itself",
		`{"db": ["!${TOOL}"]}`:   "cannot use a variable",
		`{"!db": ["*"]}`:         `give it ["!*"]`,
	} {
		f := load(t, "a.json", "{\"toolsets\": {\"good\": {\"db\": [\"*\"]},\n\"bad\": "+set+"}}")
		contains(t, set, f.Toolsets[0].Invalid, want)
		equal(t, set+" allows", [2]bool{f.Toolsets[0].Allows("db", "x"), f.Toolsets[1].Allows("db", "x")}, [2]bool{false, true})
	}
}

func TestWhatHasNoEffectInAToolSetIsNoted(t *testing.T) {
	f := load(t, "a.json", `{"mcpServers": {"db": {"command": "db", "renameTools": {"drop": "wipe"}}}, "toolset": {}, "toolsets": {"s": {
		"db": ["!wipe", "!db__drop"],
		"bd": ["*"]}}}`)
	noted(t, f.Notes, `did you mean "toolsets"`)
	for _, want := range []string{`line 2: "db" is given no tool`, `the server's own, "drop"`, "its server's prefix", `line 3: "bd" matches no server`} {
		noted(t, f.Toolsets[0].Notes, want)
	}
}
