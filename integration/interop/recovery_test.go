//go:build interop && unix

package interop_test

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
)

// npx takes seconds to start a server, which then finds both the probe and the
// initialize that followed it in its input.
func TestServersThatStartAfterTheProbeHasTimedOutConnect(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	config := harness.Servers{}
	for name, command := range map[string]string{"context7": "context7-mcp", "github": "mcp-server-github"} {
		config[name] = npmServer(t, command).With("probeTimeout", "1ms")
	}
	box.Serve("--config", box.Config("mcp.json", config))
	c := box.Client(client.Options{})
	for name := range config {
		if s := ready(t, c, name); s.Status().Tools == 0 || slices.ContainsFunc(s.Record().Events, func(e events.Event) bool { return e.Seq > 2 }) {
			t.Errorf("%s did not connect at the first try: %+v", name, s.Record().Events)
		}
		if _, err := c.Reconnect(t.Context(), name); err != nil {
			t.Errorf("reconnecting to %s in the era that was remembered: %v", name, err)
		}
	}
}

func TestEverythingIsFollowedThroughARestart(t *testing.T) {
	t.Parallel()
	for transport, path := range map[string]string{"streamableHttp": "/mcp", "sse": "/sse"} {
		t.Run(transport, func(t *testing.T) {
			box := harness.New(t)
			first, origin := everythingOverHTTP(t, box, transport, "0")
			box.Serve("--config", box.Config("mcp.json", harness.Servers{"everything": {"url": origin + path, "interactive": true, "connectionWait": "50s"}}))
			c := box.Client(client.Options{})
			before := ready(t, c, "everything")

			first.Kill()
			if s := box.Await("everything", func(s harness.Status) bool { return s.Stale }); s.Tools != before.Status().Tools {
				t.Errorf("the outage left %d of %d tools", s.Tools, before.Status().Tools)
			}
			address, _ := url.Parse(origin)
			everythingOverHTTP(t, box, transport, address.Port())

			// The catalog is the same, so the snapshot from before still holds.
			req := client.ToolCall("trigger-elicitation-request", nil)
			req.Capabilities = []byte(`{"elicitation":{}}`)
			req.OnAsk = func(context.Context, string, []byte) ([]byte, error) {
				return []byte(`{"action":"accept","content":{"name":"Ada"}}`), nil
			}
			if result, err := before.Do(t.Context(), req); err != nil || !strings.Contains(result.Text(), "Ada") {
				t.Errorf("the first call after the restart gave %s, %v", result.JSON, err)
			}
		})
	}
}
