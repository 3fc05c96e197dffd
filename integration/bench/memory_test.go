//go:build bench && unix

package bench_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

const (
	largeBytes = 20_000_000
	// loadTime bounds each connection of a load.
	loadTime = 90 * time.Second
	// stallTime is how long stalled clients stay, which is past the wait for room.
	stallTime = budget.DefaultWait + 3*time.Second
)

var largeText = sync.OnceValue(func() []byte { return bytes.Repeat([]byte("x"), largeBytes) })

// Large is a server whose tool "take" discards its arguments as they come, and whose
// tools "give" and "stream" answer with 20 MB, with and without a length.
func (BaselineService) Large(_ int, address *string) error {
	s := mcptest.New(mcptest.Options{Tools: mcptest.Tools("echo", "take", "give", "stream")})
	return serveLoopback(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, _ := io.ReadAll(io.LimitReader(r.Body, 4<<10))
		tool := gjson.GetBytes(start, "params.name").Str
		if tool == "" || tool == "echo" {
			r.Body = io.NopCloser(bytes.NewReader(start))
			s.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		head, text, tail := `{"jsonrpc":"2.0","id":`+gjson.GetBytes(start, "id").Raw+`,"result":{"content":[{"type":"text","text":"`, largeText(), `"}]}}`
		if tool == "take" {
			time.Sleep(time.Second) // as a tool that does some work
			text = nil
		}
		if tool == "stream" {
			head, tail = "data: "+head, tail+"\n\n"
			w.Header().Set("Content-Type", "text/event-stream")
		} else {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Content-Length", fmt.Sprint(len(head)+len(text)+len(tail)))
		}
		_, _ = (&net.Buffers{[]byte(head), text, []byte(tail)}).WriteTo(w)
	}))
}

// load is what each of many clients does at once.
type load struct {
	name    string
	clients int
	tool    string
	// pad is the size of the arguments, and withheld how much of that is never sent.
	pad, withheld  int
	chunked, reads bool
}

var loads = []load{
	{name: "20 MB of arguments", clients: 48, tool: "take", pad: largeBytes, reads: true},
	{name: "20 MB of arguments, with no length", clients: 48, tool: "take", pad: largeBytes, chunked: true, reads: true},
	{name: "a 20 MB result, read", clients: 48, tool: "stream", reads: true},
	{name: "a 20 MB result, never read", clients: 70, tool: "give"},
	{name: "19 MB of a 20 MB upload", clients: 48, tool: "take", pad: largeBytes, withheld: 1_000_000},
}

// BenchmarkMemoryUnderLoad measures the peak of resident memory under loads that want many
// times the default budget, and fails if a process passes that by more than 300 MiB.
func BenchmarkMemoryUnderLoad(b *testing.B) {
	for _, path := range []struct {
		name  string
		start func(*testing.B, harness.Servers) *contender
	}{{"serve", startServe}, {"separate", startSeparate}} {
		b.Run(path.name, func(b *testing.B) {
			server, _ := startBaseline(b, "Large", 0)
			c := path.start(b, harness.Servers{"up": {"type": "http", "url": server}})
			other := *c
			other.token = c.box.NewToken("other")
			rows := [][]string{{"Each client", "Clients", "Peak, MiB", "Answers", "Slowest small call of another caller, ms"}}
			for _, l := range loads {
				for _, clients := range []int{l.clients, 10 * l.clients} {
					rows = append(rows, measureLoad(b, c, &other, l, clients))
				}
			}
			printTable("Memory under load, "+path.name, rows...)
		})
	}
}

func measureLoad(b *testing.B, c, other *contender, l load, clients int) []string {
	agents, echo := other.connect(b, 1, "echo")
	for _, p := range c.processes {
		if err := p.resetPeak(); err != nil {
			b.Fatal(err)
		}
	}
	outcomes := make(chan string, clients)
	for range clients {
		go func() { outcomes <- l.run(c) }()
	}
	var slowest time.Duration
	for len(outcomes) < clients {
		took, err := agents[0].echo(echo, "a small caller")
		if err != nil {
			b.Errorf("a small call beside %d of %s: %v", clients, l.name, err)
		}
		slowest = max(slowest, took)
		time.Sleep(100 * time.Millisecond)
	}

	counts, answers, peaks := map[string]int{}, []string(nil), []string(nil)
	for range clients {
		counts[<-outcomes]++
	}
	for _, outcome := range []string{"done", "busy", "too-large", "stalled"} {
		if counts[outcome] > 0 {
			answers = append(answers, fmt.Sprint(counts[outcome], " ", outcome))
		}
		delete(counts, outcome)
	}
	if len(counts) > 0 {
		b.Errorf("%d of %s also ended in %v", clients, l.name, counts)
	}
	for _, p := range c.processes {
		peaks = append(peaks, fmt.Sprint(p.peak()/mib))
		if p.peak() > budget.Default+300*mib {
			b.Errorf("%d of %s took a process to %d MiB", clients, l.name, p.peak()/mib)
		}
	}
	// The next load starts once the calls of this one have given their room back.
	harness.Eventually(b, func() error {
		if outcome := loads[0].run(c); outcome != "done" {
			return fmt.Errorf("a large call after the load ended in %s", outcome)
		}
		return nil
	})
	return []string{l.name, fmt.Sprint(clients), strings.Join(peaks, ", "), strings.Join(answers, ", "), fmt.Sprint(slowest.Milliseconds())}
}

// run is one client. It returns how its call ended.
func (l load) run(c *contender) string {
	conn, err := net.Dial("tcp", must(url.Parse(c.url)).Host)
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(loadTime))
	start, end := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"up__`+l.tool+`","arguments":{"pad":"`, `"}}}`
	length := len(start) + l.pad + len(end)
	framing := fmt.Sprintf("Content-Length: %d\r\n\r\n", length)
	if l.chunked {
		framing, end = fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n", length), end+"\r\n0\r\n\r\n"
	}
	head := "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nAuthorization: Bearer " + c.token + "\r\n" + framing + start
	if _, err := (&net.Buffers{[]byte(head), largeText()[:l.pad-l.withheld], []byte(end)}).WriteTo(conn); err != nil {
		return err.Error()
	}
	if !l.reads {
		time.Sleep(stallTime)
		return "stalled"
	}
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10))
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		return err.Error()
	}
	answer = answer[max(0, bytes.IndexByte(answer, '{')):] // after a long wait it is an event
	if code := gjson.GetBytes(answer, "result._meta.toolberth/error.code"); code.Exists() {
		return code.Str
	} else if !bytes.Contains(answer, []byte(`"result":{"content"`)) {
		return fmt.Sprintf("%.200s", answer)
	}
	return "done"
}
