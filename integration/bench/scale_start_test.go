//go:build bench && unix

package bench_test

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// BenchmarkScaleStart times serve from its start on an empty folder until one
// tools/list at its gateway has every tool.
func BenchmarkScaleStart(b *testing.B) {
	const servers, tools, rounds = 200, 50, 9
	var seconds, cpu, peak sample
	for range rounds {
		ok := b.Run("200x50", func(b *testing.B) {
			up, box := startUpstream(b, UpstreamSpec{Servers: servers, Tools: tools}), harness.New(b)
			file := box.Config("mcp.json", up.entries())
			began := time.Now()
			serve := box.Start("serve", "--listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0", "--config", file)
			for len(serve.Logged("toolberth is ready")) == 0 && time.Since(began) < harness.Patience {
				time.Sleep(2 * time.Millisecond) // AwaitReady looks too seldom
			}
			a := newAgent(serve.AwaitReady().URL+"/mcp", box.Token(), mcptest.Modern)
			defer a.close()
			for {
				asked := time.Since(began)
				list, took, err := a.ask("tools/list", "", "")
				if err != nil || asked > harness.Patience {
					b.Fatalf("no whole list after %v: %v", asked, err)
				}
				if listed := list.Get("tools").Array(); len(listed) == servers*tools {
					p := pid(serve.PID())
					seconds, cpu, peak = append(seconds, (asked+took).Seconds()), append(cpu, p.cpu().Seconds()), append(peak, float64(p.peak())/mib)
					checkOffered(b, listed, servers, tools, 0)
					break
				}
				time.Sleep(20 * time.Millisecond)
			}
			if c := up.counts(); c.Connections != servers || c.Listings != servers {
				b.Errorf("%d servers saw %d handshakes and %d listings", servers, c.Connections, c.Listings)
			}
		})
		if !ok {
			return
		}
	}
	printTable(fmt.Sprintf("%d servers of %d tools, from an empty folder", servers, tools),
		[]string{"All listed, s", "CPU, s", "Peak memory, MiB"}, []string{seconds.String(), cpu.String(), peak.String()})
}

// checkOffered compares a gateway's tools with those of the servers, all at one version.
func checkOffered(tb testing.TB, listed []gjson.Result, servers, tools, version int) {
	offered := map[string]bool{}
	for _, tool := range listed {
		offered[tool.Raw] = true
	}
	for i := range servers {
		for _, tool := range toolsOf(i, tools, version) {
			if tool = strings.Replace(tool, `"name":"`, `"name":"`+serverName(i)+"__", 1); !offered[tool] {
				tb.Fatalf("the gateway does not offer %s", tool)
			}
		}
	}
}

// BenchmarkScaleChild kills stdio servers, each once, since a second death within
// ten seconds is met with backoff.
func BenchmarkScaleChild(b *testing.B) {
	const children = 21
	farm, box, entries := mcptest.StartFarm(b), harness.New(b), harness.Servers{}
	var names []string
	for i := range children {
		names = append(names, serverName(i))
		entries[names[i]] = harness.Stdio(farm.Add(names[i], mcptest.Options{Tools: toolsOf(i, scaleTools, 0)}))
	}
	box.Serve("--config", box.Config("mcp.json", entries))
	box.AwaitReady(names...)
	watcher := box.Client(client.Options{})
	ctx, cancel := context.WithTimeout(b.Context(), harness.Patience)
	defer cancel()

	var alone, back, extra sample
	for i, name := range names {
		server := farm.Server(name)
		child := server.Child(b, 0)
		own := startAlone(b, server.Endpoint(events.Stdio))
		began := time.Now()
		if err := syscall.Kill(child.PID, syscall.SIGKILL); err != nil {
			b.Fatal(err)
		}
		for change := range watcher.Watch(ctx) {
			if change.Name == name && isReady(change.Server) && change.Server.Record().Connections == 2 {
				break
			}
		}
		took := time.Since(began)
		if _, err := watcher.Call(ctx, name, "echo", []byte(`{}`)); err != nil || server.Counts().Children != 3 {
			b.Fatalf("after the kill, %s has had %d children, and a call gave %v", name, server.Counts().Children, err)
		}
		alone, back = append(alone, milliseconds(own)), append(back, milliseconds(took))
		extra = append(extra, back[i]-alone[i])
	}
	printTable(fmt.Sprintf("%d children killed", children),
		[]string{"Its own start-up, ms", "From the kill to ready, ms", "Difference, ms"}, []string{alone.String(), back.String(), extra.String()})
}

// startAlone returns how long a child takes to start and answer initialize.
func startAlone(tb testing.TB, e events.Endpoint) time.Duration {
	cmd := exec.Command(e.Command, e.Args...)
	for name, value := range e.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	in, out := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	began := time.Now()
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	defer func() { _, _ = in.Close(), cmd.Wait() }()
	fmt.Fprintf(in, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":%q,"capabilities":{}}}`+"\n", mcptest.LegacyVersion)
	if answer, err := bufio.NewReader(out).ReadString('\n'); !gjson.Get(answer, "result").Exists() {
		tb.Fatalf("the child answered %q: %v", answer, err)
	}
	return time.Since(began)
}
