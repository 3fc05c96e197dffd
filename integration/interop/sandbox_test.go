//go:build interop && linux

package interop_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/upstream/sandbox"
)

func TestServersThatNpxStartsWorkInTheSandbox(t *testing.T) {
	if err := sandbox.Supported(); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	box := harness.New(t)
	out, secret := filepath.Dir(box.Write("out/a", "")), box.Write("secret", "hunter2")
	npx := func(args ...string) harness.Entry {
		return harness.Entry{
			"command": "npx", "args": append([]string{"--no"}, args...), "cwd": filepath.Dir(modules(t).Dir),
			"sandbox": map[string]any{"write": []string{"./out"}},
		}
	}
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{
		// The server itself would allow the whole home.
		"files":  npx("mcp-server-filesystem", box.Home),
		"memory": npx("mcp-server-memory").With("env", map[string]string{"MEMORY_FILE_PATH": filepath.Join(out, "memory.jsonl")}),
	}))
	defer serve.Stop() // or its children would still write as the folder is removed
	box.AwaitReady("files", "memory")

	file := func(path string) string { return fmt.Sprintf(`{"path": %q, "content": "text"}`, path) }
	box.Must("call", "memory", "create_entities", `{"entities": [{"name": "Ada", "entityType": "person", "observations": []}]}`)
	if got := box.Must("call", "files", "read_text_file", file(filepath.Join(out, "memory.jsonl"))); !strings.Contains(got, "Ada") {
		t.Errorf("the memory server stored %q", got)
	}
	box.Must("call", "files", "write_file", file(filepath.Join(out, "a")))
	if got, err := os.ReadFile(filepath.Join(out, "a")); string(got) != "text" {
		t.Errorf("the filesystem server wrote %q, %v", got, err)
	}
	for _, args := range [][]string{{"read_text_file", file(secret)}, {"write_file", file(secret + "2")}} {
		if r := box.Run(append([]string{"call", "files"}, args...)...); !strings.Contains(r.Stdout+r.Stderr, "EACCES") {
			t.Errorf("%v gave %+v", args, r)
		}
	}
}
