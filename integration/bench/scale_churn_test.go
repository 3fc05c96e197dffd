//go:build bench && unix

package bench_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// churn is the soak's load. The first upstream's servers change and are called,
// the second's are added under new names and brought on demand, and the last
// upstream restarts.
type churn struct {
	*scaleRig
	natsURL, token string
	children       *mcptest.Server
}

// startChurn runs the load until ctx ends. Report waits for it, and prints what was done.
func startChurn(ctx context.Context, r *scaleRig) (report func()) {
	c := &churn{scaleRig: r, token: r.box.Token(), children: mcptest.Start(r.tb, mcptest.Options{Tools: toolsOf(0, scaleTools, 0)})}
	c.natsURL, _ = r.box.Fleet()
	chores := []struct {
		label string
		every time.Duration
		do    func(ctx context.Context, n int) error
		done  int
	}{
		{label: "Calls", every: 50 * time.Millisecond, do: c.call},
		{label: "Catalog changes", every: 100 * time.Millisecond, do: c.changeCatalog},
		{label: "Servers added and removed", every: time.Second, do: c.addAndRemove},
		{label: "On-demand servers", every: 2 * time.Second, do: c.ensure},
		{label: "MCP sessions", every: time.Second, do: c.visitGateway},
		{label: "Go clients", every: 3 * time.Second, do: c.visitBus},
		{label: "Upstream restarts", every: 30 * time.Second, do: c.restart},
	}
	var running sync.WaitGroup
	for i := range chores {
		chore := &chores[i]
		running.Go(func() {
			tick := time.NewTicker(chore.every)
			defer tick.Stop()
			for ; ; chore.done++ {
				select {
				case <-ctx.Done():
					return
				case <-tick.C:
				}
				step, cancel := context.WithTimeout(context.WithoutCancel(ctx), harness.Patience)
				err := chore.do(step, chore.done)
				if cancel(); err != nil {
					r.tb.Errorf("%s, number %d: %v", chore.label, chore.done, err)
					return
				}
			}
		})
	}
	return func() {
		running.Wait()
		rows := [][]string{{"", "Done"}}
		for _, chore := range chores {
			rows = append(rows, []string{chore.label, fmt.Sprint(chore.done)})
		}
		printTable("The soak's load", rows...)
	}
}

// checkEcho calls a server's echo tool through call.
func checkEcho(n int, call func(arguments []byte) (client.Result, error)) error {
	arguments := fmt.Sprintf(`{"query":"call %d"}`, n)
	result, err := call([]byte(arguments))
	if err == nil && result.Text() != arguments {
		err = fmt.Errorf("%s came back as %s", arguments, result.JSON)
	}
	return err
}

func callServer(ctx context.Context, c *client.Client, server string, n int) error {
	return checkEcho(n, func(arguments []byte) (client.Result, error) { return c.Call(ctx, server, "echo", arguments) })
}

func (c *churn) call(ctx context.Context, n int) error {
	return callServer(ctx, c.watcher, serverName(n%c.upstreams[0].Servers), n)
}

// changeCatalog keeps to one server for each minute of the soak, so that their histories fill early.
func (c *churn) changeCatalog(ctx context.Context, n int) error {
	server := n % max(1, min(int(soakTime.Minutes()), 20))
	want := c.change(server)
	return c.await(ctx, serverName(server), func(s *client.Server) bool { return hasTools(s, want) })
}

func (c *churn) await(ctx context.Context, name string, done func(*client.Server) bool) error {
	for change := range c.watcher.Watch(ctx) {
		if change.Name == name && done(change.Server) {
			return nil
		}
	}
	return fmt.Errorf("waiting for %s: %w", name, ctx.Err())
}

// addAndRemove never uses a name twice. Every fifth server is a child process.
func (c *churn) addAndRemove(ctx context.Context, n int) error {
	u := c.upstreams[1]
	spec := events.Spec{Name: fmt.Sprint("passing-", n), Endpoint: events.Endpoint{URL: u.url(u.First + n%u.Servers)}}
	if n%5 == 0 {
		spec.Endpoint = c.children.Endpoint(events.Stdio)
	}
	if _, err := c.watcher.Apply(ctx, []events.Spec{spec}, client.ApplyOptions{}); err != nil {
		return err
	}
	return errors.Join(c.await(ctx, spec.Name, isReady), callServer(ctx, c.watcher, spec.Name, n), c.watcher.Remove(ctx, spec.Name))
}

// ensure brings a server with a credential never seen before, and leaves it to expire.
func (c *churn) ensure(ctx context.Context, n int) error {
	u := c.upstreams[1]
	server, err := c.watcher.Ensure(ctx, client.OnDemand{URL: u.url(u.First), Headers: map[string]string{"X-Api-Key": fmt.Sprint("key-", n)}})
	if err != nil {
		return err
	}
	return checkEcho(n, func(arguments []byte) (client.Result, error) { return server.Call(ctx, "echo", arguments) })
}

// visitGateway lists and calls in a new session, and ends it.
func (c *churn) visitGateway(context.Context, int) error {
	a := newAgent(c.processes[0].URL+"/mcp", c.token, mcptest.Legacy)
	defer a.close()
	if err := a.handshake(); err != nil {
		return err
	}
	stream, err := a.listen()
	if err != nil {
		return err
	}
	defer stream.close()
	tool, err := a.tool(serverName(0) + "__echo")
	if err != nil {
		return err
	}
	_, err = a.echo(tool, "a visitor")
	return errors.Join(err, a.leave())
}

func (c *churn) visitBus(ctx context.Context, n int) error {
	nc, err := nats.Connect(c.natsURL, nats.Timeout(harness.Patience))
	if err != nil {
		return err
	}
	defer nc.Close()
	visitor, err := client.New(ctx, nc, client.Options{})
	if err != nil {
		return err
	}
	defer visitor.Close()
	return callServer(ctx, visitor, serverName(0), n)
}

func (c *churn) restart(context.Context, int) error {
	var tries []int
	return c.upstreams[scaleHosts-1].rpc.Call("Upstream.Outage", 3*time.Second, &tries)
}
