package integration_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestAfterKill9TheLastCatalogsAreServedStaleAndNoChildIsLeft(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("only Unix has the watchdog")
	}
	box := harness.New(t)
	web := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("a", "b")})
	local := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("c"), Stubborn: true})
	config := box.Config("mcp.json", harness.Servers{"web": harness.HTTP(web), "local": harness.Stdio(local)})
	serve := box.Serve("--config", config)
	before := box.AwaitReady("web", "local")
	child := local.Child(t, 0)
	grandchild := child.SpawnGrandchild(t)

	serve.Kill()
	child.WaitExit(t)
	grandchild.WaitExit(t)
	box.Expect(1, harness.Args("status"), "is not running")

	// Hung servers, unlike refusing ones, give the worker no failure to act on.
	gates := []*mcptest.Gate{web.Hold(""), local.Hold("")}
	box.Serve("--config", config)
	for name, s := range box.Status() {
		if !s.Stale || s.State == events.Ready || s.Digest != before[name].Digest {
			t.Errorf("at once after the restart, %s is %+v", name, s)
		}
	}
	box.Expect(0, harness.Args("tools"), "local c", "web a", "web b", "web: the catalog is stale")
	for _, gate := range gates {
		gate.Release()
	}
	for name, s := range box.AwaitReady("web", "local") {
		if s.Revision != before[name].Revision {
			t.Errorf("%s went from revision %d to %d with no change", name, before[name].Revision, s.Revision)
		}
	}
}

func TestTheFirstSignalDrainsAndTheSecondStopsAtOnce(t *testing.T) {
	t.Parallel()
	for _, signals := range []int{1, 2} {
		t.Run(fmt.Sprint(signals), func(t *testing.T) {
			t.Parallel()
			box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("block")})
			serve := box.Serve("--drain", "1h", "--config", box.Config("mcp.json", harness.Servers{"up": harness.Stdio(up).With("callTimeout", "1h")}))
			box.AwaitReady("up")
			call := box.Start("call", "up", "block")
			up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
			serve.Signal(syscall.SIGTERM)
			serve.AwaitLog("draining")
			if signals == 1 {
				box.Await("up", func(s harness.Status) bool { return !s.Ready() })
				up.Unblock()
			} else {
				serve.Signal(os.Interrupt)
			}
			if code := serve.Wait(); code != 0 {
				t.Errorf("serve exited with %d", code)
			}
			if code := call.Wait(); code != signals-1 {
				t.Errorf("the call exited with %d: %s", code, call.Log())
			}
			up.Child(t, 0).WaitExit(t)
		})
	}
}

func TestAShellThatEvaluatedEnvCanStillStartServe(t *testing.T) {
	t.Parallel()
	box, serve, _ := serveOne(t, nil)
	var exported []string
	for line := range strings.Lines(box.Must("env")) {
		exported = append(exported, strings.ReplaceAll(strings.TrimSpace(strings.TrimPrefix(line, "export ")), "'", ""))
	}
	harness.Contains(t, strings.Join(exported, " "), "NATS_URL=nats://operator:", "TOOLBERTH_KEY=", "TOOLBERTH_URL="+serve.URL)
	// Elsewhere, the URL and the key are all that is needed.
	harness.New(t).With(exported[:2]...).Must("remove", "up")

	shell, other := box.With(exported...), filepath.Join(box.Home, "other")
	second := shell.Serve("--data", other)
	harness.Lacks(t, shell.Expect(0, harness.Args("workers --data", other), second.WorkerID).Stdout, serve.WorkerID)
	shell.Expect(1, harness.Args("serve --listen 127.0.0.1:0 --nats-listen 127.0.0.1:0"), "is in use by toolberth process")
	serve.Stop()
	again := shell.Serve()
	box.Expect(0, harness.Args("workers"), again.WorkerID)
}

func TestAWorkerFindsServeByItsFolderAndFollowsItToAnotherPort(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up).With("placement", map[string]string{"zone": "b"})}))
	worker := box.Worker("--label", "zone=b")
	if s := box.AwaitReady("up")["up"]; s.Owner != worker.WorkerID || worker.URL != "" {
		t.Errorf("the owner is %s, and the worker listens on %q", s.Owner, worker.URL)
	}
	box.Expect(0, harness.Args("workers"), "zone=b")
	serve.Stop()
	box.Serve()
	worker.AwaitLog("NATS is back")
	box.AwaitReady("up")
	box.Must("call", "up", "echo")
}

func TestDemoShowsAServerBreakAndHealAndLeavesNothing(t *testing.T) {
	t.Parallel()
	bus := natstest.Start(t)
	box := harness.New(t).OnNATS(bus.URL())
	r := box.Expect(0, harness.Args("demo --exit --listen 127.0.0.1:0 --nats-listen 127.0.0.1:0"))
	rest := strings.Join(strings.Fields(r.Stdout), " ")
	for _, step := range []string{
		"calc stdio add", "clock http now", "-> 42", "clock refresh job", "clock evicted listing-failed",
		"on toolberth.job.reconnect.default.clock", "marked stale", "catalog-updated revision 2: +weekday", "clock has recovered", "The change is held",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, step); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", step, r.Stdout)
		}
	}
	if left, _ := os.ReadDir(box.Temp()); len(left) > 0 || r.Stderr != "" {
		t.Errorf("the demo left %v, and logged %q", left, r.Stderr)
	}
	if _, err := os.Stat(box.Data); err == nil || bus.NATS().NumClients() > 0 {
		t.Error("the demo touched the user's own fleet")
	}
	box.Expect(1, harness.Args("status"), "no toolberth store")
}

func TestDemoKeepsServingUntilItIsStopped(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	demo := box.Start(harness.Args("demo --listen 127.0.0.1:0 --nats-listen 127.0.0.1:0")...)
	visitor := box.With(strings.ReplaceAll(strings.TrimPrefix(demo.AwaitStdout("export TOOLBERTH_DATA="), "export "), "'", ""))
	const callsOfTheTour = 2
	visitor.Await("calc", func(s harness.Status) bool { return s.Activity != nil && s.Activity.Calls > callsOfTheTour })
	visitor.Expect(0, harness.Args("history clock"), "+weekday")
	visitor.Expect(0, harness.Args("diff text"), "held for approval")
	demo.Stop()
	if left, _ := os.ReadDir(box.Temp()); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
}
