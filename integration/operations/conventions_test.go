package operations_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// attributes returns those of each span that the collector has, by the span's kind and name.
func (c *collector) attributes(t *testing.T) map[string]map[string]string {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	var data tracepb.TracesData
	if err := proto.Unmarshal(c.received, &data); err != nil {
		t.Fatal(err)
	}
	all := map[string]map[string]string{}
	for _, process := range data.GetResourceSpans() {
		for _, scope := range process.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				values := map[string]string{}
				for _, attribute := range span.GetAttributes() {
					values[attribute.GetKey()] = attribute.GetValue().GetStringValue()
				}
				all[span.GetKind().String()+" "+span.GetName()] = values
			}
		}
	}
	return all
}

func TestSpansFollowTheConventionsForMCP(t *testing.T) {
	t.Parallel()
	server := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("fail")})
	server.Handle("fail", func(r *mcptest.Request) *mcptest.Reply { return mcptest.Fail(-32050, r.Params) })
	spans := startCollector(t)
	box := harness.New(t)
	serve := box.With("OTEL_EXPORTER_OTLP_ENDPOINT="+spans.URL).
		Serve("--config", box.Config("mcp.json", harness.Servers{"s": harness.Stdio(server)}))
	awaitTool(t, serve, box.Token(), "s__fail")
	request(t, serve, box.Token(), "tools/call", `{"name":"s__fail",`+arguments+`}`, "Mcp-Protocol-Version", "2025-06-18")
	request(t, serve, box.Token(), "prompts/get", `{"name":"hunter2"}`)
	serve.Stop() // sends what it has left

	got := spans.attributes(t)
	for span, want := range map[string]map[string]string{
		"SPAN_KIND_SERVER tools/call fail": {
			"mcp.method.name": "tools/call", "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "fail",
			"mcp.protocol.version": "2025-06-18", "jsonrpc.request.id": "1", "network.transport": "tcp", "network.protocol.name": "http",
			"error.type": "server-error", "rpc.response.status_code": "-32050",
			"toolberth.tenant": "default", "toolberth.caller": "admin", "toolberth.server": "s",
		},
		"SPAN_KIND_CLIENT tools/call fail": {
			"mcp.method.name": "tools/call", "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "fail",
			"mcp.protocol.version": "2025-11-25", "network.transport": "pipe",
			"error.type": "server-error", "rpc.response.status_code": "-32050", "toolberth.server": "s",
		},
		// The gateway refuses this one itself, and keeps the name that was sent out of the span.
		"SPAN_KIND_SERVER prompts/get": {
			"mcp.method.name": "prompts/get", "jsonrpc.request.id": "1", "network.transport": "tcp", "network.protocol.name": "http",
			"error.type": "-32602", "rpc.response.status_code": "-32602",
			"toolberth.tenant": "default", "toolberth.caller": "admin",
		},
	} {
		if diff := cmp.Diff(want, got[span]); diff != "" {
			t.Errorf("the attributes of %s (-want +got):\n%s", span, diff)
		}
	}
}
