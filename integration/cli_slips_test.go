package integration_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestNoFlagOrGlobIsDroppedInSilence(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), harness.HTTP(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo", "read_file")}))
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"files": up, "memory": up, "other": up}), "--drain", "1s", "--drain", "2s")
	serve.AwaitLog("the last counts", "--drain")
	box.AwaitReady("files", "memory", "other")

	served := box.Feed(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"other__echo"}}`, "stdio", "--server", "files", "--server", "memory").Stdout
	harness.Contains(t, served, `"files__echo"`, `"memory__echo"`, "there is no tool")
	harness.Lacks(t, served, "other__read_file")
	box.Expect(1, harness.Args("stdio --server files --server none"), `no server "none"`)
	box.Expect(0, harness.Args("token create ann --role admin --role=read"), "the last counts", "--role")
	box.Expect(0, harness.Args("--tenant a status --tenant default"), "the last counts", "--tenant", "memory")
	box.Must("status", "--tenant", "default", "--tenant=default")

	for flags, warning := range map[string]string{
		"--server memroy":            `--server memroy matches no server of tenant "default" now; did you mean "memory"?`,
		"--server files,memory":      "repeat the flag",
		"--tool files__read_*":       "write --server files --tool 'read_*'",
		"--tool echo --tool raed_*":  `did you mean "read_*"?`,
		"--server none --tool echo":  "no --server matches it",
		"--server mem* --tool read*": "",
	} {
		made := box.Expect(0, harness.Args("token create ann "+flags), "tbt_")
		harness.Contains(t, made.Stderr, warning)
		if strings.Contains(made.Stderr, "warning") != (warning != "") {
			t.Errorf("with %s it printed %s", flags, made.Stderr)
		}
	}
}

func TestAServerThatHasYetToListIsNotTakenToHaveNoTools(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("get_note")})
	gate := up.Hold("tools/list")
	box.Serve()
	box.Must("apply", box.Config("mcp.json", harness.Servers{"notes": harness.HTTP(up)}))
	made := box.Expect(0, harness.Args("token create ann --tool get_*"), `cannot be checked yet, since server "notes" has not listed`)
	harness.Lacks(t, made.Stderr, "warning")
	box.Expect(1, harness.Args("tools notes"), "`toolberth refresh notes` waits")

	gate.Release()
	box.Must("refresh", "notes")
	box.Expect(0, harness.Args("token create ann --tool put_*"), "warning: --tool 'put_*' matches no tool")
}

func TestAFailedRefreshShowsAChildsOutputAsLines(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	box.Serve()
	box.Must("add", "dies", "--", "sh", "-c", "echo one >&2; echo two >&2; exit 3")
	failed := box.Expect(1, harness.Args("refresh dies"), "refresh failed")
	if !strings.Contains(failed.Stderr, "its last output:\n  one\n  two\n") {
		t.Errorf("it printed %s", failed.Stderr)
	}
}

func TestCheckWarnsOfAnEntryThatLooksLikeToolberth(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	command := func(name string, args ...string) harness.Entry { return harness.Entry{"command": name, "args": args} }
	servers := harness.Servers{
		"toolberth":  gatewayEntry("http://127.0.0.1:9/mcp", "TOKEN"),
		"port":       {"url": "http://localhost:8722/mcp/files"},
		"token":      gatewayEntry("https://tools.example/mcp", "tbt_abc_def"),
		"stdio":      command("toolberth", "stdio"),
		"wrapped":    command("sh", "-c", "exec /opt/toolberth stdio --config=mcp.json"),
		"bridge":     command("npx", "mcp-remote", "http://localhost:8722/mcp"),
		"fine-file":  command("toolberth", "stdio", "--config", "other.json"),
		"fine-url":   gatewayEntry("https://tools.example/mcp", "abc"),
		"fine-stdio": command("github-mcp-server", "stdio"),
	}
	var checked struct {
		Servers []struct {
			Server struct{ Name string }
			Notes  []struct{ Text string }
		}
	}
	// The exit status says whether the commands are installed, which does not matter here.
	if err := json.Unmarshal([]byte(box.Run("check", "--json", box.Config("mcp.json", servers)).Stdout), &checked); err != nil || len(checked.Servers) != len(servers) {
		t.Fatalf("check gave %+v, %v", checked, err)
	}
	for _, s := range checked.Servers {
		if strings.Contains(fmt.Sprint(s.Notes), "looks like toolberth itself") == strings.HasPrefix(s.Server.Name, "fine") {
			t.Errorf("%s has the notes %v", s.Server.Name, s.Notes)
		}
	}
}
