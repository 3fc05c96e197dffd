package upstream

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestServersBuiltOnTheSDK(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		options   *mcp.StreamableHTTPOptions
		transport events.Transport
		protocol  string
	}{
		"stateful":  {&mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)}, events.HTTP, mcpwire.LatestLegacy},
		"JSON":      {&mcp.StreamableHTTPOptions{JSONResponse: true}, events.HTTP, mcpwire.LatestLegacy},
		"stateless": {&mcp.StreamableHTTPOptions{Stateless: true}, events.HTTP, mcpwire.FirstModern},
		"SSE":       {nil, events.SSE, mcpwire.LatestLegacy},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := mcp.NewServer(&mcp.Implementation{Name: "sdk", Version: "1"}, &mcp.ServerOptions{
				PageSize:           1,
				SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
				UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
			})
			add := func(name string) {
				schema := json.RawMessage(`{"type":"object","properties":{"s":{"type":"string","x-mcp-header":"S"}}}`)
				server.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
					return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(req.Params.Arguments)}}}, nil
				})
			}
			add("a")
			add("世界")
			server.AddResource(&mcp.Resource{Name: "r", URI: "x:1"}, nil)
			get := func(*http.Request) *mcp.Server { return server }
			var handler http.Handler = mcp.NewSSEHandler(get, nil)
			if test.options != nil {
				handler = mcp.NewStreamableHTTPHandler(get, test.options)
			}
			r := serve(t, handler)
			c := r.dialStreaming()
			equal(t, "info", c.Info(), Info{Transport: test.transport, Protocol: test.protocol, Streaming: true})
			catalog := mustList(t, c)
			equal(t, "catalog", names(catalog.Tools)+" "+names(catalog.Resources), "a 世界 x:1")
			contains(t, string(catalog.ServerInfo), `"sdk"`)
			for _, d := range catalog.Tools {
				const arguments = `{"s":" é","n":9007199254740993}`
				equal(t, "echo", text(t, c, tool(d.Name, arguments)), arguments)
			}
			_, err := c.Call(t.Context(), tool("missing", "{}"))
			contains(t, string(wantCause(t, err, map[bool]events.Cause{false: events.CauseProtocol, true: events.CauseHTTP}[c.protocol.modern()]).Server), "missing")

			add("b")
			waittest.Receive(t, r.changes)
			equal(t, "subscribe", c.Subscribe(t.Context(), "x:1"), nil)
			equal(t, "update", server.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "x:1"}), nil)
			equal(t, "updated", waittest.Receive(t, r.resources), "x:1")
		})
	}
}
