//go:build conformance

package conformance_test

import (
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// skippedByTheSuite has one check, which the suite skips whatever the server does.
const skippedByTheSuite = "tasks-status-notifications"

var taskScenarios = []string{
	"tasks-lifecycle", "tasks-capability-negotiation", "tasks-wire-fields", "tasks-request-state-removal", "tasks-mrtr-input",
	"tasks-request-headers", "tasks-dispatch-and-envelope", skippedByTheSuite, "tasks-required-task-error", "tasks-mrtr-composition",
}

// The go-sdk's server has no tasks, so the scenarios' tools are on a scripted one. Each
// request through toolberth goes to the next of three gateways.
func TestTaskScenariosPassThroughThreeGateways(t *testing.T) {
	modules := harness.NPM(t, "integration/conformance")
	box := harness.New(t).OnNATS(natstest.Start(t).URL())
	behind := startTaskServer(t)
	box.Worker("--config", box.Config("mcp.json", harness.Servers{"jobs": harness.HTTP(behind).With("interactive", true)}))
	balancer := box.Balancer(3, "--no-auth")
	box.AwaitReady("jobs")

	for way, url := range map[string]string{"directly": startTaskServer(t).URL(), "through toolberth": balancer.URL + "/mcp/jobs"} {
		for _, scenario := range taskScenarios {
			t.Run(scenario+" "+way, func(t *testing.T) {
				t.Parallel()
				got := runScenarios(t, modules, url, "--scenario", scenario)
				if scenario == skippedByTheSuite && len(got.with(scenario, "SKIPPED")) == len(got[scenario]) {
					t.Skip("the suite skips it")
				}
				if !got.passes(scenario) || got.with(scenario, "WARNING") != nil || got.with(scenario, "SKIPPED") != nil {
					t.Errorf("%+v", got[scenario])
				}
			})
		}
	}
}

// startTaskServer serves the tools that the scenarios' descriptions ask for.
func startTaskServer(t *testing.T) *mcptest.Server {
	const form = `{"mode":"form","message":"Go on?","requestedSchema":{"type":"object","properties":{"name":{"type":"string"},"confirm":{"type":"boolean"}}}}`
	s := mcptest.Start(t, mcptest.Options{Era: mcptest.Modern, Tools: mcptest.Tools("greet")})
	s.OfferTasks(map[string]string{
		"slow_compute": "optional", "confirm_delete": "optional", "multi_input": "optional", "protocol_error_job": "optional",
		"failing_job": "required", "test_tool_with_task": "required",
	})
	s.Handle("greet", func(r *mcptest.Request) *mcptest.Reply {
		return mcptest.Text("Hello, " + r.Get("arguments.name").Str + "!")
	})
	s.Handle("slow_compute", func(r *mcptest.Request) *mcptest.Reply {
		select {
		case <-time.After(time.Duration(r.Get("arguments.seconds").Int()) * time.Second):
		case <-r.Context().Done():
		}
		return mcptest.Text("computed")
	})
	s.Handle("failing_job", func(*mcptest.Request) *mcptest.Reply {
		return mcptest.Result(`{"content":[{"type":"text","text":"the job failed"}],"isError":true}`)
	})
	s.Handle("protocol_error_job", func(*mcptest.Request) *mcptest.Reply { return mcptest.Fail(-32603, "the job broke") })
	for tool, questions := range map[string]int{"confirm_delete": 1, "multi_input": 2} {
		s.Handle(tool, func(r *mcptest.Request) *mcptest.Reply {
			var asking errgroup.Group
			for range questions {
				asking.Go(func() error { _, err := r.Ask("elicitation/create", form); return err })
			}
			if err := asking.Wait(); err != nil {
				return mcptest.Fail(-32603, err.Error())
			}
			return mcptest.Text("confirmed")
		})
	}
	// This one asks before it becomes a task.
	s.Intercept("tools/call", func(r *mcptest.Request) *mcptest.Reply {
		if r.Get("name").Str != "test_tool_with_task" || r.Get("inputResponses.user_name").Exists() {
			return nil
		}
		return mcptest.Result(`{"resultType":"input_required","inputRequests":{"user_name":{"method":"elicitation/create","params":` + form + `}}}`)
	})
	s.Handle("test_tool_with_task", func(r *mcptest.Request) *mcptest.Reply {
		return mcptest.Text("Hello, " + r.Get("inputResponses.user_name.content.name").Str + "!")
	})
	return s
}
