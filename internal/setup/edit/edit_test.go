package edit

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

var (
	at      = []string{"servers", "a"}
	toStdio = []Member{{"command", "tb"}, {"args", []string{"stdio", "é"}}, {"env", nil}, {"url", nil}}
)

var layouts = []struct{ name, path, before, after string }{
	{"JSON with comments", "a.json", `// top
{"n": 1.10, "servers": {
	"a": {
		"command": "npx", // why
		"args": [
			"-y", // inside
			"è"
		],
		// above env
		"env": {
			/* in env */ "A": "b"
		},
		"trust": true // last
	}
}}`, `// top
{"n": 1.10, "servers": {
	"a": {
		"command": "tb", // why
		// inside
		"args": ["stdio", "é"],
		// above env
		/* in env */
		"trust": true // last
	}
}}`},
	{"JSON on one line", "a.json", `{"servers":{"a":{"url":"u"},"b":{}}}`, `{"servers":{"a":{"command": "tb", "args": ["stdio", "é"]},"b":{}}}`},
	{
		"JSON with a trailing comma", "a.jsonc",
		"{\"servers\": {\n  \"a\": {\n    \"x\": 1,\n    \"url\": \"u\", // gone\n  },\n}}\n",
		"{\"servers\": {\n  \"a\": {\n    \"x\": 1,\n    // gone\n    \"command\": \"tb\",\n    \"args\": [\"stdio\", \"é\"],\n  },\n}}\n",
	},
	{
		"JSON with keys twice", "a.json",
		`{"servers": {"a": {}, "a": {"url": "u", "command": "x", "url": "v", "args": []}}}`,
		`{"servers": {"a": {}, "a": {"command": "tb", "args": ["stdio", "é"]}}}`,
	},
	{"TOML tables", "a.toml", `model = "m" # top

[servers."a"]
  command = 'npx' # why
  args = [
    "-y", # inside
  ]
  enabled = true

[servers.a.env]
# in env
A = "b" # after A

[servers.a.tools.x]
mode = "ask"
`, `model = "m" # top

[servers."a"]
  command = "tb" # why
  # inside
  args = ["stdio", "é"]
  enabled = true
# in env
# after A

[servers.a.tools.x]
mode = "ask"
`},
	{"TOML with no last line end", "a.toml", "[servers.a]\nurl = \"u\"", "[servers.a]\ncommand = \"tb\"\nargs = [\"stdio\", \"é\"]"},
	{
		"TOML dotted keys", "a.toml", "[servers]\na.command = \"x\"\na.env.A = \"b\"\nb.url = \"u\"\n",
		"[servers]\na.command = \"tb\"\na.args = [\"stdio\", \"é\"]\nb.url = \"u\"\n",
	},
	{
		"TOML inline tables", "a.toml", "servers = { a = { url = \"u\", env = { A = \"b\" }, x = 1 } }\n",
		"servers = { a = { x = 1, command = \"tb\", args = [\"stdio\", \"é\"] } }\n",
	},
	{"YAML mapping", "a.yaml", `servers:
  a:
    command: npx
    args:
    - -y # inside
    env:
      A: b
    # above
    enabled: true

  b: {}
`, `servers:
  a:
    command: "tb"
    # inside
    args: ["stdio", "é"]
    # above
    enabled: true

  b: {}
`},
	{"YAML list", "a.yml", "servers:\n  - name: a\n    url: u\n  - name: b\n", "servers:\n  - name: a\n    command: \"tb\"\n    args: [\"stdio\", \"é\"]\n  - name: b\n"},
}

func mustParse(t *testing.T, path string, data []byte) *Document {
	t.Helper()
	d, err := Parse(path, data)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func before(d *Document) (members []Member) {
	for _, m := range toStdio {
		members = append(members, Member{m.Key, d.Object(at...)[m.Key]})
	}
	return members
}

func TestAChangeKeepsTheRestAndRevertsByteForByte(t *testing.T) {
	t.Parallel()
	for _, c := range layouts {
		for _, saved := range []struct {
			eol string
			as  encoding.Encoding
		}{
			{"\n", unicode.UTF8}, {"\r\n", unicode.UTF8BOM},
			{"\r\n", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)}, {"\n", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
		} {
			save := func(text string) string {
				text, _ = saved.as.NewEncoder().String(strings.ReplaceAll(text, "\n", saved.eol))
				return text
			}
			d := mustParse(t, c.path, []byte(save(c.before)))
			old := before(d)
			patch, err := d.Change(at, toStdio)
			if err != nil || string(d.Bytes()) != save(c.after) {
				t.Errorf("%s, %q, %v: %v; got\n%s", c.name, saved.eol, saved.as, err, d.text)
				break
			}
			if err := d.Revert(patch, at, old); err != nil || string(d.Bytes()) != save(c.before) {
				t.Errorf("%s reverted: %v; got\n%s", c.name, err, d.text)
			}
		}
	}
}

func TestRevertKeepsWhatChangedSince(t *testing.T) {
	t.Parallel()
	for _, c := range layouts {
		d := mustParse(t, c.path, []byte(c.before))
		old, values := before(d), d.Get()
		patch, _ := d.Change(at, toStdio)
		comment := "# later\n"
		if strings.Contains(c.path, ".json") {
			comment = "// later\n"
		}
		d = mustParse(t, c.path, []byte(comment+c.after))
		if err := d.Revert(patch, at, old); err != nil || d.text != comment+c.before {
			t.Errorf("%s, moved down: %v; got\n%s", c.name, err, d.text)
		}
		d = mustParse(t, c.path, []byte(strings.Replace(c.after, `"stdio", `, `"stdio",   `, 1)))
		if err := d.Revert(patch, at, old); err != nil || !Equal(d.Get(), values) {
			t.Errorf("%s, reformatted: %v; got\n%s", c.name, err, d.text)
		}
	}
}

func TestAChangeThatWouldReachFurtherIsRefused(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"servers:\n  a: &same\n    command: x\n  b: *same\n",
		"base: &base\n  env: {A: b}\nservers:\n  a:\n    <<: *base\n    command: x\n",
		"servers:\n  a: {command: x}\n",
	} {
		d := mustParse(t, "a.yaml", []byte(text))
		if _, err := d.Change(at, toStdio); err == nil || d.text != text {
			t.Errorf("%v; got\n%s", err, d.text)
		}
	}
}
