package workers_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

var neverDrop = events.Rule{Tools: []string{"echo"}, When: `args.sql.startsWith('drop')`, Then: events.RuleDeny, Reason: "never drop"}

func wantRuleDenial(t *testing.T, err error, rule int, reason string) {
	t.Helper()
	if e := failureOf(t, err, events.Denied); e.Rule != rule || !e.NotRun() || !strings.Contains(e.Message, reason) {
		t.Errorf("got %+v, want a denial by rule %d with %q", e, rule, reason)
	}
}

func TestRulesJudgeTheBytesThatAreSentWhereverAServerRuns(t *testing.T) {
	t.Parallel()
	f, ctx := fleettest.Start(t), fleettest.Context(t)
	f.StartWorker(f.NATS.Connect())
	for name, set := range map[string]func(*events.Spec){
		"plain":    func(*events.Spec) {},
		"renamed":  func(s *events.Spec) { s.View.Rename = map[string]string{"echo": "ask"} },
		"instance": func(s *events.Spec) { s.Sharing = events.PerCaller },
		"replicas": func(s *events.Spec) { s.Replicas = 2 },
	} {
		up, spec := scripted(t, events.HTTP)
		up.SetTools(`{"name":"echo","inputSchema":{"type":"object"},"annotations":{"title":"Echo"}}`)
		spec.Name, spec.Rules = name, []events.Rule{neverDrop, {When: `tool.annotations.title != 'Echo' || caller.name != 'bus'`, Then: events.RuleDeny}}
		set(&spec)
		f.Add(spec)
		up.Wait(t, func(c mcptest.Counts) bool { return c.Listings >= int(max(spec.Replicas, 1)) })
		for params, reason := range map[string]string{
			`{"name":"echo","arguments":{"sql":"drop t"}}`:                                        "never drop",
			`{"name":"echo","arguments":{"sql":"drop t"},"requestState":"s","inputResponses":{}}`: "never drop",
			`{"name":"echo","arguments":{"sql":"select"},"arguments":{"sql":"drop t"}}`:           "a key twice",
			`{"name":"echo","arguments":{"sql":"select","sql":"drop t"}}`:                         "a key twice",
			`{"name":"echo"}`: `"sql", which is missing`,
		} {
			_, err := f.Do(ctx, name, client.Request{Method: "tools/call", Params: json.RawMessage(params)})
			wantRuleDenial(t, err, 1, reason)
		}
		if n := up.Requests("tools/call"); n != 0 {
			t.Errorf("%s got %d calls", name, n)
		}
		const allowed = `{"sql":"select","n":123456789012345678901234567890,"x":1.0}`
		if got := mustCall(t, f.Client, name, "echo", allowed).Text(); got != allowed {
			t.Errorf("%s was sent %s", name, got)
		}
	}
}

func TestNewRulesKeepTheChildAndBindTheCallsAndTasksThatWait(t *testing.T) {
	t.Parallel()
	f, ctx := fleettest.Start(t), fleettest.Context(t)
	up, spec := scripted(t, events.Stdio, "echo", "block", "held")
	spec.Limits.Concurrency = 1
	f.Add(spec)
	call := func(tool string) <-chan error {
		return inBackground(func() (client.Result, error) {
			return f.Do(ctx, spec.Name, client.ToolCall(tool, json.RawMessage(`{"sql":"drop t"}`)))
		})
	}
	blocked := call("block")
	up.Wait(t, running(1))
	denied, held := call("echo"), call("held")
	asTask := client.ToolCall("echo", json.RawMessage(`{"sql":"drop t"}`))
	asTask.Task = &client.TaskOptions{}
	started, err := f.Do(ctx, spec.Name, asTask)
	if err != nil {
		t.Fatal(err)
	}
	waittest.Until(t, "three calls wait", func() bool {
		a, err := f.Activity(ctx, spec.Name, client.Caller{})
		return err == nil && a.Queued == 3
	})

	spec.Rules = []events.Rule{neverDrop, {Tools: []string{"held"}, Then: events.RuleApprove}, {Tools: []string{"probe"}, Then: events.RuleDeny}}
	f.Register(spec)
	waittest.Until(t, "the owner has the rules", func() bool { return errors.Is(<-call("probe"), events.Denied) })
	up.Unblock()

	wantRuleDenial(t, <-denied, 1, "never drop")
	wantRuleDenial(t, <-held, 2, "send it again")
	task, err := f.Tasks(client.Caller{}).Wait(ctx, started.Task.ID, nil)
	if err := errors.Join(err, <-blocked); err != nil || task.Error == nil {
		t.Fatalf("the task is %s: %v", task.State, err)
	}
	wantRuleDenial(t, task.Error, 1, "never drop")
	if c := up.Counts(); c.Executions != 1 || c.Children != 1 {
		t.Errorf("the server has %+v", c)
	}
}

func TestRulesReadTheAnnotationsOfTheCatalogInForce(t *testing.T) {
	t.Parallel()
	f, ctx := fleettest.Start(t), fleettest.Context(t)
	echo := func(readOnly string) string {
		return `{"name":"echo","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":` + readOnly + `}}`
	}
	up, spec := scripted(t, events.HTTP)
	up.SetTools(echo("true"))
	spec.Rules = []events.Rule{{When: `!tool.annotations.readOnlyHint`, Then: events.RuleDeny, Reason: "it writes"}}
	f.Add(spec)
	mustCall(t, f.Client, spec.Name, "echo", `{}`)
	up.SetTools(echo("false"))
	mustRefresh(t, f.Client, spec.Name)
	_, err := f.Do(ctx, spec.Name, client.Request{Method: "tools/call", Params: json.RawMessage(`{"name":"echo","annotations":{"readOnlyHint":true}}`)})
	wantRuleDenial(t, err, 1, "it writes")
}

func TestAServerWhoseRulesDoNotCompileIsInvalid(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	up, spec := scripted(t, events.HTTP, "echo")
	spec.Rules = []events.Rule{{When: `user == 'a'`, Then: events.RuleDeny}}
	f.Register(spec)
	status := f.Await(spec.Name, func(s *client.Server) bool { return s.Status().State == events.Invalid }).Status()
	if !strings.Contains(status.Error, "rule 1") || up.Requests("") != 0 {
		t.Errorf("after %d requests, the server is %+v", up.Requests(""), status)
	}
}
