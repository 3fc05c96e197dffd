package operations_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// news returns the messages that a process has logged since it became ready, but
// for those on its heartbeats. A starved machine makes them lapse at any time, so
// each lapse is an outage of its own, whose start and end must alternate.
func news(t *testing.T, p *harness.Process) (messages []string) {
	t.Helper()
	lapsed := false
	for _, line := range p.Logged() {
		var entry struct{ Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			t.Fatalf("the log has %q: %v", line, err)
		}
		if strings.HasPrefix(entry.Msg, "heartbeats are ") {
			if lapses := strings.Contains(entry.Msg, "not reaching"); lapses == lapsed {
				t.Errorf("this was logged out of turn: %s", entry.Msg)
			} else {
				lapsed = lapses
			}
			continue
		}
		if messages = append(messages, entry.Msg); entry.Msg == "toolberth is ready" {
			messages = nil
		}
	}
	return messages
}

func expectNoRepeats(t *testing.T, roles ...*harness.Process) {
	t.Helper()
	for _, p := range roles {
		logged := news(t, p)
		t.Log(strings.Join(logged, "\n"))
		if len(slices.Compact(slices.Sorted(slices.Values(logged)))) != len(logged) {
			t.Errorf("a message is repeated:\n%s", strings.Join(logged, "\n"))
		}
	}
}

func TestAServersOutageAndItsFlappingAreEachLoggedOnce(t *testing.T) {
	t.Parallel()
	server := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	box := harness.New(t).OnNATS(natstest.Start(t).URL())
	entry := harness.HTTP(server).With("backoffMin", "5ms").With("backoffMax", "20ms").With("connectionWait", "10ms")
	config := func(reset string) string {
		return box.Config("mcp.json", harness.Servers{"s": entry.With("backoffReset", reset)})
	}
	worker, gateway := box.Worker("--listen", freePort), box.Gateway()
	box.Must("apply", config("1h"))
	token := box.NewToken("alice")
	awaitTool(t, gateway, token, "s__echo")
	outage := func() {
		heal := server.Answer("tools/list", mcptest.Fail(-32603, "broken"))
		tries := server.Counts().Listings + 4
		server.Notify(mcptest.ToolList)
		server.DropSessions(http.StatusNotFound)
		server.Wait(t, func(c mcptest.Counts) bool { return c.Listings >= tries })
		request(t, gateway, token, "tools/call", `{"name":"s__echo"}`)
		heal()
		awaitMetrics(t, worker, token, samples{`servers{state="ready"}`: 1})
	}

	outage()
	worker.AwaitLog("server is back")
	for range 3 {
		outage()
	}
	box.Must("apply", config("10ms")) // so that the next recovery soon counts as steady
	outage()
	worker.AwaitLog("server is steady again")
	want := []string{"server is down", "server is back", "server is flapping; no more is logged until it is steady", "server is steady again"}
	if got := news(t, worker); !slices.Equal(got, want) {
		t.Errorf("the worker logged %q, want %q", got, want)
	}
	if got := news(t, gateway); got != nil {
		t.Errorf("the gateway logged %q", got)
	}
}

// busyFleet is every role on one NATS, with enough servers to show a message that
// is repeated for each.
type busyFleet struct {
	nats  *natstest.Server
	box   *harness.Box
	farm  *mcptest.Farm
	names []string
	// roles are a serve, a worker and a gateway.
	roles []*harness.Process
}

func startBusyFleet(t *testing.T) *busyFleet {
	t.Helper()
	f := &busyFleet{nats: natstest.Start(t), farm: mcptest.StartFarm(t)}
	f.box = harness.New(t).OnNATS(f.nats.URL())
	servers := harness.Servers{}
	for i := range 12 {
		name := fmt.Sprint("s", i)
		f.names = append(f.names, name)
		servers[name] = harness.HTTP(f.farm.Add(name, mcptest.Options{Tools: mcptest.Tools("echo")})).With("connectionWait", "10ms")
	}
	worker := f.box.Worker("--listen", freePort)
	f.roles = []*harness.Process{f.box.Serve("--config", f.box.Config("mcp.json", servers)), worker, f.box.Gateway()}
	f.box.AwaitReady(f.names...)
	return f
}

// change gives every server a new tool, which its owner then has to store.
func (f *busyFleet) change(tool string) {
	for _, name := range f.names {
		f.farm.Server(name).SetTools(mcptest.Tools("echo", tool)...)
	}
}

// giveUp asks a gateway something, and hardly waits for the answer.
func giveUp(t *testing.T, gateway *harness.Process, token string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, gateway.URL+"/mcp", nil)
	if err != nil {
		t.Fatal(err)
	}
	req.Close, req.Header = true, http.Header{"Authorization": {"Bearer " + token}}
	if resp, err := (&http.Client{Timeout: 50 * time.Millisecond}).Do(req); err == nil {
		_ = resp.Body.Close()
	}
}

func TestANATSOutageIsLoggedOnceAndShowsInProbesAndMetrics(t *testing.T) {
	t.Parallel()
	f := startBusyFleet(t)
	newcomer := f.box.NewToken("bob", "--tenant", "acme") // whose catalogs no gateway has read
	token, gateway := f.box.NewToken("alice"), f.roles[2]
	for _, p := range f.roles {
		awaitMetrics(t, p, token, samples{"ready": 1, "nats_connected": 1})
	}
	awaitTool(t, gateway, token, "s0__echo")

	f.nats.Stop()
	f.change("later")
	for _, p := range f.roles {
		awaitStatus(t, p.URL+"/readyz", http.StatusServiceUnavailable)
		awaitStatus(t, p.URL+"/healthz", http.StatusOK)
		awaitMetrics(t, p, token, samples{"ready": 0, "nats_connected": 0})
	}
	for _, name := range f.names {
		request(t, gateway, token, "tools/call", `{"name":"`+name+`__echo"}`)
		giveUp(t, gateway, newcomer)
	}
	for _, p := range f.roles[:2] {
		p.AwaitLog("heartbeats are not reaching JetStream")
	}

	f.nats.Restart()
	for _, p := range f.roles {
		awaitStatus(t, p.URL+"/readyz", http.StatusOK)
		awaitMetrics(t, p, token, samples{"ready": 1, "nats_reconnects_total": 1})
		p.AwaitLog("lost NATS")
		p.AwaitLog("NATS is back")
	}
	for _, name := range f.names {
		awaitTool(t, gateway, token, name+"__later")
	}
	expectNoRepeats(t, f.roles...)
}

func TestAWipedStoreIsLoggedOnce(t *testing.T) {
	t.Parallel()
	for name, wipe := range map[string]func(*testing.T, *busyFleet){
		"with a restart": func(_ *testing.T, f *busyFleet) {
			f.nats.Stop()
			f.change("later")
			f.nats.Wipe()
		},
		"while it runs": func(t *testing.T, f *busyFleet) {
			js, err := jetstream.New(f.nats.Connect())
			if err != nil {
				t.Fatal(err)
			}
			// The servers find their bodies gone while their records are still there.
			err = js.DeleteKeyValue(t.Context(), "toolberth_bodies")
			f.change("later")
			if err = errors.Join(err, js.DeleteKeyValue(t.Context(), "toolberth_catalog")); err != nil {
				t.Fatal(err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startBusyFleet(t)
			awaitTool(t, f.roles[2], f.box.NewToken("alice"), "s0__echo")
			wipe(t, f)
			for _, p := range f.roles[:2] {
				p.AwaitLog("the store was wiped")
			}
			token := f.box.NewToken("alice")
			for _, name := range f.names {
				awaitTool(t, f.roles[2], token, name+"__later")
			}
			expectNoRepeats(t, f.roles...)
		})
	}
}

func TestProbesAnswerBeforeNATSIsThere(t *testing.T) {
	t.Parallel()
	bus := natstest.Start(t)
	bus.Stop()
	box := harness.New(t).OnNATS(bus.URL()).With("TOOLBERTH_LOG_LEVEL=debug")
	var roles []*harness.Process
	for _, role := range []string{"serve", "worker", "gateway", "gateway"} {
		roles = append(roles, box.Start(role, "--listen", freePort))
	}
	for _, p := range roles {
		var listening struct{ HTTP string }
		if err := json.Unmarshal([]byte(p.AwaitLog(`"msg":"listening"`)), &listening); err != nil {
			t.Fatal(err)
		}
		p.AwaitLog("waiting for NATS")
		awaitStatus(t, listening.HTTP+"/healthz", http.StatusOK)
		awaitStatus(t, listening.HTTP+"/readyz", http.StatusServiceUnavailable)
	}
	roles[3].Stop()
	bus.Restart()
	for _, p := range roles[:3] {
		awaitStatus(t, p.AwaitReady().URL+"/readyz", http.StatusOK)
		if waits := p.Logged("waiting for NATS"); len(waits) != 1 {
			t.Errorf("one wait was logged as %q", waits)
		}
	}
}
