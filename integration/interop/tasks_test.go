//go:build interop

package interop_test

import (
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestTheTypeScriptClientsTasksOutliveTheirGateway(t *testing.T) {
	t.Parallel()
	box := harness.New(t).OnNATS(natstest.Start(t).URL())
	everything := npmServer(t, "mcp-server-everything").With("interactive", true).With("tasks", true)
	box.Worker("--allow-stdio", "--config", box.Config("mcp.json", harness.Servers{"everything": everything}))
	first, second := box.Gateway("--no-auth"), box.Gateway("--no-auth")
	box.AwaitReady("everything")

	client, ids, seen := filepath.Join(harness.Root(t), "integration", "interop", "tasks_client.mjs"), []string{}, []string{}
	decode(t, box.Program("node", client, "start", first.URL+"/mcp").Output(), &ids)
	first.Kill()
	decode(t, box.Program("node", client, "finish", second.URL+"/mcp", ids[0], ids[1]).Output(), &seen)
	for i, want := range []string{
		"Research Report: tides", "Long running operation completed", "Research Report: python (snake)", "Research Report: plain", ids[0],
	} {
		harness.Contains(t, seen[i], want)
	}
}

func TestAToolThatRequiresATaskRunsForThoseWhoKnowNone(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	serve := box.Serve("--no-auth", "--config", box.Config("mcp.json", harness.Servers{"everything": npmServer(t, "mcp-server-everything")}))
	box.AwaitReady("everything")
	t.Run("the command", func(t *testing.T) {
		t.Parallel()
		harness.Contains(t, box.For(t).Must("call", "everything", "simulate-research-query", `{"topic":"tides"}`), "Research Report: tides")
	})
	t.Run("a modern client", func(t *testing.T) {
		t.Parallel()
		session, err := mcp.NewClient(&mcp.Implementation{Name: "interop"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: serve.URL + "/mcp/everything"}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer session.Close()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "simulate-research-query", Arguments: map[string]string{"topic": "tides"}})
		if err != nil {
			t.Fatal(err)
		}
		harness.Contains(t, session.InitializeResult().ProtocolVersion, "2026-07-28")
		harness.Contains(t, result.Content[0].(*mcp.TextContent).Text, "Research Report: tides")
	})
}
