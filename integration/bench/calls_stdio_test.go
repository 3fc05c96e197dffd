//go:build bench && unix

package bench_test

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

const lineServer = "LineServer"

func init() { programs[lineServer] = serveLines }

// startOverStdio compares a relay and serve, each with a child of its own. Unless a
// tool is marked read-only, serve by default runs one call of a child at a time.
func startOverStdio(b *testing.B) []*contender {
	relay, process := startBaseline(b, "Relay", 0)
	readOnly := startServe(b, harness.Servers{"up": {
		"command": must(os.Executable()), "args": []string{"-test.run=^$"}, "env": map[string]string{envRole: lineServer},
	}})
	readOnly.name, readOnly.target = "toolberth serve, a read-only tool", target{rate: 0.85}
	unmarked := *readOnly
	unmarked.name, unmarked.tool = "toolberth serve, a tool that runs one at a time", "write"
	return []*contender{{name: "line relay", url: relay, processes: []pid{process}}, readOnly, &unmarked}
}

// serveLines is a stdio server that does as little as it can. It answers in order, with a write for each answer.
func serveLines() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		message := rawjson.View(lines.Bytes())
		id, outcome := message.Get("id").Raw, `"result":{}`
		switch message.Get("method").Str {
		case "tools/call":
			outcome = `"result":{"content":[{"type":"text","text":` + rawjson.Quote(message.Get("params.arguments").Raw) + `}]}`
		case "initialize":
			outcome = `"result":{"protocolVersion":"` + mcptest.LegacyVersion + `","capabilities":{"tools":{}},"serverInfo":{"name":"lines","version":"1"}}`
		case "tools/list":
			outcome = `"result":{"tools":[{"name":"echo","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},` +
				`{"name":"write","inputSchema":{"type":"object"}}]}`
		case "ping":
		default:
			outcome = `"error":{"code":-32601,"message":"no such method"}`
		}
		if id != "" {
			must(os.Stdout.WriteString(`{"jsonrpc":"2.0","id":` + id + `,` + outcome + "}\n"))
		}
	}
}

// Relay writes each request's body to a child as a line, and answers with the child's next
// line. It reads no JSON, since the child answers in order, and limits nothing.
func (BaselineService) Relay(_ int, address *string) error {
	child := exec.Command(must(os.Executable()), "-test.run=^$")
	child.Env = append(os.Environ(), envRole+"="+lineServer)
	stdin, stdout := must(child.StdinPipe()), must(child.StdoutPipe())
	if err := child.Start(); err != nil { // it ends with its input, and so with this process
		return err
	}
	var writing sync.Mutex
	waiting := make(chan chan []byte, 256)
	go func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			<-waiting <- bytes.Clone(lines.Bytes())
		}
	}()
	return serveLoopback(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.HasPrefix(body, []byte(`{"jsonrpc":"2.0","method":`)) { // a notification
			w.WriteHeader(http.StatusAccepted)
			return
		}
		answer := make(chan []byte, 1)
		writing.Lock()
		waiting <- answer
		must(stdin.Write(append(body, '\n')))
		writing.Unlock()
		line := <-answer
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(line)))
		w.Write(line)
	}))
}
