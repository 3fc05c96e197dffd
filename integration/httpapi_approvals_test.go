package integration_test

import (
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// tryApprovals uses each of the routes for held calls.
func tryApprovals(t *testing.T, box *harness.Box, api apiUser) {
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	spec := events.Spec{Name: "held", Endpoint: up.Endpoint(events.HTTP), Rules: []events.Rule{{Then: events.RuleApprove}}}
	_, key := box.Fleet()
	if _, err := box.Client(client.Options{Key: key}).Apply(t.Context(), []events.Spec{spec}, client.ApplyOptions{}); err != nil {
		t.Fatal(err)
	}
	box.AwaitReady("held")
	agent := api.as(box.NewToken("agent"))
	agent.want(403, "GET", "/approvals", "")
	for verb, note := range map[string]string{"allow": "", "deny": `{"reason":"no"}`} {
		id := agent.want(202, "POST", "/tasks", `{"server":"held","tool":"echo","arguments":{"n":1.50}}`, "awaiting-approval").Get("id").Str
		api.want(200, "GET", "/approvals", "", id, `{"n":1.50}`)
		api.want(200, "GET", "/approvals/"+id, "", `{"n":1.50}`)
		api.want(200, "POST", "/approvals/"+id+"/"+verb, note, `"by":"ci"`)
	}
}
