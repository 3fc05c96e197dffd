package integration_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func startTask(box *harness.Box, args ...string) string {
	return strings.TrimSpace(box.Must(append([]string{"call", "--task", "up"}, args...)...))
}

func TestTasksAreStartedListedFetchedAndCancelledByCommands(t *testing.T) {
	t.Parallel()
	box, _, up := serveOne(t, nil, mcptest.Tools("echo", "block", "error")...)
	const arguments = `{"z":9007199254740993,"a":"<&>"}`
	id := startTask(box, "echo", arguments, "--ttl", "10m")
	if got := box.Must("tasks", "get", id, "--wait"); got != arguments+"\n" {
		t.Errorf("the text is %q", got)
	}
	harness.Contains(t, box.Must("tasks", "get", id), "completed", arguments)
	harness.Contains(t, box.Must("tasks", "get", id, "--json"), "9007199254740993", `"10m0s"`)
	box.Expect(1, harness.Args("tasks get --wait", startTask(box, "error")), "the tool reported an error")
	box.Expect(1, harness.Args("tasks get --wait", startTask(box, "block", "--timeout", "1ms")), "cancelled at its timeout")

	id = gjson.Get(box.Must("call", "up", "block", `{"id":"long"}`, "--no-wait", "--json"), "id").Str
	up.Wait(t, func(mcptest.Counts) bool { return up.ExecutionsOf("long") == 1 })
	harness.Contains(t, box.Must("tasks"), id, "working")
	box.Expect(0, harness.Args("tasks cancel", id), "may have run")
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 0 })
	if states := gjson.Get(box.Must("tasks", "--json"), "#.state|@ugly").Raw; states != `["cancelled","cancelled","completed","completed"]` {
		t.Errorf("the states are %s", states)
	}
	box.Expect(1, harness.Args("tasks get", id, "--token", strings.TrimSpace(box.Must("token", "create", "alice"))), "unknown-task")
}

func TestTasksOutliveAKilledServe(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo", "block")})
	config := box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up).With("concurrency", 1)})
	serve := box.Serve("--config", config)
	box.AwaitReady("up")
	done := startTask(box, "echo", `{"id":"done"}`)
	box.Must("tasks", "get", done, "--wait")
	running := startTask(box, "block", `{"id":"running"}`)
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
	queued := startTask(box, "echo", `{"id":"queued"}`)

	serve.Kill()
	box.Serve("--config", config)
	box.Expect(0, harness.Args("tasks get --wait", done), `{"id":"done"}`)
	box.Expect(1, harness.Args("tasks get --wait", running), "outcome-unknown (may have run)")
	box.Expect(0, harness.Args("tasks get --wait", queued), `{"id":"queued"}`)
	if runs := up.Counts().Executions; runs != 3 {
		t.Errorf("three tasks ran %d times", runs)
	}
}
