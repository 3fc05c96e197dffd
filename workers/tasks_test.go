package workers_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func taskCall(tool, arguments string) client.Request {
	req := client.ToolCall(tool, json.RawMessage(arguments))
	req.Task = &client.TaskOptions{}
	return req
}

func mustStart(t *testing.T, c *client.Client, req client.Request) string {
	t.Helper()
	result, err := c.Do(fleettest.Context(t), "s", req)
	if err != nil || result.Task == nil {
		t.Fatalf("starting a task gave %s, %v", result.JSON, err)
	}
	return result.Task.ID
}

// awaitTask returns one of the client's own tasks once it is in a state.
func awaitTask(t *testing.T, c *client.Client, id string, want events.TaskState) events.Task {
	t.Helper()
	return awaitTaskOf(t, c.Tasks(client.Caller{}), id, want)
}

func awaitTaskOf(t *testing.T, tasks client.Tasks, id string, want events.TaskState) (task events.Task) {
	t.Helper()
	for ctx := fleettest.Context(t); task.State != want; {
		next, err := tasks.Next(ctx, id, task.Version)
		if err != nil || next.State != want && next.State.Over() {
			t.Fatalf("awaiting %s, the task went from %q to %+v (%v), %v", want, task.State, next, next.Error, err)
		}
		task = next
	}
	return task
}

func textOf(task events.Task) string { return client.Result{JSON: json.RawMessage(task.Result)}.Text() }

func TestATaskKeepsEachKindOfOutcomeForAnotherProcess(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	_, spec := scripted(t, events.HTTP, "echo", "error", "fail", "big", "cut")
	f.Add(spec)
	starter := f.NewClient(f.NATS.Connect(), client.Options{})
	padding := strings.Repeat("y", 2<<20)
	ids := []string{
		mustStart(t, starter, taskCall("echo", `{"n":9007199254740993, "s":"<&>"}`)),
		mustStart(t, starter, taskCall("error", "")),
		mustStart(t, starter, taskCall("fail", `{"why":1}`)),
		mustStart(t, starter, taskCall("big", `{"bytes":3000000,"padding":"`+padding+`"}`)),
	}
	starter.Close()

	if task := awaitTask(t, f.Client, ids[0], events.TaskCompleted); textOf(task) != `{"n":9007199254740993, "s":"<&>"}` || task.ToolError ||
		task.Name != "echo" || task.Expires != task.Updated.Add(time.Hour) {
		t.Errorf("echo gave %+v", task)
	}
	if task := awaitTask(t, f.Client, ids[1], events.TaskCompleted); !task.ToolError || task.Error != nil {
		t.Errorf("a tool's error gave %+v", task)
	}
	if e := awaitTask(t, f.Client, ids[2], events.TaskFailed).Error; e.Code != events.ServerError || !strings.Contains(string(e.Server), `"data":{"why":1}`) {
		t.Errorf("a server's error gave %+v", e)
	}
	if size := len(textOf(awaitTask(t, f.Client, ids[3], events.TaskCompleted))); size != 3000000 {
		t.Errorf("a large result has %d bytes", size)
	}
	ids = append(ids, mustStart(t, f.Client, taskCall("cut", "")))
	wantCode(t, awaitTask(t, f.Client, ids[4], events.TaskFailed).Error, events.OutcomeUnknown)

	_, err := f.Do(fleettest.Context(t), "s", taskCall("missing", ""))
	wantCode(t, err, events.UnknownTool)
	listed, err := f.Tasks(client.Caller{}).List(fleettest.Context(t))
	slices.Reverse(listed)
	if err != nil || !slices.EqualFunc(listed, ids, func(task events.Task, id string) bool { return task.ID == id && task.Result == "" }) {
		t.Errorf("the list is %+v, %v", listed, err)
	}
}

func TestATaskTellsItsStatesAsEventsAndPacesItsProgress(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	_, spec := scripted(t, events.Stdio, "progress")
	f.Add(spec)
	waittest.Until(t, "the server's events come first", func() bool { return len(f.Events("s", events.Connected)) > 0 })
	id, began := mustStart(t, f.Client, taskCall("progress", `{"steps":200,"ms":1}`)), time.Now()
	var reports []events.Raw
	task, err := f.Tasks(client.Caller{}).Wait(fleettest.Context(t), id, func(task events.Task) { reports = append(reports, task.Progress) })
	if err != nil || !strings.Contains(string(task.Progress), `"progress":200`) || !strings.Contains(fmt.Sprint(reports), `"total":200`) {
		t.Fatalf("after the reports %v it is %+v, %v", reports, task, err)
	}
	if most := 5 + uint64(time.Since(began)/(500*time.Millisecond)); task.Version > most {
		t.Errorf("it was written %d times, want at most %d", task.Version, most)
	}

	var told []events.Type
	for change := range f.WatchEvents(fleettest.Context(t), 1) {
		if e := change.Event; e != nil && e.Task == id {
			if told = append(told, e.Type); e.Type == events.TaskCompleted.Event() {
				break
			}
		}
	}
	if want := []events.Type{"task.queued", "task.working", "task.completed"}; !slices.Equal(told, want) {
		t.Errorf("the events are %v, want %v", told, want)
	}
}

func TestCancellingATaskReachesItsServerOrKeepsItFromRunning(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.Stdio, "block", "echo")
	f.Add(spec)
	tasks := f.Tasks(client.Caller{})
	first := mustStart(t, f.Client, taskCall("block", ""))
	s.Wait(t, running(1))
	second := mustStart(t, f.Client, taskCall("block", ""))
	for _, c := range []struct {
		id     string
		notRun bool
	}{{second, true}, {first, false}, {first, false}} {
		if task, err := tasks.Cancel(fleettest.Context(t), c.id); err != nil || task.State != events.TaskCancelled || task.Error.NotRun() != c.notRun {
			t.Fatalf("a cancel gave %+v, %v", task, err)
		}
	}
	s.Wait(t, func(c mcptest.Counts) bool { return c.Cancellations == 1 })
	last := mustStart(t, f.Client, taskCall("echo", ""))
	awaitTask(t, f.Client, last, events.TaskCompleted)
	if task, err := tasks.Cancel(fleettest.Context(t), last); err != nil || task.State != events.TaskCompleted || s.Executions("block") != 1 {
		t.Errorf("a late cancel gave %+v, %v, after %d blocking calls", task, err, s.Executions("block"))
	}
}

func TestATaskWaitsForAnswersToItsServersQuestions(t *testing.T) {
	t.Parallel()
	for _, era := range []mcptest.Era{mcptest.Legacy, mcptest.Modern} {
		t.Run(era.String(), func(t *testing.T) {
			t.Parallel()
			f := fleettest.Start(t)
			s := mcptest.Start(t, mcptest.Options{Era: era, Tools: mcptest.Tools("elicit")})
			spec := events.Spec{Name: "s", Endpoint: s.Endpoint(events.HTTP)}
			spec.Endpoint.Interactive = true
			f.Add(spec)
			req := taskCall("elicit", "")
			req.Capabilities = json.RawMessage(`{"elicitation":{}}`)
			id, tasks := mustStart(t, f.Client, req), f.Tasks(client.Caller{})
			asking := awaitTask(t, f.Client, id, events.TaskInputRequired)
			if era == mcptest.Modern { // between rounds it needs no worker
				f.Worker.Shutdown(fleettest.Context(t))
				f.StartWorker(f.NATS.Connect())
			}
			for key, q := range asking.Questions {
				if q.Method != "elicitation/create" || !strings.Contains(string(q.Params), "Your name?") {
					t.Errorf("it asks %+v", q)
				}
				_, err := tasks.Answer(fleettest.Context(t), id, map[string]events.Answer{key: {Result: "7"}})
				wantCode(t, err, events.BadRequest)
				answers := map[string]events.Answer{key: {Result: `{"action":"accept","content":{"name":"Ada"}}`}, "other": {Result: "{}"}}
				if task, err := tasks.Answer(fleettest.Context(t), id, answers); err != nil || len(task.Questions) > 0 {
					t.Fatalf("answered, it is %+v, %v", task, err)
				}
			}
			if text := textOf(awaitTask(t, f.Client, id, events.TaskCompleted)); !strings.Contains(text, "Ada") || s.Executions("elicit") != 1 {
				t.Errorf("it gave %q, in %d runs", text, s.Executions("elicit"))
			}

			unable, err := tasks.Wait(fleettest.Context(t), mustStart(t, f.Client, taskCall("elicit", "")), nil)
			if err != nil || !strings.Contains(fmt.Sprint(unable.Error, textOf(unable)), "does not support") {
				t.Errorf("for a caller who cannot answer, it is %+v, %v", unable, err)
			}
		})
	}
}

func TestOnlyALongCallBecomesATaskAndThenOutlivesItsCaller(t *testing.T) {
	t.Parallel()
	for _, local := range []bool{true, false} {
		t.Run(fmt.Sprint("local ", local), func(t *testing.T) {
			t.Parallel()
			f := fleettest.Start(t)
			f.Worker.Shutdown(fleettest.Context(t))
			nc := f.NATS.Connect()
			f.StartWorker(nc)
			if !local {
				nc = f.NATS.Connect()
			}
			s, spec := scripted(t, events.HTTP, "block", "progress")
			f.Add(spec)
			caller, reports := f.NewClient(nc, client.Options{}), 0

			short := taskCall("progress", "")
			short.Task.After, short.OnNotify = time.Hour, func(string, []byte) { reports++ }
			if result, err := caller.Do(fleettest.Context(t), "s", short); err != nil || result.Task != nil || result.Text() != "{}" || reports != 3 {
				t.Fatalf("a short call gave %+v, %v, after %d reports", result, err, reports)
			}
			ctx, leave := context.WithCancel(t.Context())
			left := taskCall("block", "")
			left.Task.After = time.Hour
			done := inBackground(func() (client.Result, error) { return caller.Do(ctx, "s", left) })
			s.Wait(t, running(1))
			leave()
			wantCode(t, <-done, events.OutcomeUnknown)
			s.Wait(t, running(0))
			if values := taskValues(t, taskBucket(t, f.NATS)); len(values) > 0 {
				t.Fatalf("calls that were no tasks stored %d values", len(values))
			}

			long := taskCall("block", `{"id":"long"}`)
			long.Task.After = time.Millisecond
			id := mustStart(t, caller, long)
			caller.Close()
			s.Wait(t, running(1))
			s.Unblock()
			if text := textOf(awaitTask(t, f.Client, id, events.TaskCompleted)); text != `{"id":"long"}` || s.ExecutionsOf("long") != 1 {
				t.Errorf("it gave %q, in %d runs", text, s.ExecutionsOf("long"))
			}
		})
	}
}

// taskValues returns all that the bucket of tasks holds.
func taskValues(t *testing.T, bucket store.Tasks) (values []string) {
	t.Helper()
	if err := bucket.Each(fleettest.Context(t), ">", func(e store.Entry) error {
		if e.Value != nil {
			values = append(values, string(e.Value))
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return values
}

func TestATaskIsNotHeldToTheLimitsOfACallerWhoWaits(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	_, spec := scripted(t, events.HTTP, "sleep")
	spec.Limits.Call, spec.Limits.Concurrency, spec.Limits.Queue, spec.Limits.CallTotal = ms(20), 1, 1, ms(1500)
	f.Add(spec)
	var ids []string
	for range 3 {
		ids = append(ids, mustStart(t, f.Client, taskCall("sleep", `{"ms":100}`)))
	}
	for _, id := range ids {
		awaitTask(t, f.Client, id, events.TaskCompleted)
	}
	endless := awaitTask(t, f.Client, mustStart(t, f.Client, taskCall("sleep", `{"ms":600000}`)), events.TaskFailed)
	if !strings.Contains(endless.Error.Message, "limit of 1.5s") {
		t.Errorf("past maxCallTime it has %v", endless.Error)
	}
}

func TestTasksRunOnInstancesSleepersReplicasAndServersOfTheCallersOwn(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	f.StartWorker(f.NATS.Connect())
	s, plain := scripted(t, events.HTTP, "counter", "echo")
	for name, set := range map[string]func(*events.Spec){
		"instance": func(spec *events.Spec) { spec.Sharing = events.PerSession },
		"sleeper":  func(spec *events.Spec) { spec.Start = events.OnUse },
		"replicas": func(spec *events.Spec) { spec.Replicas = 2 },
	} {
		spec := plain
		spec.Name = name
		set(&spec)
		f.Add(spec)
	}
	own, err := f.Ensure(fleettest.Context(t), client.OnDemand{URL: s.URL()})
	if err != nil {
		t.Fatal(err)
	}
	servers := append(slices.Collect(f.Snapshot().Servers()), own)
	for i := range 4 * len(servers) {
		req := taskCall("echo", fmt.Sprintf(`{"id":"%d"}`, i))
		req.Caller.Session, req.AnyCatalog = fmt.Sprint(i%3), true
		result, err := servers[i%len(servers)].Do(fleettest.Context(t), req)
		if err != nil {
			t.Fatal(err)
		}
		awaitTask(t, f.Client, result.Task.ID, events.TaskCompleted)
		if runs := s.ExecutionsOf(fmt.Sprint(i)); runs != 1 {
			t.Errorf("a task of %s ran %d times", result.Task.Server, runs)
		}
	}
}

func TestAnExpiredTaskIsUnknownAndLeavesNothingInTheStore(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "block")
	f.Add(spec)
	req := taskCall("block", "")
	req.Task.TTL = time.Millisecond
	id := mustStart(t, f.Client, req)
	s.Wait(t, running(1))
	awaitTask(t, f.Client, id, events.TaskWorking) // its TTL counts from its end
	s.Unblock()
	bucket := taskBucket(t, f.NATS)
	waittest.Until(t, "the bucket is empty", func() bool { return len(taskValues(t, bucket)) == 0 })
	for _, id := range []string{id, "", "*", "a.b", strings.Repeat("x", 1<<20)} {
		_, err := f.Tasks(client.Caller{}).Get(fleettest.Context(t), id)
		wantCode(t, err, events.UnknownTask)
	}
}
