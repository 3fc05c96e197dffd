package integration_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestCheckLooksForCommandsAsAWorkerWould(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	box.Config("mcp.json", harness.Servers{
		"own-path":   {"command": filepath.Base(self), "env": map[string]string{"PATH": filepath.Dir(self)}},
		"own-folder": {"command": "./" + filepath.Base(self), "cwd": filepath.Dir(self)},
		"no-command": {"command": "absent-mcp"},
		"no-folder":  {"command": self, "cwd": "absent"},
		"off":        {"command": "absent-mcp", "disabled": true},
	})
	box.Expect(0, harness.Args("check mcp.json"), "own-path: ok", "own-folder: ok", "no-command: not found", "not found in PATH",
		"no-folder: not found", "its working folder", "off: disabled")
	box.Expect(1, harness.Args("check mcp.json --strict --json"), `"notFound": "the command cannot start`)

	box.Config("refused.json", harness.Servers{
		"large": {"command": self, "describeTools": map[string]string{"t": strings.Repeat("d", 900_000)}},
		"both":  {"command": self, "exclusive": true, "sharing": "caller"},
		"good":  {"command": self},
	})
	box.Expect(1, harness.Args("check refused.json"), "large: invalid", "the entry is too large", "both: invalid", "good: ok")
}

func TestToolsNamesARuleThatMatchesNoTool(t *testing.T) {
	t.Parallel()
	box, _, _ := serveOne(t, harness.Entry{"excludeTools": []string{"drop", "drpo", "later*"}}, mcptest.Tool("drop"), mcptest.Tool("read"))
	r := box.Expect(0, harness.Args("tools"), `the rule for "drpo" matches no tool`)
	harness.Lacks(t, r.Stderr, `"drop"`, "later")
}
