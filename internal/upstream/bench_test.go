package upstream

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/upstream/sockets"
)

const benchmarkVariable = "UPSTREAM_TEST_BENCHMARK_SERVER"

// serveBenchmark turns the process into a server whose costs are not ours.
func serveBenchmark() {
	if os.Getenv(benchmarkVariable) == "" {
		return
	}
	farm, err := mcptest.NewFarm()
	if err != nil {
		panic(err)
	}
	tools := mcptest.Tools("echo")
	farm.Add("legacy", mcptest.Options{Tools: tools})
	farm.Add("streamed", mcptest.Options{Tools: tools, SSEReplies: true})
	farm.Add("modern", mcptest.Options{Tools: tools, Era: mcptest.Modern})
	fmt.Println(farm.URL())
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

func outsideServer(b *testing.B, name string) *rig {
	cmd := exec.CommandContext(b.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), benchmarkVariable+"=1")
	_, _ = cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = cmd.Wait() })
	root, _ := bufio.NewReader(out).ReadString('\n')
	return rigFor(b, events.Endpoint{URL: strings.TrimSpace(root) + "/" + name})
}

// BenchmarkCall compares a call with the same request relayed by a reverse proxy.
func BenchmarkCall(b *testing.B) {
	request := tool("echo", `{"message":"hello"}`)
	for _, name := range []string{"legacy", "streamed", "modern"} {
		r := outsideServer(b, name)
		c := r.dial()
		b.Run(name+"/upstream", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := c.Call(b.Context(), request); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(name+"/proxy", func(b *testing.B) {
			x, _ := c.caller.encoder.call(&request)
			sent := c.transport.(*streamable).requestFor(x, false)
			proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: sent.url.Host})
			proxy.Transport, proxy.BufferPool = sockets.Shared.Transport, make(oneBuffer, 32<<10)
			b.ReportAllocs()
			for b.Loop() {
				w := httptest.NewRecorder()
				proxy.ServeHTTP(w, &http.Request{
					Method: http.MethodPost, URL: sent.url, Header: sent.header,
					Body: io.NopCloser(bytes.NewReader(x.body)), ContentLength: int64(len(x.body)),
				})
				if !bytes.Contains(w.Body.Bytes(), []byte("hello")) {
					b.Fatal(w.Body)
				}
			}
		})
	}
}

type oneBuffer []byte

func (p oneBuffer) Get() []byte { return p }
func (oneBuffer) Put([]byte)    {}

// BenchmarkIdleConnection reports the heap and stack held by a connection that has
// listed and has its change stream open. Run it with -benchtime 10000x.
func BenchmarkIdleConnection(b *testing.B) {
	inUse := func() float64 {
		var m runtime.MemStats
		for range 3 { // a stack halves at most once a cycle
			runtime.GC()
		}
		runtime.ReadMemStats(&m)
		return float64(m.HeapInuse + m.StackInuse)
	}
	for _, name := range []string{"legacy", "modern", "legacy/sse"} {
		b.Run(name, func(b *testing.B) {
			r := outsideServer(b, name)
			memory, goroutines := inUse(), runtime.NumGoroutine()
			for b.Loop() {
				c := r.dialStreaming()
				defer c.Close()
				mustList(b, c)
			}
			b.ReportMetric((inUse()-memory)/1024/float64(b.N), "KiB/conn")
			b.ReportMetric(float64(runtime.NumGoroutine()-goroutines)/float64(b.N), "goroutines/conn")
		})
	}
}
