package integration_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestAnApprovedCallsLargeResultIsReadThroughStdioAfterARotation(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo", "held")})
	config, err := json.Marshal(map[string]any{
		"defaults":   map[string]string{"spillOver": "2kB"},
		"mcpServers": harness.Servers{"s": harness.HTTP(up).With("rules", json.RawMessage(`[{"tools":["held"],"then":"approve"}]`))},
		"toolsets":   json.RawMessage(`{"narrow":{"s":["held"]},"other":{"s":["echo"]}}`),
	})
	noError(t, err)
	box.Serve("--no-auth", "--config", box.Write("mcp.json", string(config)))
	box.AwaitReady("s")
	arguments := `{"text":"` + strings.Repeat("hay ", 2000) + `needle"}`
	harness.Contains(t, box.Must("call", "s", "echo", arguments), "needle")

	stdio := func(toolset, method, params string) gjson.Result {
		request := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
		return gjson.Get(box.Feed(request, "stdio", "--toolset", toolset).Stdout, "..#(id=1)")
	}
	task := stdio("narrow", "tools/call", `{"name":"s__held","task":{},"arguments":`+arguments+`}`).Get("result.task.taskId").Str
	admin := box.Client(client.Options{Token: box.NewToken("approver", "--role", "admin")})
	_, err = admin.Approvals(client.Caller{}).Decide(t.Context(), task, true, "")
	noError(t, err)
	outcome := stdio("narrow", "tasks/result", `{"taskId":"`+task+`"}`)
	id := outcome.Get("result._meta.toolberth/spilled.id").Str
	if id == "" || len(outcome.Raw) > 2000 {
		t.Fatalf("%.3000s", outcome.Raw)
	}

	box.Must("key", "rotate", "--yes")
	search := `{"name":"read_result","arguments":{"id":"` + id + `","search":"needle"}}`
	harness.Contains(t, stdio("narrow", "tools/call", search).Raw, "hay needle")
	harness.Contains(t, stdio("other", "tools/call", search).Raw, "no stored result")
}
