package integration_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestAnAgentWithPrintedPermissionsAndNoKeyHasTasks(t *testing.T) {
	t.Parallel()
	f, ctx := startConfined(t), patiently(t)
	nc, violations := f.connect("agent", agentInbox)
	c, err := client.New(ctx, nc, client.Options{Tenant: "acme"})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	large := fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", 1500_000))
	req := client.ToolCall("echo", json.RawMessage(large))
	req.Task = &client.TaskOptions{}
	started, err := c.Do(ctx, "each", req)
	if err != nil {
		t.Fatal(err)
	}
	if task, err := c.Tasks(client.Caller{}).Wait(ctx, started.Task.ID, nil); err != nil || (client.Result{JSON: json.RawMessage(task.Result)}).Text() != large {
		t.Errorf("the task is %s, with %v, %v", task.State, task.Error, err)
	}
	if refused := f.worker.Logged("Permissions Violation"); len(violations) > 0 || len(refused) > 0 {
		t.Errorf("the agent was refused %d times, and the worker logged %v", len(violations), refused)
	}
}

func TestAWorkerThatCannotHaveTheBucketOfTasksRefusesOnlyTasks(t *testing.T) {
	t.Parallel()
	permissions := regexp.MustCompile(`.*_tasks.*\n`).ReplaceAllString(harness.New(t).Must("permissions", "worker"), "")
	config := "authorization { users = [{ user: root, password: p }, { user: worker, password: p\n" + permissions + "}] }\n"
	parsed, err := server.ProcessConfigFile(harness.New(t).Write("nats.conf", config))
	if err != nil {
		t.Fatal(err)
	}
	for want, option := range map[string]natstest.Option{
		"toolberth permissions worker": func(o *server.Options) { o.Users = parsed.Users },
		"--max-store":                  func(o *server.Options) { o.JetStreamMaxStore = 1 << 30 },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			box := harness.New(t).OnNATS(natstest.Start(t, option).URL()).With("NATS_USER=root", "NATS_PASSWORD=p")
			box.With("NATS_USER=worker", "TOOLBERTH_INBOX_PREFIX=_INBOX_toolberth.worker").Worker()
			up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
			box.Must("apply", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up)}))
			box.Must("call", "up", "echo")
			box.Expect(1, harness.Args("call up echo --task"), "not run", want)
		})
	}
}
