package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/toolberth/toolberth/events"
)

const (
	examplesDir = "../../examples/config"
	docsURL     = "https://docs.example.com/mcp"
	second      = events.Duration(time.Second)
)

var exampleOptions = testOptions("DOCS_URL", docsURL, "DOCS_TOKEN", "tok-1234", "TOOLBERTH_INPUT_DOCS_TOKEN", "tok-1234")

var examples = map[string]struct {
	file      string
	transport events.Transport
	limits    events.Limits
	hides     bool
}{
	"generic":   {"mcp.json", "", events.Limits{Call: 45 * second, MaxResultBytes: 8 << 20}, true},
	"claude":    {"claude_desktop_config.json", events.HTTP, events.Limits{Call: 45 * second}, false},
	"cursor":    {".cursor/mcp.json", "", events.Limits{}, false},
	"vscode":    {".vscode/mcp.json", events.HTTP, events.Limits{}, false},
	"windsurf":  {"mcp_config.json", "", events.Limits{}, true},
	"gemini":    {".gemini/settings.json", events.HTTP, events.Limits{Call: 45 * second}, true},
	"cline":     {"cline_mcp_settings.json", events.HTTP, events.Limits{Call: 45 * second}, false},
	"roo":       {".roo/mcp.json", events.HTTP, events.Limits{Call: 45 * second}, true},
	"zed":       {"settings.json", "", events.Limits{Call: 45 * second}, false},
	"opencode":  {"opencode.json", "", events.Limits{Page: 15 * second, Listing: 15 * second}, true},
	"codex":     {"config.toml", "", events.Limits{Connect: 20 * second, Call: 45 * second}, true},
	"librechat": {"librechat.yaml", events.HTTP, events.Limits{Connect: 20 * second, Call: 45 * second}, false},
	"continue":  {"config.yaml", events.HTTP, events.Limits{}, false},
	"smg":       {"mcp.yaml", events.HTTP, events.Limits{}, false},
	"crush":     {"crush.json", events.HTTP, events.Limits{Connect: 120 * second, Page: 120 * second, Listing: 120 * second, Call: 600 * second}, true},
	"amazonq":   {".amazonq/agents/default.json", events.HTTP, events.Limits{Call: 45 * second}, true},
	"kiro":      {".kiro/settings/mcp.json", "", events.Limits{Call: 120 * second}, true},
	"amp":       {".amp/settings.json", "", events.Limits{}, true},
	"goose":     {"config.yaml", events.HTTP, events.Limits{Call: 1800 * second}, true},
}

func examplePath(dialect string) string {
	return filepath.Join(examplesDir, dialect, examples[dialect].file)
}

func TestEveryDialectsExampleIsUnderstood(t *testing.T) {
	t.Parallel()
	for _, dialect := range Dialects() {
		t.Run(dialect, func(t *testing.T) {
			want := examples[dialect]
			file, err := Load(examplePath(dialect), exampleOptions)
			must(t, err)
			equal(t, "dialect", file.Dialect, dialect)
			equal(t, "names", names(file), []string{"docs", "notes"})
			equal(t, "notes on the file", file.Notes, nil)

			docs, notes := valid(t, file.Servers[0]).Spec, valid(t, file.Servers[1]).Spec
			ep := notes.Endpoint
			dir, err := filepath.Abs(filepath.Join(examplesDir, dialect))
			must(t, err)
			equal(t, "process", []string{string(ep.Transport), ep.Command, strings.Join(ep.Args, "|"), ep.Env["NOTES_LIMIT"], ep.Dir},
				[]string{"stdio", "notes-mcp", "--stdio", "20", dir})
			equal(t, "limits", notes.Limits, want.limits)
			equal(t, "delete_note hidden", !notes.View.Offers("delete_note"), want.hides)
			equal(t, "read_note offered", notes.View.Offers("read_note"), true)

			equal(t, "URL", docs.Endpoint.URL, docsURL)
			equal(t, "transport", docs.Endpoint.Transport, want.transport)
			equal(t, "disabled", docs.Disabled, dialect == "zed" || dialect == "codex")
			if dialect != "zed" {
				equal(t, "headers", docs.Endpoint.Headers, map[string]string{"Authorization": "Bearer tok-1234"})
			}
		})
	}
}

func specBytes(t testing.TB, f *File) string {
	t.Helper()
	data, err := json.Marshal(f.Specs())
	must(t, err)
	return string(data)
}

func TestSpecsAreTheSameHoweverAFileIsSaved(t *testing.T) {
	t.Parallel()
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf(text))
			must(t, err)
			return encoded
		}
	}
	forms := map[string]func(string) string{
		"CRLF":            crlf,
		"byte-order mark": func(text string) string { return "\ufeff" + text },
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"no last newline": strings.TrimSpace,
		"spaced out":      strings.NewReplacer("\n", "  \n\n").Replace,
		"no-break spaces": strings.NewReplacer("Bearer ", "Bearer\u00a0").Replace,
		"letter case":     strings.NewReplacer("command", "Command", `"http"`, `" HTTP "`, "Authorization", "authorization").Replace,
		"keys sorted": func(text string) string {
			var value any
			if json.Unmarshal([]byte(text), &value) != nil {
				return text
			}
			sorted, _ := json.Marshal(value)
			return string(sorted)
		},
	}
	for _, dialect := range Dialects() {
		// With no variables, the reasons for being invalid are compared too.
		for _, o := range []Options{exampleOptions, testOptions()} {
			want, err := Load(examplePath(dialect), o)
			must(t, err)
			text, err := os.ReadFile(want.Path)
			must(t, err)
			for name, save := range forms {
				got, err := parse(want.Path, []byte(save(string(text))), o)
				must(t, err)
				equal(t, dialect+", "+name, specBytes(t, got), specBytes(t, want))
			}
		}
	}
}

func TestSyntaxIsFoundWithoutAnExtension(t *testing.T) {
	t.Parallel()
	for _, dialect := range []string{"zed", "codex", "smg", "librechat", "opencode", "continue"} {
		text, err := os.ReadFile(examplePath(dialect))
		must(t, err)
		equal(t, "dialect", load(t, "config", string(text)).Dialect, dialect)
	}
}
