//go:build unix

package integration_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/bridge"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

type serviceStatus struct {
	Running, Background, Installed bool
	PID                            int
	URL                            string
}

func serviceOf(box *harness.Box) (s serviceStatus) {
	box.JSON(&s, "service", "status")
	return s
}

// saveServers writes the data folder's servers file.
func saveServers(box *harness.Box, servers harness.Servers) string {
	return box.Config("../data/servers.json", servers)
}

func killServe(t *testing.T, box *harness.Box) {
	t.Helper()
	if s := serviceOf(box); !s.Running || syscall.Kill(s.PID, syscall.SIGKILL) != nil {
		t.Fatalf("cannot kill %+v", s)
	}
	harness.Eventually(t, func() error {
		if s := serviceOf(box); s.Running {
			return fmt.Errorf("still %+v", s)
		}
		return nil
	})
}

const listTools = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}` + "\n"

// It runs alone, since another test's serve could hold the usual port at first and then free it.
func TestClientsThatStartTogetherStartOneServe(t *testing.T) {
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	saveServers(box, harness.Servers{"s": harness.Stdio(up)})
	if usual, err := net.Listen("tcp", "127.0.0.1:8722"); err == nil { // or else it is taken already
		defer usual.Close()
	}
	var clients sync.WaitGroup
	for range 5 {
		clients.Go(func() {
			cmd := box.Command("stdio", "--server", "s")
			cmd.Stdin = strings.NewReader(listTools)
			// This returns without an error only if the serve holds neither pipe.
			if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), `"echo"`) {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	clients.Wait()
	log, _ := os.ReadFile(filepath.Join(box.Data, "serve.log"))
	s := serviceOf(box)
	if strings.Count(string(log), "the usual port is taken") != 1 || !s.Background || strings.HasSuffix(s.URL, ":8722") || up.Counts().Children != 1 {
		t.Errorf("the service is %+v, the server saw %+v, and the log is\n%s", s, up.Counts(), log)
	}

	box.Expect(0, harness.Args("service stop"), "Stopped")
	up.Child(t, 0).WaitExit(t)
	box.Expect(0, harness.Args("service stop"), "not running")
	for _, command := range []string{"status", "tools", "service status"} {
		r := box.Run(harness.Args(command)...)
		harness.Contains(t, r.Stdout+r.Stderr, "not running", "toolberth service start")
		harness.Lacks(t, strings.ToLower(r.Stdout+r.Stderr), "nats", "jetstream")
	}
}

func TestTheServeOutlivesItsClientAndHoldsNothingOfIt(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	extra, inherited, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer extra.Close()
	cmd := box.Command("stdio")
	cmd.SysProcAttr, cmd.ExtraFiles = &syscall.SysProcAttr{Setpgid: true}, []*os.File{inherited}
	if _, err := connectSDK(t, &mcp.CommandTransport{Command: cmd}, mcptest.LegacyVersion); err != nil {
		t.Fatal(err)
	}
	_ = inherited.Close()
	before := serviceOf(box)
	if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", before.PID)); err == nil {
		harness.Lacks(t, string(status), fmt.Sprintf("PPid:\t%d\n", cmd.Process.Pid))
	}
	if err := syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	_ = extra.SetReadDeadline(time.Now().Add(harness.Patience))
	if _, err := io.ReadAll(extra); err != nil {
		t.Errorf("the client's pipe stays open: %v", err)
	}
	box.Must("status")
	if after := serviceOf(box); after != before {
		t.Errorf("%+v became %+v", before, after)
	}
}

func TestAFailureToStartReachesTheClient(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	box.Write("../data/fleet.key", "spoilt")
	r := box.Feed(listTools, "stdio")
	for _, said := range []string{r.Stdout, r.Stderr, box.Run("service", "start").Stderr, box.Must("service", "status")} {
		harness.Contains(t, said, "fleet.key is damaged")
	}
	if r.Code != 1 {
		t.Errorf("exit %d", r.Code)
	}
}

func TestStdioStartsNoServeForAFleet(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	gone, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = gone.Close()
	onFleet := box.OnNATS("nats://" + gone.Addr().String())
	onFleet.Expect(1, harness.Args("stdio"), gone.Addr().String())
	onFleet.Expect(2, harness.Args("service start"), "names a fleet")
	if _, err := os.Stat(box.Data); err == nil {
		t.Error("it made a data folder")
	}
}

func TestAClientGetsItsServeBack(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo", "block")})
	saveServers(box, harness.Servers{"s": harness.Stdio(up)})
	clients := []*sdkClient{
		openStdio(t, box.Command("stdio"), mcptest.LegacyVersion, "s__echo"),
		openStdio(t, box.Command("stdio"), mcptest.ModernVersion, "s__echo"),
		openStdio(t, box.Command("stdio", "--name-length", "50"), mcptest.LegacyVersion, "s__echo"), // has a gateway of its own
	}
	if !bridge.HasSocket(box.Data) {
		t.Log("the temporary folder's path is too long for a socket, so no client is a bridge")
	}
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	tools := []string{"echo", "block"}
	// Each client is in turn the one whose request finds no serve.
	check := func(first int) {
		t.Helper()
		for _, c := range slices.Concat(clients[first:], clients[:first]) {
			if err := c.echo(ctx, "s__echo", "back"); err != nil {
				t.Fatalf("after client %d: %v", first, err)
			}
		}
		tools = append(tools, fmt.Sprint("added", len(tools)))
		up.SetTools(mcptest.Tools(tools...)...)
		for i, c := range clients {
			if err := c.awaitTool(ctx, "s__"+tools[len(tools)-1]); err != nil {
				t.Fatalf("client %d: %v", i, err)
			}
		}
	}

	cut := make(chan []byte)
	go func() {
		result, err := clients[0].CallTool(ctx, &mcp.CallToolParams{Name: "s__block", Arguments: json.RawMessage(`{"id":"cut"}`)})
		text, _ := json.Marshal([]any{result, fmt.Sprint(err)})
		cut <- text
	}()
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
	killServe(t, box)
	harness.Contains(t, string(<-cut), `"isError":true`, `"ran":"unknown"`)
	check(0)
	if n := up.ExecutionsOf("cut"); n != 1 {
		t.Errorf("the call that was cut ran %d times", n)
	}

	box.Must("service", "stop")
	if err := clients[0].Ping(ctx, nil); err != nil || serviceOf(box).Running {
		t.Errorf("a ping gave %v, or undid the stop", err)
	}
	check(1)
	box.Must("service", "stop")
	check(2)

	byHand := box.Serve()
	check(0)
	if s := serviceOf(box); s.PID != byHand.PID() || s.Background {
		t.Errorf("process %d did not take over: %+v", byHand.PID(), s)
	}
}

func TestAnOpenClientStartsTheUpgradedProgram(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	box.Must("service", "start")
	old, link := filepath.Join(box.Home, "old"), filepath.Join(box.Home, "toolberth")
	if err := errors.Join(os.Link(harness.Binary(t), old), os.Symlink(old, link)); err != nil {
		t.Skipf("the binary cannot be linked into the test's folder: %v", err)
	}
	cmd := box.Command("stdio")
	cmd.Path, cmd.Args[0] = link, link
	c, err := connectSDK(t, &mcp.CommandTransport{Command: cmd}, mcptest.LegacyVersion)
	if err = errors.Join(err, os.Remove(old), os.Remove(link), os.Symlink(harness.Binary(t), link)); err != nil {
		t.Fatal(err)
	}
	box.Must("service", "stop")
	if _, err := c.tools(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestEveryServeFollowsTheServersFile(t *testing.T) {
	t.Parallel()
	up := harness.HTTP(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}))
	for name, start := range map[string]func(*harness.Box){
		"background": func(box *harness.Box) { box.Must("service", "start") },
		"by hand":    func(box *harness.Box) { box.Serve() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := harness.New(t)
			start(box)
			box.Must("apply", box.Config("mcp.json", harness.Servers{"other": up}))
			path := saveServers(box, harness.Servers{"s": up})
			box.AwaitReady("s", "other")

			box.Must("service", "stop")
			box.Write("../data/servers.json", `{"mcpServers": {`)
			start(box)
			box.AwaitReady("s", "other")
			box.Expect(0, harness.Args("service status"), "reading config "+path)

			if err := os.Remove(path); err != nil {
				t.Fatal(err)
			}
			box.AwaitAll(func(all map[string]harness.Status) bool { return len(all) == 1 && all["other"].Ready() })
		})
	}
}

func TestTheFirstListWaitsForSlowServers(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"alone", "background"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
			quick := harness.Stdio(up)
			servers := harness.Servers{
				"quick": quick, "broken": {"command": "false"},
				"slow": quick.With("command", "sh").With("args", []any{"-c", `sleep 4; exec "$0"`, quick["command"]}),
			}
			args := []string{"stdio"}
			if path := saveServers(box, servers); how == "alone" {
				args = append(args, "--config", path)
			}
			// Patience would end a list that waited out this limit.
			harness.Contains(t, box.Feed(listTools, append(args, "--list-wait", "1h")...).Stdout, "quick__echo", "slow__echo")

			box.Must("service", "stop")
			servers["slow"] = harness.Entry{"command": "sleep", "args": []string{"600"}, "connectTimeout": "10m"}
			saveServers(box, servers)
			harness.Contains(t, box.Feed(listTools, append(args, "--list-wait", "1ms")...).Stdout, `"tools"`)
		})
	}
}
