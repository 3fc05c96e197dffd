package integration_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// openStdio starts toolberth stdio for a client, and calls a tool through it.
func openStdio(t *testing.T, cmd *exec.Cmd, version, tool string) *sdkClient {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	c, err := connectSDK(t, &mcp.CommandTransport{Command: cmd, TerminateDuration: harness.Patience}, version)
	if err == nil {
		err = c.awaitTool(ctx, tool)
	}
	if err == nil {
		err = c.echo(ctx, tool, version)
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestStdioJoinsARunningServe(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	box.Expect(0, harness.Args("stdio")) // starts one in the background, which this one replaces
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"s": harness.Stdio(up)}))
	merged := openStdio(t, box.Command("stdio"), mcptest.LegacyVersion, "s__echo")
	single := openStdio(t, box.Command("stdio", "--server", "s"), mcptest.ModernVersion, "echo")

	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	up.SetTools(mcptest.Tools("echo", "added")...)
	for name, c := range map[string]*sdkClient{"s__added": merged, "added": single} {
		if err := c.awaitTool(ctx, name); err != nil {
			t.Error(err)
		}
	}
	if c := up.Counts(); c.Children != 1 || c.Executions != 2 {
		t.Errorf("the server saw %+v", c)
	}
	harness.Contains(t, box.Feed(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, "stdio", "--mode", "search").Stdout, "search_tools")
	box.Expect(1, harness.Args("stdio --server none"), `no server "none"`)
}

func TestStdioRunsByItselfAndLeavesNothing(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	args := []string{"stdio", "--config", box.Config("mcp.json", harness.Servers{"s": harness.Stdio(up)})}
	stores := func() []string {
		found, _ := filepath.Glob(filepath.Join(box.Temp(), "toolberth-stdio-*"))
		return found
	}
	killed := box.Command(args...)
	openStdio(t, killed, mcptest.LegacyVersion, "s__echo")
	living := openStdio(t, box.Command(args...), mcptest.ModernVersion, "s__echo")
	if err := killed.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	up.Child(t, 0).WaitExit(t)
	for _, store := range stores() {
		if err := os.Chtimes(store, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
			t.Fatal(err)
		}
	}

	last := openStdio(t, box.Command(args...), mcptest.LegacyVersion, "s__echo")
	if got := stores(); len(got) != 2 {
		t.Errorf("two are running, with the stores %v", got)
	}
	for _, c := range []*sdkClient{living, last} {
		if err := c.echo(t.Context(), "s__echo", "again"); err != nil {
			t.Error(err)
		}
		if err := c.Close(); err != nil {
			t.Errorf("at the end of its input: %v", err)
		}
	}
	for _, child := range up.Children() {
		child.WaitExit(t)
	}
	if _, err := os.Stat(box.Data); stores() != nil || err == nil {
		t.Errorf("it left the stores %v, or made a data folder", stores())
	}
}
