//go:build unix

package integration_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestServersRunOnlyOnEligibleWorkers(t *testing.T) {
	r := newFleetRig(t)
	child, placed := mcptest.Start(t, mcptest.Options{}), mcptest.Start(t, mcptest.Options{})
	plain := r.Worker("--label", "gpu=no")
	r.apply(harness.Servers{
		"child": harness.Stdio(child), "anywhere": harness.HTTP(mcptest.Start(t, mcptest.Options{})),
		"placed": harness.HTTP(placed).With("placement", map[string]string{"gpu": "yes"}),
	})
	r.awaitOn(plain, "anywhere")
	status := r.Status()
	for name, flag := range map[string]string{"child": "--allow-stdio", "placed": "--label gpu=yes"} {
		if s := status[name]; s.Owner != "" || !strings.Contains(s.Error, "no eligible worker") || !strings.Contains(s.Error, flag) {
			t.Errorf("with no worker for it, %s is %+v", name, s.Status)
		}
	}
	if n := child.Requests("") + placed.Requests(""); n != 0 {
		t.Errorf("a worker that is not eligible sent %d requests", n)
	}

	eligible := r.Worker("--allow-stdio", "--label", "gpu=yes")
	r.awaitOn(eligible, "child")
	r.awaitOn(eligible, "placed")
	eligible.Stop()
	r.await("placed", func(s *client.Server) bool {
		return s.Status().Stale && strings.Contains(s.Status().Error, "no eligible worker")
	})
	if c, p := child.Counts(), placed.Counts(); c.Children != 1 || p.Connections != 1 {
		t.Errorf("there were %d children and %d connections, want 1 of each", c.Children, p.Connections)
	}
}

// The child ignores the end of its input and SIGTERM, so that stopping it takes as
// long as it ever can.
func TestExclusiveServerNeverHasTwoChildren(t *testing.T) {
	t.Parallel()
	type fleet struct {
		*fleetRig
		owner, heir *harness.Process
		cutOff      func()
	}
	for name, move := range map[string]func(fleet){
		"reconnect": func(f fleet) { f.Must("reconnect", "up") },
		"SIGTERM":   func(f fleet) { f.owner.Stop() },
		"kill -9":   func(f fleet) { f.owner.Kill() },
		"cut off":   func(f fleet) { f.cutOff() },
		"cut off, and its heir leaves": func(f fleet) {
			f.cutOff()
			f.await("up", func(s *client.Server) bool { return s.Status().Owner == f.heir.WorkerID })
			f.heir.Stop()
			f.Worker("--allow-stdio")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFleetRig(t)
			up, link := mcptest.Start(t, mcptest.Options{Stubborn: true}), r.nats.Proxy()
			var overlaps atomic.Int32
			up.Intercept("", func(req *mcptest.Request) *mcptest.Reply {
				if slices.ContainsFunc(up.Children(), func(c *mcptest.Child) bool { return c != req.Child && c.Alive() }) {
					overlaps.Add(1)
				}
				return nil
			})
			owner := r.Worker("--allow-stdio", "--nats", link.URL())
			r.apply(harness.Servers{"up": harness.Stdio(up).With("exclusive", true)})
			before := r.awaitOn(owner, "up").Record().Connections
			move(fleet{r, owner, r.Worker("--allow-stdio"), link.Freeze})
			r.await("up", func(s *client.Server) bool {
				return s.Status().State == events.Ready && s.Record().Connections > before
			})
			if overlaps.Load() != 0 {
				t.Error("a child was spoken to while another lived")
			}
		})
	}
}

func TestOnlyExclusiveServersStopWithoutProofOfOwnership(t *testing.T) {
	r := newFleetRig(t)
	exclusive, shared, link := mcptest.Start(t, mcptest.Options{}), mcptest.Start(t, mcptest.Options{}), r.nats.Proxy()
	w := r.Worker("--allow-stdio", "--nats", link.URL())
	r.apply(harness.Servers{"exclusive": harness.Stdio(exclusive).With("exclusive", true), "shared": harness.Stdio(shared)})
	before := r.awaitOn(w, "exclusive").Record().Connections
	r.awaitOn(w, "shared")

	link.Cut()
	exclusive.Wait(t, func(c mcptest.Counts) bool { return c.Sessions == 0 })
	link.Restore()
	r.await("exclusive", func(s *client.Server) bool { return s.Record().Connections > before })
	if c := shared.Counts(); c.Children != 1 || c.Sessions != 1 {
		t.Errorf("%d of the other server's %d children are running", c.Sessions, c.Children)
	}
}

func TestWorkersStartingTogetherShareTheServers(t *testing.T) {
	r := newFleetRig(t)
	farm, servers := mcptest.StartFarm(t), harness.Servers{}
	for i := range 48 {
		name := fmt.Sprint("s", i)
		servers[name] = harness.HTTP(farm.Add(name, mcptest.Options{Tools: mcptest.Tools("echo")}))
	}
	config := r.Config("mcp.json", servers)
	var started []*harness.Process
	for i := range 3 {
		started = append(started, r.Start("worker", "--config", config, "--label", fmt.Sprint("n=", i)))
	}
	for _, w := range started {
		w.AwaitReady()
	}

	var listed []events.Worker
	harness.Eventually(t, func() error {
		r.JSON(&listed, "workers")
		owned, connected := 0, 0
		for _, w := range listed {
			if owned, connected = owned+w.Servers, connected+w.Connections; w.Servers == 0 {
				return fmt.Errorf("%+v has no share", w)
			}
		}
		if len(listed) != len(started) || owned != len(servers) || connected != len(servers) {
			return fmt.Errorf("the workers are %+v", listed)
		}
		return nil
	})
	table := r.Must("workers")
	for i, w := range started {
		if !slices.ContainsFunc(strings.Split(table, "\n"), func(line string) bool {
			return strings.HasPrefix(line, w.WorkerID) && strings.Contains(line, fmt.Sprint("n=", i))
		}) {
			t.Errorf("worker %s with its label is not in:\n%s", w.WorkerID, table)
		}
		if problems := w.Logged(`"level":"ERROR"`); len(problems) > 0 {
			t.Errorf("worker %s logged %q", w.WorkerID, problems)
		}
	}
	for name := range servers {
		farm.Server(name).Wait(t, oneStream)
	}
}

// Each hung dial has the one place for a second, so the queue is longer than any
// patience.
func TestServerThatACallWaitsForPassesTheDialQueue(t *testing.T) {
	r := newFleetRig(t)
	hung, servers := mcptest.Start(t, mcptest.Options{}), harness.Servers{}
	gate := hung.Hold("")
	for i := range 100 {
		servers[fmt.Sprint("hung", i)] = harness.HTTP(hung).With("probeTimeout", "1h").With("connectTimeout", "1h")
	}
	r.Worker("--max-dials", "1")
	r.apply(servers)
	gate.Wait(t, 2)
	r.apply(harness.Servers{"up": harness.HTTP(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})).With("connectionWait", "30s")})
	r.await("up", func(*client.Server) bool { return true })
	if err := r.call("up", "echo", "a")(); err != nil {
		t.Error(err)
	}
}
