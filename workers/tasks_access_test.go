package workers_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/workers"
)

func taskCallAs(token, tool, arguments string) client.Request {
	req := taskCall(tool, arguments)
	req.Caller.Token = token
	return req
}

func TestOnlyItsCallerCanReachATaskAndTheStoreShowsNothingOfIt(t *testing.T) {
	a, f, s := startAPIAgent(t, "block")
	alice := a.token(f, access.Token{Caller: "alice", Role: access.Call})
	id := mustStart(t, f.Client, taskCallAs(alice, "block", `{"word":"swordfish"}`))
	s.Wait(t, running(1))

	ctx, foreign := fleettest.Context(t), f.NewClient(f.NATS.Connect(), client.Options{Tenant: "other"})
	for who, tasks := range map[string]client.Tasks{
		"the bus caller":  f.Tasks(client.Caller{}),
		"an admin":        f.Tasks(client.Caller{Token: a.token(f, access.Token{Caller: "bob", Role: access.Admin})}),
		"her other token": f.Tasks(client.Caller{Token: a.token(f, access.Token{Caller: "alice", Role: access.Call, Tools: []string{"echo"}})}),
		"another tenant":  foreign.Tasks(client.Caller{}),
	} {
		_, got := tasks.Get(ctx, id)
		_, answered := tasks.Answer(ctx, id, nil)
		_, cancelled := tasks.Cancel(ctx, id)
		_, unknown := tasks.Get(ctx, "none")
		for _, err := range []error{got, answered, cancelled} {
			if strings.ReplaceAll(fmt.Sprint(err), id, "none") != unknown.Error() {
				t.Errorf("%s was told %v, and of an unknown task %v", who, err, unknown)
			}
		}
		if listed, err := tasks.List(ctx); err != nil || len(listed) > 0 {
			t.Errorf("%s lists %v, %v", who, listed, err)
		}
	}

	s.Unblock()
	awaitTaskOf(t, f.Tasks(client.Caller{Token: a.token(f, access.Token{Caller: "alice", Role: access.Call})}), id, events.TaskCompleted)
	waittest.Until(t, "its last event", func() bool { return len(f.Events("s", events.TaskCompleted.Event())) == 1 })
	seen := fmt.Sprint(taskValues(t, taskBucket(t, f.NATS)), f.Events("s", events.TaskCompleted.Event()))
	for _, secret := range []string{"swordfish", "alice", "block"} {
		if strings.Contains(seen, secret) {
			t.Errorf("%q can be read without the key", secret)
		}
	}
}

func TestRevokingATokenEndsItsRunningTaskAndKeepsTheOthersFromRunning(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "block")
	spec.Limits.Concurrency = 1
	f.Add(spec)
	a := apiAgent{t, f.NATS.Connect()}
	b, _ := store.New(a.nc, "")
	key, _ := seal.Parse(f.Key)
	token, bearer, err := access.Create(t.Context(), b, key, access.Token{Tenant: events.DefaultTenant, Caller: "alice", Role: access.Call})
	if err != nil {
		t.Fatal(err)
	}
	first := mustStart(t, f.Client, taskCallAs(bearer, "block", `{"id":"first"}`))
	s.Wait(t, running(1))
	second := mustStart(t, f.Client, taskCallAs(bearer, "block", `{"id":"second"}`))
	if _, err := access.Revoke(t.Context(), b, key, token.Tenant, token.ID); err != nil {
		t.Fatal(err)
	}
	s.Wait(t, func(c mcptest.Counts) bool { return c.Cancellations == 1 })
	hers := f.Tasks(client.Caller{Token: a.token(f, access.Token{Caller: "alice", Role: access.Call})})
	wantCode(t, awaitTaskOf(t, hers, first, events.TaskFailed).Error, events.OutcomeUnknown)
	wantCode(t, awaitTaskOf(t, hers, second, events.TaskFailed).Error, events.Denied)
	wantRuns(t, s, 1, 0)
}

func TestACallerAtItsCapOfTaskBytesIsBusyAndOthersAreNot(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, func(o *workers.Options) { o.MaxStore = store.LeastMaxBytes })
	_, spec := scripted(t, events.HTTP, "error", "big")
	f.Add(spec)
	ctx, arguments := fleettest.Context(t), func(size int) string { return `{"s":"` + strings.Repeat("x", size) + `"}` }
	_, err := f.Do(ctx, "s", taskCall("error", arguments(2<<20)))
	wantCode(t, err, events.TooLarge)
	if e := awaitTask(t, f.Client, mustStart(t, f.Client, taskCall("big", `{"bytes":3000000}`)), events.TaskFailed).Error; e.Code != events.TooLarge || !e.Ran {
		t.Errorf("a result that can never be stored gave %+v", e)
	}
	err = nil
	for started := 0; err == nil && started < 10; started++ {
		_, err = f.Do(ctx, "s", taskCall("error", arguments(200<<10)))
	}
	if failureOf(t, err, events.Busy).RetryAfter == 0 {
		t.Error("it does not say when to try again")
	}
	bob := apiAgent{t, f.NATS.Connect()}.token(f, access.Token{Caller: "bob", Role: access.Call})
	mustStart(t, f.Client, taskCallAs(bob, "error", arguments(200<<10)))
}

func TestAWorkerMakesTheBucketOfTasksInAStoreThatLacksIt(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	_, spec := scripted(t, events.HTTP, "echo")
	f.Add(spec)
	f.Worker.Shutdown(fleettest.Context(t))
	js, _ := jetstream.New(f.NATS.Connect())
	if err := js.DeleteStream(context.Background(), taskBucket(t, f.NATS).Stream()); err != nil {
		t.Fatal(err)
	}
	f.StartWorker(f.NATS.Connect())
	awaitTask(t, f.Client, mustStart(t, f.Client, taskCall("echo", "")), events.TaskCompleted)
}

func TestAPIStartsFollowsAnswersAndCancelsTasks(t *testing.T) {
	a, f, s := startAPIAgent(t, "big", "block", "elicit")
	spec := events.Spec{Name: "asks", Endpoint: s.Endpoint(events.HTTP)}
	spec.Endpoint.Interactive = true
	f.Add(spec)

	started := a.ask("task", `{"server":"s","tool":"big","arguments":{"bytes":50000},"ttl":"10m","label":"mine"}`)
	done := a.ask("task-get", `{"task":%s,"wait":true}`, started.Get("task.id").Raw)
	a.want(done, "task.[state,ttl,label]", `["completed","10m0s","mine"]`)
	if size := len(done.Get("task.result.content.0.text").Str); size != 50000 {
		t.Errorf("the result has %d bytes", size)
	}

	id := a.ask("task", `{"server":"asks","tool":"elicit","capabilities":{"elicitation":{}}}`).Get("task.id").Raw
	key := a.ask("task-get", `{"task":%s,"wait":true}`, id).Get("task.questions.@keys.0").Raw
	a.want(a.ask("task-answer", `{"task":%s,"answers":{%s:{"result":{"action":"decline"},"error":null}}}`, id, key), "task.questions", "")
	a.want(a.ask("task-get", `{"task":%s,"wait":true}`, id), "task.result.content.0.text", `"{\"action\":\"decline\"}"`)

	id = a.ask("task", `{"server":"s","tool":"block"}`).Get("task.id").Raw
	a.want(a.ask("task-get", `{"task":%s,"seen":1}`, id), "task.state", `"working"`)
	a.want(a.ask("task-cancel", `{"task":%s}`, id), "task.state", `"cancelled"`)
	a.want(a.ask("task-list", ""), "tasks.#.name", `["block","elicit","big"]`)
	a.want(a.ask("task-get", `{"task":"none"}`), "error.code", `"unknown-task"`)
	for _, bad := range []string{`"ttl":5`, `"ttl":"soon"`, `"ttl":"-1s"`, `"args":{"a":1}`} {
		a.want(a.ask("task", `{"server":"s","tool":"block",%s}`, bad), "error.code", `"bad-request"`)
	}
	a.want(a.ask("task-get", ""), "error.code", `"bad-request"`)
}
