package integration_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestReloadReconnectsOnlyWhatChangedAndLeavesOtherServers(t *testing.T) {
	t.Parallel()
	box, farm := harness.New(t), mcptest.StartFarm(t)
	entries := harness.Servers{}
	for _, name := range []string{"kept", "edited", "deleted", "new", "by-hand"} {
		entries[name] = harness.HTTP(farm.Add(name, mcptest.Options{}))
	}
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"kept": entries["kept"], "edited": entries["edited"], "deleted": entries["deleted"]}))
	box.Must("add", "by-hand", farm.Server("by-hand").URL())
	box.AwaitReady("kept", "edited", "deleted", "by-hand")

	box.Config("mcp.json", harness.Servers{
		"kept": entries["kept"], "edited": entries["edited"].With("headers", map[string]string{"X-Edit": "1"}), "new": entries["new"],
	})
	farm.Server("edited").Wait(t, func(c mcptest.Counts) bool { return c.Connections == 2 && c.Sessions == 1 })
	farm.Server("deleted").Wait(t, func(c mcptest.Counts) bool { return c.Sessions == 0 })
	if all := box.AwaitReady("kept", "edited", "new", "by-hand"); len(all) != 4 {
		t.Errorf("the servers are %+v", all)
	}
	for _, name := range []string{"kept", "by-hand"} {
		if n := farm.Server(name).Counts().Connections; n != 1 {
			t.Errorf("%s was connected %d times", name, n)
		}
	}
}

func TestABrokenEmptyHalfWrittenOrMissingConfigChangesNothing(t *testing.T) {
	t.Parallel()
	box, serve, up := serveOne(t, nil)
	path := filepath.Join(box.Home, "mcp.json")
	good, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i, damage := range []func() error{
		func() error { return os.WriteFile(path, good[:len(good)/2], 0o600) },
		func() error { return os.WriteFile(path, nil, 0o600) },
		func() error { return os.WriteFile(path, []byte("{}"), 0o600) },
		func() error { return os.Remove(path) },
	} {
		if err := damage(); err != nil {
			t.Fatal(err)
		}
		harness.Eventually(t, func() error {
			if len(serve.Logged("the config cannot be read")) <= i {
				return fmt.Errorf("damage %d was not reported", i)
			}
			return nil
		})
		if s := box.Status()["up"]; !s.Ready() {
			t.Fatalf("after damage %d: %+v", i, s)
		}
	}
	box.Write("mcp.json", string(good))
	serve.AwaitLog("the config can be read again")
	if c := up.Counts(); c.Connections != 1 || c.Sessions != 1 {
		t.Errorf("the server saw %+v", c)
	}

	box.Config("mcp.json", nil) // no servers, and said so
	box.AwaitAll(func(all map[string]harness.Status) bool { return len(all) == 0 })
}

func TestSIGHUPRegistersAnUnchangedConfigAgain(t *testing.T) {
	t.Parallel()
	box, serve, _ := serveOne(t, nil)
	box.Must("remove", "up")
	serve.Signal(syscall.SIGHUP)
	box.AwaitReady("up")
}

func TestANameInTwoConfigsIsReportedAndAMoveKeepsTheConnection(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	used, ignored := mcptest.Start(t, mcptest.Options{}), mcptest.Start(t, mcptest.Options{})
	first, second := box.Config("first.json", harness.Servers{"up": harness.HTTP(used)}), box.Config("second.json", harness.Servers{"up": harness.HTTP(ignored)})
	serve := box.Serve("--config", first, "--config", "second.json")
	serve.AwaitLog("defined in two files", "first.json", "second.json")
	box.AwaitReady("up")

	box.Config("second.json", harness.Servers{"up": harness.HTTP(used)})
	box.Config("first.json", nil)
	box.Await("up", func(s harness.Status) bool { return s.Source == second && s.Ready() })
	if a, b := used.Counts().Connections, ignored.Counts().Connections; a != 1 || b != 0 {
		t.Errorf("the servers were connected %d and %d times", a, b)
	}
}

func TestAServerDeletedWhileServeWasDownIsNotStarted(t *testing.T) {
	t.Parallel()
	box, serve, up := serveOne(t, nil)
	serve.Stop()
	box.Write("mcp.json", "{")
	box.Expect(1, harness.Args("serve --listen 127.0.0.1:0 --nats-listen 127.0.0.1:0 --config mcp.json"), "reading config mcp.json")

	other := mcptest.Start(t, mcptest.Options{})
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"other": harness.HTTP(other)}))
	if all := box.AwaitReady("other"); len(all) != 1 || up.Counts().Connections != 1 {
		t.Errorf("the servers are %+v, and the deleted one saw %+v", all, up.Counts())
	}
}

func TestWithNothingToServeItNamesClientConfigsAndStartsNone(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{})
	box.Config(".cursor/mcp.json", harness.Servers{"up": harness.Stdio(up)})
	box.Serve().AwaitLog("found a client's config", "Cursor", "mcp.json")
	if n := len(box.Status()); n != 0 || up.Counts().Children != 0 {
		t.Errorf("%d servers were registered, and the server saw %+v", n, up.Counts())
	}
}

func TestAWipedStoreGetsTheConfigsServersAgain(t *testing.T) {
	t.Parallel()
	bus, up := natstest.Start(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	box := harness.New(t).OnNATS(bus.URL())
	worker := box.Worker("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up)}))
	box.AwaitReady("up")
	bus.Wipe()
	worker.AwaitLog("the store is a new one")
	box.AwaitReady("up")
	box.Must("call", "up", "echo")
}
