//go:build bench && unix

package bench_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

const audienceServers = 4

// audience is agents that all follow one serve.
type audience struct {
	b     *testing.B
	box   *harness.Box
	serve *harness.Process
	// heard gets a value from each agent for each change: nil once the agent has
	// the new definitions, or else why it stopped.
	heard   chan error
	running sync.WaitGroup
}

// changedServer is the server of the nth change, from 1, which is also its version.
func changedServer(n int) int { return n % audienceServers }

func (a *audience) report(ctx context.Context, err error) {
	select {
	case a.heard <- err:
	case <-ctx.Done():
	}
}

// addMCP adds an agent with a session and a stream at the gateway. It lists again
// at each notification.
func (a *audience) addMCP(ctx context.Context) {
	caller := newAgent(a.serve.URL+"/mcp", a.box.Token(), mcptest.Legacy)
	if err := caller.handshake(); err != nil {
		a.b.Fatal(err)
	}
	listener, err := caller.listen()
	if err != nil {
		a.b.Fatal(err)
	}
	context.AfterFunc(ctx, listener.close)
	a.running.Go(func() {
		defer caller.close()
		for n := 1; ctx.Err() == nil; n++ {
			data, err := listener.nextData()
			if err == nil && !bytes.Contains(data, []byte("notifications/tools/list_changed")) {
				err = fmt.Errorf("the stream brought %s", data)
			}
			if err == nil {
				list, _, failure := caller.ask("tools/list", "", "")
				_, want, _ := strings.Cut(toolsOf(changedServer(n), scaleTools, n)[scaleTools-1], `"description"`)
				if err = failure; err == nil && !strings.Contains(list.Raw, want) {
					err = errors.New("the list after the notification lacks the change")
				}
			}
			a.report(ctx, err)
		}
	})
}

// addGo adds a client with a NATS connection and a mirror of its own.
func (a *audience) addGo(ctx context.Context, url string) {
	nc := must(nats.Connect(url, nats.Timeout(harness.Patience)))
	c := must(client.New(ctx, nc, client.Options{}))
	a.running.Go(func() {
		defer nc.Close()
		defer c.Close()
		n := 1
		for change := range c.Watch(ctx) {
			if i := changedServer(n); change.Name == serverName(i) && hasTools(change.Server, toolsOf(i, scaleTools, n)) {
				a.report(ctx, nil)
				n++
			}
		}
	})
}

// BenchmarkScaleAgents makes the same changes before no agents and before 1,000 of each kind.
func BenchmarkScaleAgents(b *testing.B) {
	const changes = 40
	rows := [][]string{{"Agents", "Changes received", "Upstream requests", "Until the last agent has a change, ms", "Peak memory of serve, MiB"}}
	for _, kind := range []struct {
		label    string
		mcp, bus int
	}{{"1 Go client", 0, 1}, {"1,000 MCP sessions", 1000, 0}, {"1,000 Go clients", 0, 1000}} {
		b.Run(kind.label, func(b *testing.B) {
			up := startUpstream(b, UpstreamSpec{Servers: audienceServers, Tools: scaleTools})
			a := &audience{b: b, box: harness.New(b), heard: make(chan error)}
			a.serve = a.box.Serve("--config", a.box.Config("mcp.json", up.entries()))
			for i := range audienceServers {
				a.box.AwaitReady(serverName(i))
			}
			defer a.running.Wait()
			ctx, cancel := context.WithTimeout(b.Context(), scalePatience)
			defer cancel()
			requests := up.requests()
			url, _ := a.box.Fleet()
			for range kind.mcp {
				a.addMCP(ctx)
			}
			for range kind.bus {
				a.addGo(ctx, url)
			}

			var took sample
			received := 0
			for n := 1; n <= changes; n++ {
				time.Sleep(100 * time.Millisecond) // the gateway merges notifications within 50 ms
				began := time.Now()
				up.change(changedServer(n))
				for ; received < n*(kind.mcp+kind.bus); received++ {
					select {
					case err := <-a.heard:
						if err != nil {
							b.Fatalf("change %d: %v", n, err)
						}
					case <-ctx.Done():
						b.Fatalf("change %d did not reach every agent", n)
					}
				}
				took = append(took, milliseconds(time.Since(began)))
			}
			rows = append(rows, []string{
				kind.label, fmt.Sprint(received, " of ", changes*(kind.mcp+kind.bus)), fmt.Sprint(up.requests() - requests),
				took.String(), figure(float64(pid(a.serve.PID()).peak()) / mib),
			})
		})
	}
	printTable(fmt.Sprintf("%d changes among %d servers of %d tools", changes, audienceServers, scaleTools), rows...)
}

// listen opens the session's stream of notifications, to be read with nextData.
func (a *agent) listen() (*agent, error) {
	l := newAgent(a.url, "", mcptest.Legacy)
	resp, err := l.bare(http.MethodGet, a.header) //nolint:bodyclose // close does
	if err == nil {
		l.stream, l.closer = bufio.NewReader(resp.Body), resp.Body
	}
	return l, err
}

// leave ends the session.
func (a *agent) leave() error {
	resp, err := a.bare(http.MethodDelete, a.header)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// bare makes a request that has no body.
func (a *agent) bare(method string, header http.Header) (*http.Response, error) {
	req := must(http.NewRequest(method, a.url, nil))
	req.Header = header.Clone()
	resp, err := a.transport.RoundTrip(req)
	if err == nil && resp.StatusCode/100 != 2 {
		return nil, errors.Join(fmt.Errorf("%s %s: %s", method, a.url, resp.Status), resp.Body.Close())
	}
	return resp, err
}
