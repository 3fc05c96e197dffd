package integration_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestSetupMovesTheServersThatWorkAndUndoBringsThemBack(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	locked := mcptest.Start(t, mcptest.Options{})
	locked.RequireAuth("Bearer the-client's")
	path := box.Config(".claude.json", harness.Servers{
		"good":   harness.Stdio(up).With("args", []string{"--token", "hunter2"}),
		"web":    harness.HTTP(up).With("type", "http"),
		"broken": {"command": filepath.Join(box.Home, "missing")},
		"locked": harness.HTTP(locked).With("type", "http"),
	})
	before := readText(t, path)

	plan := box.Expect(0, harness.Args("setup --dry-run"), "good moves as good, one for each client session", "nothing was changed")
	harness.Lacks(t, plan.Stdout+plan.Stderr, "hunter2")
	box.Expect(1, harness.Args("setup"), "no terminal", "--yes")
	box.Expect(2, harness.Args("setup --client nobody"), "claude-code")
	if _, err := os.Stat(box.Data); err == nil || readText(t, path) != before {
		t.Fatal("something was written without consent")
	}

	// A server that was registered by hand keeps its name.
	box.Serve()
	box.Must("add", "good", up.URL())
	box.Expect(0, harness.Args("setup --yes"), "good-claude-code 1 tool", "broken failed", "locked failed: it wants a login", "Moved 2 entries as 2 servers")
	if served := box.Status(); len(served) != 3 {
		t.Errorf("the servers that stay with the client are still served: %+v", served)
	}
	var after struct {
		MCPServers map[string]struct {
			Command, URL string
			Args         []string
		}
	}
	if err := json.Unmarshal([]byte(readText(t, path)), &after); err != nil {
		t.Fatal(err)
	}
	good := after.MCPServers["good"]
	if good.Command != harness.Binary(t) || after.MCPServers["locked"].URL == "" || filepath.Base(after.MCPServers["broken"].Command) != "missing" {
		t.Fatalf("the client has %+v", after)
	}
	harness.Contains(t, strings.Join(good.Args, " "), "--name claude-code")
	// The entries find the data folder with no help from the environment.
	for _, name := range []string{"good", "web"} {
		openStdio(t, box.With("TOOLBERTH_DATA=").Command(after.MCPServers[name].Args...), mcptest.LegacyVersion, "echo")
	}

	box.Expect(0, harness.Args("setup --undo --yes"), "put back: good", "Restored 1 file")
	if got := readText(t, path); got != before {
		t.Errorf("undo left\n%s", got)
	}
	if left := box.Status(); len(left) != 1 || left["good"].State != "ready" {
		t.Errorf("toolberth still has %+v", left)
	}
}
