package integration_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/cluster"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// getAnew returns the status and body of a GET, on a new connection.
func getAnew(t *testing.T, url, token string) string {
	t.Helper()
	req, _ := http.NewRequestWithContext(patiently(t), http.MethodGet, url, nil)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

func awaitAnswer(t *testing.T, url, token, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := getAnew(t, url, token); !strings.HasPrefix(got, want) {
			return fmt.Errorf("%s answers %.200q, want %q", url, got, want)
		}
		return nil
	})
}

func tokenWithID(box *harness.Box) (token, id string) {
	var made struct{ Token, ID string }
	box.JSON(&made, "token", "create", "alice")
	return made.Token, made.ID
}

func hostOfURL(text string) string {
	u, _ := url.Parse(text)
	return u.Host
}

func TestAFullDiskIsToldAndEndsByItself(t *testing.T) {
	t.Parallel()
	box, server := harness.New(t), mcptest.Start(t, mcptest.Options{})
	server.SetTools(mcptest.Tools("echo")...)
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"s": harness.Stdio(server)}))
	box.AwaitReady("s")
	token, id := tokenWithID(box)
	agent := box.Client(client.Options{})

	free := harness.FillDisk(t, serve.PID())
	const cause = "the store cannot write: file too large"
	awaitAnswer(t, serve.URL+"/readyz", "", "503 not ready: "+cause)
	awaitAnswer(t, serve.URL+"/healthz", "", "200 degraded: "+cause)
	box.Expect(1, harness.Args("token revoke", id), cause)
	box.Expect(1, harness.Args("remove s"), cause)
	harness.Contains(t, box.Must("status"), "s degraded", cause)
	const calls = 28
	for range calls {
		if _, err := agent.Call(patiently(t), "s", "echo", []byte("{}")); err != nil {
			t.Fatal(err)
		}
	}
	serve.AwaitLog("toolberth_audit", "file too large")
	if early := serve.Logged("lost NATS"); len(early) > 0 {
		t.Errorf("the store was restarted on a full disk: %s", early)
	}

	free()
	awaitAnswer(t, serve.URL+"/readyz", "", "200")
	awaitAnswer(t, serve.URL+"/metrics", token, "200")
	box.Must("token", "revoke", id)
	awaitAnswer(t, serve.URL+"/metrics", token, "401")
	harness.Eventually(t, func() error {
		if n := strings.Count(box.Must("audit", "--no-follow", "--json"), `"tools/call"`); n != calls {
			return fmt.Errorf("the audit stream has %d of %d calls", n, calls)
		}
		return nil
	})
	box.AwaitReady("s")
	if c := server.Counts(); c.Children != 1 || c.Sessions != 1 {
		t.Errorf("the child was not kept: %+v", c)
	}
	serve.Stop()
}

func TestAMomentWithoutDescriptorsEndsByItself(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	serve := box.Serve()
	token, id := tokenWithID(box)
	restore := harness.LimitDescriptors(t, serve.PID(), 3)
	serve.AwaitLog("the store cannot write", "too many open files")
	serve.AwaitLog("KV_toolberth_state", "too many open files") // where the revocation goes
	restore()
	serve.AwaitLog("the store writes again")
	awaitAnswer(t, serve.URL+"/readyz", "", "200")
	box.Must("token", "revoke", id)
	awaitAnswer(t, serve.URL+"/metrics", token, "401")
}

func TestAStoreThatDoesNotComeBackFailsHealthzAndIsNotTakenForWiped(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	serve := box.Serve()
	free := harness.FillDisk(t, serve.PID())
	serve.AwaitLog("the store cannot write")
	// No server starts while a file stands in the place of its folder.
	folder, aside := filepath.Join(box.Data, "jetstream"), filepath.Join(box.Home, "jetstream")
	if err := errors.Join(os.Rename(folder, aside), os.WriteFile(folder, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	free()
	awaitAnswer(t, serve.URL+"/healthz", "", "503 not healthy")
	if err := errors.Join(os.Remove(folder), os.Rename(aside, folder)); err != nil {
		t.Fatal(err)
	}
	awaitAnswer(t, serve.URL+"/healthz", "", "200 ok")
	harness.Lacks(t, serve.Log(), "wiped")
}

func TestSilentConnectionsCostTheStoreAndTokenHoldersNothing(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	serve := box.Serve()
	token, id := tokenWithID(box)
	agent := box.Connect()
	harness.LimitDescriptors(t, serve.PID(), 256)
	harness.Crowd(t, hostOfURL(serve.URL), 300)
	harness.Crowd(t, agent.ConnectedAddr(), 300)

	harness.Contains(t, getAnew(t, serve.URL+"/readyz", ""), "200 ok")
	harness.Contains(t, getAnew(t, serve.URL+"/metrics", token), "200 #")
	box.Must("token", "revoke", id)
	awaitAnswer(t, serve.URL+"/metrics", token, "401")
	harness.Lacks(t, serve.Log(), "too many open files")
	if err := agent.Flush(); err != nil || agent.Stats().Reconnects != 0 {
		t.Errorf("an agent that had logged in lost its connection: %v", err)
	}
}

func TestChildrenAndCallsStopShortOfTheStoresDescriptors(t *testing.T) {
	t.Parallel()
	box, farm := harness.New(t), mcptest.StartFarm(t)
	web := farm.Add("web", mcptest.Options{})
	web.SetTools(mcptest.Tools("sleep")...)
	servers := harness.Servers{"web": harness.HTTP(web)}
	serve := box.Serve("--config", box.Config("mcp.json", servers))
	box.AwaitReady("web")
	agent := box.Client(client.Options{})
	restore := harness.LimitDescriptors(t, serve.PID(), 96)

	var calls sync.WaitGroup
	failures := make([]error, 60)
	for i := range failures {
		calls.Go(func() { _, failures[i] = agent.Call(patiently(t), "web", "sleep", []byte(`{"ms":1000}`)) })
	}
	calls.Wait()
	answered := 0
	for _, err := range failures {
		if err == nil {
			answered++
		} else if failure, ok := errors.AsType[*events.Error](err); !ok || !failure.NotRun() || !strings.Contains(err.Error(), "short of file descriptors") {
			t.Errorf("a call failed with %v", err)
		}
	}
	if c := web.Counts(); answered == 0 || answered == len(failures) || c.Executions != answered || c.Connections != 1 {
		t.Errorf("%d calls were answered; the server has %+v", answered, c)
	}

	var children []string
	for i := range 14 {
		name := fmt.Sprint("child", i)
		children, servers[name] = append(children, name), harness.Stdio(farm.Add(name, mcptest.Options{}))
	}
	box.Config("mcp.json", servers)
	box.AwaitAll(func(all map[string]harness.Status) bool {
		ready, refused := 0, 0
		for _, name := range children {
			if all[name].Ready() {
				ready++
			} else if strings.Contains(all[name].Error, "short of file descriptors") {
				refused++
			}
		}
		return ready > 0 && refused > 0 && ready+refused == len(children)
	})
	harness.Contains(t, getAnew(t, serve.URL+"/metrics", box.NewToken("alice")), "200 #")
	harness.Lacks(t, serve.Log(), "too many open files")
	restore()
	box.AwaitReady(children...)
}

func TestAnOutsideNATSThatCannotWriteIsTold(t *testing.T) {
	t.Parallel()
	bus := cluster.Start(t, 1)
	box := harness.New(t).OnNATS(bus.URL())
	worker, gateway := box.Worker("--listen", "127.0.0.1:0"), box.Gateway()
	_, id := tokenWithID(box)

	harness.FillDisk(t, bus.Nodes[0].PID())
	const cause = "the store cannot write: file too large"
	box.Expect(1, harness.Args("token revoke", id), cause)
	box.Expect(0, harness.Args("status"), cause)
	for _, p := range []*harness.Process{worker, gateway} {
		awaitAnswer(t, p.URL+"/readyz", "", "503 not ready: "+cause)
	}
	bus.Nodes[0].Kill()
	bus.Nodes[0].Start()
	for _, p := range []*harness.Process{worker, gateway} {
		awaitAnswer(t, p.URL+"/readyz", "", "200")
	}
	box.Must("token", "revoke", id)
}

func TestAStoreIsNotRestartedUntilItsSecondCopyHasRoom(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	serve := box.Serve()
	copyFile := filepath.Join(box.Data, "toolberth.copy")
	// A copy that had a write to make would be made anew once it could, without its padding.
	waittest.Until(t, "the copy is at rest", func() bool {
		info, err := os.Stat(copyFile)
		return err == nil && time.Since(info.ModTime()) > 2*time.Second
	})
	free := harness.FillDisk(t, serve.PID())
	awaitAnswer(t, serve.URL+"/healthz", "", "200 degraded")
	// Padding stands in for thousands of servers.
	if err := os.Truncate(copyFile, 10<<20); err != nil {
		t.Fatal(err)
	}
	harness.LimitFiles(t, serve.PID(), 9<<20)
	time.Sleep(2 * time.Second) // many looks for room
	harness.Contains(t, getAnew(t, serve.URL+"/readyz", ""), "503 not ready: the store cannot write")
	box.Must("status") // reads go on
	free()
	awaitAnswer(t, serve.URL+"/readyz", "", "200")
}
