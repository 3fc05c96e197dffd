//go:build unix

package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// childFacts is what the tool "where" tells of the child that ran it.
type childFacts struct {
	PID       int
	Dir, Note string
	Args      []string
	Env       map[string]string
}

// startTelling starts a server whose tool "where" describes its child, and reads the note in its folder.
func startTelling(t *testing.T) *mcptest.Server {
	t.Helper()
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("where", "roots")})
	up.Handle("where", func(r *mcptest.Request) *mcptest.Reply {
		note, _ := os.ReadFile(filepath.Join(r.Child.Dir, "note.txt"))
		facts, _ := json.Marshal(childFacts{r.Child.PID, r.Child.Dir, string(note), r.Child.Args, environ.Parse(r.Child.Env)})
		return mcptest.Result(`{"content":[],"structuredContent":` + string(facts) + `}`)
	})
	return up
}

// project makes a folder with a note that has its name.
func project(box *harness.Box, name string) string {
	return filepath.Dir(box.Write(filepath.Join(name, "note.txt"), name))
}

// agent is an MCP client with a stdio process of its own.
type agent struct {
	*sdkClient
	t   *testing.T
	cmd *exec.Cmd
}

func startAgent(t *testing.T, box *harness.Box, folder string, args ...string) agent {
	t.Helper()
	cmd := box.Command(append([]string{"stdio"}, args...)...)
	cmd.Dir = folder
	c, err := connectSDK(t, &mcp.CommandTransport{Command: cmd, TerminateDuration: harness.Patience}, mcptest.LegacyVersion)
	if err != nil {
		t.Fatal(err)
	}
	return agent{c, t, cmd}
}

func (a agent) call(tool string) (text string) {
	a.t.Helper()
	ctx, cancel := context.WithTimeout(a.t.Context(), harness.Patience)
	defer cancel()
	result, err := a.CallTool(ctx, &mcp.CallToolParams{Name: tool})
	if err != nil {
		return err.Error()
	}
	encoded, _ := json.Marshal(result)
	return string(encoded)
}

func (a agent) where(tool string) childFacts {
	a.t.Helper()
	var result struct{ StructuredContent childFacts }
	text := a.call(tool)
	if err := json.Unmarshal([]byte(text), &result); err != nil || result.StructuredContent.PID == 0 {
		a.t.Fatalf("%s: %s", tool, text)
	}
	return result.StructuredContent
}

// lists checks the agent's next list, with no wait for a change.
func (a agent) lists(want ...string) {
	a.t.Helper()
	if got, err := a.tools(a.t.Context()); err != nil || !slices.Equal(got, want) {
		a.t.Errorf("in %s the tools are %v (%v), want %v", a.cmd.Dir, got, err, want)
	}
}

func childOf(t *testing.T, up *mcptest.Server, pid int) *mcptest.Child {
	t.Helper()
	children := up.Children()
	return children[slices.IndexFunc(children, func(c *mcptest.Child) bool { return c.PID == pid })]
}

func withArgs(e harness.Entry, args ...string) harness.Entry {
	return e.With("args", append(slices.Clone(e["args"].([]string)), args...))
}

func TestTwoProjectsReadTheirOwnFilesThroughOneEntry(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), startTelling(t)
	serve := box.Serve("--no-auth", "--config", box.Config("mcp.json", harness.Servers{
		"s": withArgs(harness.Stdio(up), "${workspaceFolder}/src").With("sharing", "project").With("start", "on-use"),
	}))
	box.AwaitReady("s")
	const odd = "b ${HOME} $(id) %41#?'\"é"
	one, other, link := project(box, "a"), project(box, odd), filepath.Join(box.Home, "link")
	if err := os.Symlink(one, link); err != nil {
		t.Fatal(err)
	}
	a, b := startAgent(t, box, one), startAgent(t, box, other)
	a.lists("s__roots", "s__where")
	b.lists("s__roots", "s__where")
	if n := up.Counts().Children; n != 1 {
		t.Errorf("%d children were started, though the stored catalog would do", n)
	}
	for name, c := range map[string]agent{"a": a, odd: b} {
		if got := c.where("s__where"); got.Note != name || got.Dir != c.cmd.Dir || got.Args[1] != c.cmd.Dir+"/src" {
			t.Errorf("the project %q got %+v", name, got)
		}
	}
	harness.Contains(t, b.call("s__roots"), "/b%20$%7BHOME%7D%20$%28id%29%20%2541%23%3F%27%22%C3%A9")
	if again := startAgent(t, box, box.Home, "--project", link, "--server", "s"); again.where("where").PID != a.where("s__where").PID {
		t.Error("one folder has two instances")
	}
	box.Expect(2, harness.Args("stdio --project none"), "--project")

	// With --no-auth an HTTP client is the same caller as a stdio one.
	web, err := connectSDK(t, &mcp.StreamableClientTransport{Endpoint: serve.URL + "/mcp"}, mcptest.LegacyVersion)
	if err != nil {
		t.Fatal(err)
	}
	harness.Contains(t, agent{web, t, nil}.call("s__where"), "only `toolberth stdio` can call it")
	box.Expect(1, harness.Args("call s where"), "only `toolberth stdio` can call it")
}

func TestAServerListsOtherToolsInAnotherFolder(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{})
	up.Intercept("tools/list", func(r *mcptest.Request) *mcptest.Reply {
		note, err := os.ReadFile(filepath.Join(r.Child.Dir, "note.txt"))
		if err != nil {
			return mcptest.Result(`{"tools":[]}`)
		}
		return mcptest.Result(`{"tools":[` + mcptest.Tool(string(note)) + `]}`)
	})
	saveServers(box, harness.Servers{"s": harness.Stdio(up).With("sharing", "project").With("start", "on-use")})
	one, other := project(box, "a"), project(box, "b")
	for _, folder := range []string{one, other} {
		c := startAgent(t, box, folder)
		c.lists("s__" + filepath.Base(folder))
		_ = c.Close()
	}
	box.Must("service", "stop")
	before := up.Counts().Children
	startAgent(t, box, one).lists("s__a")
	startAgent(t, box, other).lists("s__b")
	if n := up.Counts().Children - before; n != 0 {
		t.Errorf("after a restart, %d children were started to list what is known", n)
	}
}

func TestASessionsInstanceRunsInItsFolderAndEndsWithItsClient(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), startTelling(t)
	released := harness.Stdio(up).With("sharing", "session")
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"new": released.With("inheritCwd", true).With("start", "on-use"), "old": released}))
	box.AwaitReady("new", "old")
	folder := project(box, "a")
	a, b := startAgent(t, box, folder), startAgent(t, box, folder)
	first, second := a.where("new__where"), b.where("new__where")
	if first.PID == second.PID || first.Dir != folder || second.Dir != folder || a.where("old__where").Dir != box.Home {
		t.Errorf("two sessions in %s got %+v and %+v", folder, first, second)
	}
	_ = a.cmd.Process.Kill()
	_ = a.Close()
	childOf(t, up, first.PID).WaitExit(t)
	if b.where("new__where").PID != second.PID {
		t.Error("the other session lost its instance")
	}
}

func TestAnIdleInstanceEndsAndItsClientIsTold(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), startTelling(t)
	config := box.Config("mcp.json", harness.Servers{"s": harness.Stdio(up).With("sharing", "project").With("start", "on-use").With("idleTimeout", "1s")})
	a := startAgent(t, box, project(box, "a"), "--config", config)
	a.lists("s__roots", "s__where")
	childOf(t, up, a.where("s__where").PID).WaitExit(t)
	harness.Contains(t, a.call("s__where"), `"Note":"a"`, "restarted")
}

func TestAChildGetsItsClientsVariablesWhoeverStartedServe(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), startTelling(t)
	const token, secret = "token-of-the-client", "inherited-secret-value"
	saveServers(box, harness.Servers{"s": withArgs(harness.Stdio(up), "--key=${API_TOKEN}").With("inheritEnv", []string{"*"}).With("start", "on-use")})
	bare := startAgent(t, box.With("ONLY_SERVE=1"), box.Home)
	bare.lists()
	harness.Contains(t, bare.call("s__where"), "needs the variable API_TOKEN")
	if state := box.Status()["s"].State; state != events.LocalOnly {
		t.Errorf("the server is %s", state)
	}

	_, key := box.Fleet()
	terminal := func(variables ...string) childFacts {
		a := startAgent(t, box.With("API_TOKEN="+token, "DB_PASSWORD="+secret, "TOOLBERTH_KEY="+key, "COPY="+key).With(variables...), box.Home)
		a.lists("s__roots", "s__where")
		return a.where("s__where")
	}
	dev, prod := terminal("KUBECONFIG=/dev.yaml", "SHLVL=1", "TMUX_PANE=%1"), terminal("KUBECONFIG=/prod.yaml")
	if dev.Env["KUBECONFIG"] != "/dev.yaml" || prod.Env["KUBECONFIG"] != "/prod.yaml" || dev.Args[1] != "--key="+token {
		t.Errorf("two terminals got %+v and %+v", dev, prod)
	}
	harness.Lacks(t, fmt.Sprint(dev.Env), key, "ONLY_SERVE", "TOOLBERTH_DATA")
	if terminal("KUBECONFIG=/dev.yaml", "SHLVL=3", "TMUX_PANE=%7").PID != dev.PID {
		t.Error("noise kept two terminals from sharing a child")
	}
	err := filepath.WalkDir(box.Data, func(path string, _ os.DirEntry, _ error) error {
		if stored, _ := os.ReadFile(path); strings.Contains(string(stored), token) || strings.Contains(string(stored), secret) {
			return fmt.Errorf("%s has a client's variable in the clear", path)
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestAProjectGetsOnlyItsOwnServersFromClaudeCodesFile(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	other := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("theirs")})
	a, b, c := project(box, "a"), project(box, "b"), project(box, "c")
	box.Write("a/.git/HEAD", "")
	text, _ := json.Marshal(map[string]any{
		"mcpServers": harness.Servers{"db": harness.HTTP(other)},
		"projects": map[string]map[string]harness.Servers{
			a: {"mcpServers": {"db": harness.HTTP(up)}},
			b: {"mcpServers": {"only": harness.HTTP(other)}},
		},
	})
	box.Serve("--config", box.Write(".claude.json", string(text)))
	box.AwaitReady("db", "db@"+a, "only")
	inA := startAgent(t, box, project(box, "a/sub"))
	inA.lists("db__echo")
	if err := inA.echo(t.Context(), "db__echo", "a"); err != nil {
		t.Error(err)
	}
	harness.Contains(t, inA.call("only__theirs"), "there is no tool")
	startAgent(t, box, b).lists("db__theirs", "only__theirs")
	startAgent(t, box, c).lists("db__theirs")
	startAgent(t, box, a, "--server", "db").lists("echo")
	box.Expect(1, harness.Args("stdio --server only"), `no server "only"`)
}
func TestWithNoLocalClientAChildInheritsFromTheWorker(t *testing.T) {
	t.Parallel()
	up := startTelling(t)
	box := harness.New(t).With("AWS_PROFILE=staging-eu", "AWS_SECRET_ACCESS_KEY=wJalrXUtnFEMI", "KUBECONFIG=/dev.yaml", "DISPLAY=:7")
	config := box.Config("mcp.json", harness.Servers{"kubernetes": harness.Stdio(up).With("inheritEnv", []string{"AWS_*"})})
	box.Serve("--config", config)
	box.AwaitReady("kubernetes")
	got := startAgent(t, box, box.Home).where("kubernetes__where")
	if got.Env["AWS_PROFILE"] != "staging-eu" || got.Env["DISPLAY"] != ":7" || got.Env["KUBECONFIG"] != "" || got.PID != up.Child(t, 0).PID {
		t.Errorf("a client with the worker's variables got %+v", got)
	}
	up.Child(t, 0).Stderr("profile staging-eu has the key wJalrXUtnFEMI\n")
	harness.Eventually(t, func() error {
		if out := box.Must("status", "kubernetes"); !strings.Contains(out, "profile staging-eu has the key [secret]") {
			return fmt.Errorf("status says:\n%s", out)
		}
		return nil
	})
	for _, args := range [][]string{{"check", config}, {"status"}, {"status", "kubernetes"}} {
		harness.Lacks(t, box.Expect(0, args, "may need KUBECONFIG").Stdout, "/dev.yaml", "wJalrXUtnFEMI")
	}
}
