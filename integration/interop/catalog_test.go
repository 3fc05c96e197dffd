//go:build interop

package interop_test

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
)

// everythingOverHTTP starts the everything server on one of its HTTP transports,
// and returns its origin.
func everythingOverHTTP(t *testing.T, box *harness.Box, transport, port string) (*harness.Process, string) {
	t.Helper()
	m := modules(t)
	p := box.With(m.Loopback(), "PORT="+port).Program(m.Bin("mcp-server-everything"), transport)
	return p, "http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(p.AwaitLog("loopback: listening"))
}

func TestCatalogsEqualWhatARawScriptLists(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	_, streamable := everythingOverHTTP(t, box, "streamableHttp", "0")
	_, sse := everythingOverHTTP(t, box, "sse", "0")
	servers := []struct {
		name, era, version string
		transport          events.Transport
		target             []string
	}{
		{"everything", "legacy", "2025-11-25", events.Stdio, []string{"mcp-server-everything"}},
		{"filesystem", "legacy", "2025-11-25", events.Stdio, []string{"mcp-server-filesystem", box.Home}},
		{"memory", "legacy", "2025-11-25", events.Stdio, []string{"mcp-server-memory"}},
		{"thinking", "legacy", "2025-11-25", events.Stdio, []string{"mcp-server-sequential-thinking"}},
		{"github", "legacy", "2024-11-05", events.Stdio, []string{"mcp-server-github"}},
		{"context7", "modern", "2026-07-28", events.Stdio, []string{"context7-mcp"}},
		{"streamable", "legacy", "2025-11-25", events.HTTP, []string{streamable + "/mcp"}},
		{"sse", "legacy", "2025-11-25", events.SSE, []string{sse + "/sse"}},
	}
	config := harness.Servers{}
	for _, s := range servers {
		if s.transport == events.Stdio {
			// A child that a busy machine starts late would be taken for a legacy one.
			config[s.name] = npmServer(t, s.target[0], s.target[1:]...).With("probeTimeout", "50s")
			s.target[0] = modules(t).Bin(s.target[0])
		} else {
			config[s.name] = harness.Entry{"url": s.target[0]} // it must find its own transport
		}
	}
	box.Serve("--config", box.Config("mcp.json", config))
	c := box.Client(client.Options{})
	script := filepath.Join(harness.Root(t), "integration", "interop", "testdata", "list.mjs")

	for _, s := range servers {
		t.Run(s.name, func(t *testing.T) {
			box := box.For(t)
			var want struct {
				Version string
				Catalog map[string]any
			}
			decode(t, box.Program("node", append([]string{script, s.era, string(s.transport)}, s.target...)...).Output(), &want)
			if want.Version != s.version || want.Catalog["tools"] == nil {
				t.Fatalf("the script listed %v in version %s; want tools, in %s", want.Catalog, want.Version, s.version)
			}

			server := ready(t, c, s.name)
			catalog := server.Catalog()
			catalog.Meta = "" // it is about one reply, not about the catalog
			var got map[string]any
			text, _ := json.Marshal(catalog)
			decode(t, string(text), &got)
			if diff := cmp.Diff(want.Catalog, got); diff != "" {
				t.Errorf("the catalog differs (-script +toolberth):\n%s", diff)
			}
			activity, err := c.Activity(t.Context(), s.name, client.Caller{})
			if err != nil || activity.Protocol != s.version || activity.Transport != s.transport {
				t.Errorf("toolberth speaks %s over %s (%v); want %s over %s", activity.Protocol, activity.Transport, err, s.version, s.transport)
			}
			if n := server.Record().Connections; n != 1 {
				t.Errorf("it took %d connections, want 1", n)
			}
		})
	}
	for _, name := range []string{"everything", "streamable", "sse"} {
		t.Run(name+" takes every kind of request", func(t *testing.T) { useEverything(t, ready(t, c, name)) })
	}
}

func useEverything(t *testing.T, s *client.Server) {
	progress := 0
	long := client.ToolCall("trigger-long-running-operation", []byte(`{"duration":0.3,"steps":3}`))
	long.OnNotify = func(method string, _ []byte) {
		if method == "notifications/progress" {
			progress++
		}
	}
	for want, req := range map[string]client.Request{
		`Echo: é\"😀`:      client.ToolCall("echo", []byte(`{"message":"é\"😀"}`)),
		"completed":       long,
		"weather in Oslo": {Method: "prompts/get", Params: []byte(`{"name":"args-prompt","arguments":{"city":"Oslo"}}`)},
		"Resource 7":      {Method: "resources/read", Params: []byte(`{"uri":"demo://resource/dynamic/text/7"}`)},
		"Engineering": {Method: "completion/complete", Params: []byte(
			`{"ref":{"type":"ref/prompt","name":"completable-prompt"},"argument":{"name":"department","value":"E"}}`)},
	} {
		if result, err := s.Do(t.Context(), req); err != nil || !strings.Contains(string(result.JSON), want) {
			t.Errorf("%s %s = %s, %v; want %q in it", req.Method, req.Params, result.JSON, err, want)
		}
	}
	if progress != 3 {
		t.Errorf("got %d progress reports, want 3", progress)
	}
}
