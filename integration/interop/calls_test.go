//go:build interop

package interop_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
)

// numberedText returns n bytes in which no chunk could stand for another.
func numberedText(n int) string {
	var text strings.Builder
	for i := 0; text.Len() < n; i++ {
		fmt.Fprintf(&text, "%d ", i)
	}
	return text.String()[:n]
}

func TestFilesystemCarriesLargeFilesWithinItsLimits(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	const maxRequest, maxResult = 8 << 20, 12 << 20 // the first is the default toward stdio
	text := numberedText(5_000_000)
	big, huge := box.Write("big.txt", text), box.Write("huge.txt", numberedText(maxResult/2))
	box.Serve("--config", box.Config("mcp.json", harness.Servers{
		"files": npmServer(t, "mcp-server-filesystem", box.Home).With("maxResultBytes", maxResult),
	}))
	c := box.Client(client.Options{})
	ready(t, c, "files")

	eachCaller(t, box, func(t *testing.T, call caller) {
		result, err := call(t, "files", "read_text_file", fmt.Sprintf(`{"path":%q}`, big))
		if got := result.Text(); err != nil || got != text {
			t.Errorf("read %d bytes (%v), which are not the file's %d", len(got), err, len(text))
		}

		// write sends params of exactly that size, and returns what the file then has.
		write := func(size int) (sent, stored string, err error) {
			path := filepath.Join(box.Home, fmt.Sprintf("%s-%d.txt", filepath.Base(t.Name()), size))
			arguments := func() string { return fmt.Sprintf(`{"path":%q,"content":"%s"}`, path, sent) }
			sent = numberedText(size - len(client.ToolCall("write_file", []byte(arguments())).Params))
			_, err = call(t, "files", "write_file", arguments())
			written, _ := os.ReadFile(path)
			return sent, string(written), err
		}
		_, stored, err := write(maxRequest + 1)
		if failure, _ := errors.AsType[*events.Error](err); !errors.Is(err, events.TooLarge) || !failure.NotRun() || stored != "" {
			t.Errorf("one byte over the limit wrote %d bytes and gave %v; want too-large, not run", len(stored), err)
		}
		if sent, stored, err := write(maxRequest); err != nil || stored != sent {
			t.Errorf("a request at the limit wrote %d of %d bytes: %v", len(stored), len(sent), err)
		}

		// The server repeats a file's text as structured content, which takes this over.
		_, err = call(t, "files", "read_text_file", fmt.Sprintf(`{"path":%q}`, huge))
		if failure, _ := errors.AsType[*events.Error](err); !errors.Is(err, events.TooLarge) || !failure.Ran {
			t.Errorf("a result over the limit gave %v; want too-large, and that it ran", err)
		}
		if result, err := call(t, "files", "list_directory", fmt.Sprintf(`{"path":%q}`, box.Home)); err != nil || !strings.Contains(result.Text(), "big.txt") {
			t.Errorf("the next call gave %s, %v", result.JSON, err)
		}
	})
	if n := ready(t, c, "files").Record().Connections; n != 1 {
		t.Errorf("it took %d connections, want 1", n)
	}
}

// The memory server reads, changes and rewrites its file with no lock, so writes
// that reach it together overwrite each other.
func TestParallelWritesToMemoryAreAllStored(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	file := filepath.Join(box.Home, "memory.jsonl")
	box.Serve("--config", box.Config("mcp.json", harness.Servers{
		"memory": npmServer(t, "mcp-server-memory").With("env", map[string]string{"MEMORY_FILE_PATH": file}),
	}))
	box.AwaitReady("memory")
	eachCaller(t, box, func(t *testing.T, call caller) {
		var writes sync.WaitGroup
		for i := range 20 {
			writes.Go(func() {
				entities := fmt.Sprintf(`{"entities":[{"name":"%s %d","entityType":"note","observations":[]}]}`, t.Name(), i)
				if result, err := call(t, "memory", "create_entities", entities); err != nil || result.IsError() {
					t.Errorf("write %d gave %s, %v", i, result.JSON, err)
				}
			})
		}
		writes.Wait()
		if stored, err := os.ReadFile(file); strings.Count(string(stored), t.Name()) != 20 {
			t.Errorf("the file should have 20 new entities (%v):\n%s", err, stored)
		}
	})
}

// JavaScript servers round such a number themselves, so this one is the go-sdk's.
func TestALargeIntegerSurvivesBothWays(t *testing.T) {
	t.Parallel()
	const number = `{"n":9007199254740993}`
	server := mcp.NewServer(&mcp.Implementation{Name: "exact"}, nil)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: map[string]string{"type": "object"}},
		func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			received := req.Params.Arguments
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(received)}}, StructuredContent: received}, nil
		})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	box := harness.New(t)
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"exact": {"url": web.URL}}))
	box.AwaitReady("exact")

	eachCaller(t, box, func(t *testing.T, call caller) {
		result, err := call(t, "exact", "echo", number)
		if err != nil || result.Text() != number || !strings.Contains(string(result.JSON), `"structuredContent":`+number) {
			t.Errorf("got %s, %v; want %s as text and as structured content", result.JSON, err, number)
		}
	})
	if out := box.Must("call", "exact", "echo", number, "--json"); strings.Count(out, "9007199254740993") != 2 {
		t.Errorf("toolberth call printed %s", out)
	}
}
