package gateway

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

var takingTasks = able(`{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`)

func markedForTasks(s *events.Spec) { s.Tasks = true }

// servingTasks returns a server with echo, and with those tools as tasks of its own.
func (f *fleet) servingTasks(era mcptest.Era, tools ...string) *mcptest.Server {
	up, support := f.serving(era, "echo"), map[string]string{}
	for _, tool := range tools {
		support[tool] = mcpwire.TaskRequired
	}
	up.OfferTasks(support)
	return up
}

// startTask makes a call that must become a task, and returns its ID.
func (p *peer) startTask(name, arguments string) string {
	p.t.Helper()
	task := p.result(mcpwire.MethodCallTool, rawjson.With(gjson.Parse(toolCall(name, arguments)), rawjson.Set("task", "{}")))
	if !p.modern {
		task = task.Get("task")
	}
	if task.Get("status").Str != "working" || p.modern && task.Get("resultType").Str != "task" {
		p.t.Fatalf("%s gave no task: %s", name, task.Raw)
	}
	return task.Get("taskId").Str
}

func (p *peer) about(method, id string, more ...rawjson.Member) *exchange {
	p.t.Helper()
	return p.start(method, rawjson.Object(append(more, rawjson.Set("taskId", rawjson.Quote(id)))...), mcpwire.HeaderName, id)
}

// awaitTask polls a task until the value at a path is as wanted.
func (p *peer) awaitTask(id, path, want string) (task gjson.Result) {
	p.t.Helper()
	waittest.Until(p.t, path+" is "+want, func() bool {
		task = p.about(mcpwire.MethodGetTask, id).reply().Get("result")
		return task.Get(path).String() == want
	})
	return task
}

// taskOutcome returns an object with the task's result or error, once it has that status.
func (p *peer) taskOutcome(id, status string) gjson.Result {
	p.t.Helper()
	if task := p.awaitTask(id, "status", status); p.modern {
		return task
	}
	return p.about(mcpwire.MethodTaskResult, id).reply()
}

// reach skips to a request of the gateway's, or with no method to the reply.
func (x *exchange) reach(method string) gjson.Result {
	x.t.Helper()
	m := x.next()
	for m.Exists() && m.Get("method").Str != method {
		m = x.next()
	}
	return m
}

func TestEachEraIsOfferedItsFormOfTasks(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	f.add("own", f.servingTasks(mcptest.Legacy, "job"))
	legacy, modern := f.connect(mcptest.Legacy, "/mcp"), f.connect(mcptest.Modern, "/mcp")
	const forms = "capabilities.[tasks.requests.tools.call,extensions]"
	equal(t, "legacy capabilities", legacy.greeting.Get(forms).Raw, `[{}]`)
	equal(t, "modern capabilities", modern.greeting.Get(forms).Raw, `[{"io.modelcontextprotocol/tasks":{}}]`)

	const support = "tools.#.[name,execution.taskSupport]"
	search := f.connect(mcptest.Legacy, "/mcp?mode=search")
	equal(t, "call_tool", search.result("tools/list", "{}").Get(support+"|0").Raw, `["call_tool"]`)
	f.add("marked", f.serving(mcptest.Legacy, "echo"), markedForTasks)
	equal(t, "tools", legacy.result("tools/list", "{}").Get(support).Raw, `[["marked__echo","optional"],["own__echo"],["own__job","optional"]]`)
	equal(t, "call_tool", search.result("tools/list", "{}").Get(support+"|0").Raw, `["call_tool","optional"]`)
	equal(t, "result", textOf(search.taskOutcome(search.startTask("call_tool", toolCall("own__job", `{"a":1}`)), "completed").Get("result")), `{"a":1}`)
	equal(t, "a search as a task", search.failure(mcpwire.MethodCallTool, `{"name":"search_tools","arguments":{"query":"a"},"task":{}}`).Get("code").Int(), -32601)

	x := modern.about(mcpwire.MethodGetTask, "any")
	equal(t, "status without the extension", x.StatusCode, http.StatusBadRequest)
	equal(t, "its code", x.reply().Get("error.code").Int(), -32021)
	equal(t, "another Mcp-Name", modern.start(mcpwire.MethodGetTask, `{"taskId":"a"}`, mcpwire.HeaderName, "b").reply().Get("error.code").Int(), -32020)
}

func TestAnyGatewayServesATaskToItsCallerAlone(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		up := f.add("a", f.servingTasks(era, "block", "link", "error", "fail"))
		up.Handle("link", func(*mcptest.Request) *mcptest.Reply {
			return mcptest.Result(`{"content":[{"type":"resource_link","name":"n","uri":"file:///x"}],"n":9007199254740993}`)
		})
		_, ann := f.token(access.Token{Caller: "ann"})
		_, bob := f.token(access.Token{Caller: "bob", Role: access.Admin})
		p := f.connect(era, "/mcp", bearing(ann), takingTasks)
		ids := map[string]string{}
		for _, tool := range []string{"block", "link", "error", "fail"} {
			ids[tool] = p.startTask("a__"+tool, "{}")
		}
		f.gateway.Close()

		f = f.another(Options{})
		f.add("b", f.serving(era, "echo"))
		for _, other := range []*peer{f.connect(era, "/mcp", bearing(bob), takingTasks), f.connect(era, "/mcp/b", bearing(ann), takingTasks)} {
			for _, method := range []string{mcpwire.MethodGetTask, mcpwire.MethodCancelTask} {
				equal(t, method+" from elsewhere", other.about(method, ids["block"]).reply().Get("error.code").Int(), -32602)
			}
			if !other.modern {
				equal(t, "the list elsewhere", other.result(mcpwire.MethodListTasks, "{}").Raw, `{"tasks":[]}`)
			}
		}
		p = f.connect(era, "/mcp", bearing(ann), takingTasks)
		linked := p.taskOutcome(ids["link"], "completed").Get("result")
		equal(t, "the result", linked.Get("[content.0.uri,n]").Raw, `["toolberth://a/file:///x",9007199254740993]`)
		equal(t, "it names its task", mcpwire.RelatedTask(linked) == ids["link"], !p.modern)
		equal(t, "the server's error", p.taskOutcome(ids["fail"], "failed").Get("error.code").Int(), -32050)
		toolFailed := map[bool]string{false: "failed", true: "completed"}[p.modern]
		equal(t, "the tool's error", p.taskOutcome(ids["error"], toolFailed).Get("result.isError").Bool(), true)

		up.Wait(t, func(c mcptest.Counts) bool { return c.Executions == 4 })
		equal(t, "cancelling", p.about(mcpwire.MethodCancelTask, ids["block"]).reply().Get("error").Raw, "")
		equal(t, "status", p.about(mcpwire.MethodGetTask, ids["block"]).reply().Get("result.status").Str, "cancelled")
		equal(t, "cancelling again is an error", p.about(mcpwire.MethodCancelTask, ids["block"]).reply().Get("error").Exists(), !p.modern)
		up.Wait(t, func(c mcptest.Counts) bool { return c.Cancellations == 1 })
		equal(t, "calls sent", up.Requests(mcpwire.MethodCallTool), 4)
	})
}

func TestATasksQuestionsReachAClientOfEitherEra(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		p := f.connect(era, "/mcp", takingTasks)
		const answer = `{"action":"accept","content":{"name":"Ann"}}`
		for _, server := range eras {
			f.add(server.String(), f.servingTasks(server, "elicit"), interactive)
			id := p.startTask(server.String()+"__elicit", "{}")
			task := p.awaitTask(id, "status", "input_required")
			if p.modern {
				equal(t, "question", task.Get("inputRequests.*.method").Str, mcpwire.MethodElicit)
				responses := rawjson.Object(rawjson.Set(task.Get("inputRequests.@keys.0").Str, answer), rawjson.Set("stray", "1"))
				equal(t, "update", p.about(mcpwire.MethodUpdateTask, id, rawjson.Set("inputResponses", responses)).reply().Get("result").Raw, `{"resultType":"complete"}`)
			} else {
				x := p.about(mcpwire.MethodTaskResult, id)
				question := x.reach(mcpwire.MethodElicit)
				equal(t, "the question's task", mcpwire.RelatedTask(question.Get("params")), id)
				p.post(`{"jsonrpc":"2.0","id":` + question.Get("id").Raw + `,"result":` + answer + `}`)
				equal(t, "the awaited result", textOf(x.reach("").Get("result")), answer)
			}
			equal(t, "result", textOf(p.taskOutcome(id, "completed").Get("result")), answer)
		}
	})
}

func TestAServersTaskIsAwaitedForAClientThatKnowsNone(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		p := f.connect(era, "/mcp")
		for _, server := range eras {
			f.add(server.String(), f.servingTasks(server, "job"))
			equal(t, "result", textOf(p.call(server.String()+"__job", `{"a":1}`)), `{"a":1}`)
		}
		equal(t, "at a legacy server's endpoint", textOf(f.connect(era, "/mcp/legacy").call("job", "{}")), "{}")
		refusal := f.connect(era, "/mcp/modern").start(mcpwire.MethodCallTool, toolCall("job", "{}")).reply().Get("error.code").Int()
		equal(t, "a modern server refuses at its own", refusal == -32021, p.modern)
	})
}

func TestAnAwaitedTaskAsksItsClientAsACallWould(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		p := f.connect(era, "/mcp", able(`{"elicitation":{}}`))
		const answer = `{"action":"accept","content":{"name":"Ann"}}`
		for _, server := range eras {
			f.add(server.String(), f.servingTasks(server, "elicit"), interactive)
			call := toolCall(server.String()+"__elicit", "{}")
			x := p.start(mcpwire.MethodCallTool, call)
			if m := x.next(); p.modern {
				responses := rawjson.Object(rawjson.Set(m.Get("result.inputRequests.@keys.0").Str, answer))
				x = p.start(mcpwire.MethodCallTool, rawjson.With(gjson.Parse(call),
					rawjson.Set("requestState", m.Get("result.requestState").Raw), rawjson.Set("inputResponses", responses)))
			} else {
				p.post(`{"jsonrpc":"2.0","id":` + m.Get("id").Raw + `,"result":` + answer + `}`)
			}
			equal(t, "result", textOf(x.reply().Get("result")), answer)
		}
	})
}

func TestATaskOutlivesItsClientOnStdio(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	f.add("a", f.serving(mcptest.Legacy, "elicit"), interactive)
	first := f.pipe(mcptest.Legacy)
	first.ask(mcpwire.MethodCallTool, `{"name":"a__elicit","task":{}}`)
	about := rawjson.Object(rawjson.Set("taskId", first.next().Get("result.task.taskId").Raw))
	next := func(p *piped) gjson.Result {
		for {
			if m := p.next(); m.Get("method").Str != mcpwire.NotifyTaskStatus {
				return m
			}
		}
	}
	first.ask(mcpwire.MethodTaskResult, about)
	equal(t, "question", next(first).Get("method").Str, mcpwire.MethodElicit)
	_ = first.in.Close()
	equal(t, "the first client's end", waittest.Receive(t, first.done), nil)

	second := f.pipe(mcptest.Legacy)
	second.ask(mcpwire.MethodTaskResult, about)
	second.write(`{"jsonrpc":"2.0","id":` + next(second).Get("id").Raw + `,"result":{"action":"decline"}}`)
	equal(t, "result", textOf(next(second).Get("result")), `{"action":"decline"}`)
}

func TestAServersTaskDoesNotHoldUpAStdioServersOtherTools(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.servingTasks(mcptest.Legacy, "block")
	f.add("a", up, func(s *events.Spec) { s.Endpoint = up.Endpoint(events.Stdio) })
	p := f.connect(mcptest.Legacy, "/mcp/a")
	_, done, _ := p.background(mcpwire.MethodCallTool, toolCall("block", "{}"))
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
	equal(t, "another tool", textOf(p.call("echo", "{}")), "{}")
	up.Unblock()
	equal(t, "the first", textOf(waittest.Receive(t, done).reply().Get("result")), "{}")
}

func TestOnlyALongCallToAMarkedServerBecomesAModernTask(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("marked", f.serving(mcptest.Legacy, "block", "echo", "sleep"), markedForTasks)
	f.add("plain", f.serving(mcptest.Legacy, "sleep"))
	equal(t, "a quick call", f.connect(mcptest.Modern, "/mcp", takingTasks).call("marked__echo", "{}").Get("resultType").Str, "complete")

	f = f.another(Options{})
	f.gateway.http.dispatcher.calls.taskAfter = time.Millisecond
	p := f.connect(mcptest.Modern, "/mcp", takingTasks)
	equal(t, "an unmarked server", p.call("plain__sleep", `{"ms":100}`).Get("resultType").Str, "complete")
	equal(t, "a client without tasks", f.connect(mcptest.Modern, "/mcp").call("marked__sleep", `{"ms":100}`).Get("resultType").Str, "complete")

	id := p.startTask("marked__block", "{}")
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
	equal(t, "params.task at the server", up.Last(mcpwire.MethodCallTool).Get("task").Raw, "")
	up.Down()
	failure := p.taskOutcome(id, "failed").Get("error.data.toolberth/error")
	equal(t, "the failure", failure.Get("[code,ran]").Raw, `["outcome-unknown","unknown"]`)
}

func TestALegacyTaskIsForAnyServer(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("a", f.serving(mcptest.Modern, "block", "cut"))
	report := make(chan struct{})
	up.Handle("block", func(r *mcptest.Request) *mcptest.Reply {
		<-report
		r.Notify(mcpwire.NotifyProgress, `{"progressToken":`+r.Get("_meta.progressToken").Raw+`,"progress":1,"total":2}`)
		return nil
	})
	p := f.connect(mcptest.Legacy, "/mcp/a")
	task := p.result(mcpwire.MethodCallTool, `{"name":"block","task":{"ttl":600000},"_meta":{"progressToken":"mine"}}`).Get("task")
	equal(t, "ttl", task.Get("ttl").Int(), 600000)
	id := task.Get("taskId").Str
	close(report)
	p.awaitTask(id, "statusMessage", "1 of 2")
	x := p.about(mcpwire.MethodTaskResult, id)
	equal(t, "progress", x.reach(mcpwire.NotifyProgress).Get("params.[progressToken,progress]").Raw, `["mine",1]`)
	up.Unblock()
	equal(t, "result", textOf(x.reach("").Get("result")), "{}")

	cut := p.startTask("cut", "{}")
	equal(t, "ran", p.taskOutcome(cut, "failed").Get("result._meta.toolberth/error.ran").Str, "unknown")
	page := p.result(mcpwire.MethodListTasks, "{}")
	equal(t, "the list", joined(page.Get("tasks.#.taskId")), cut+" "+id)
	after := taskCursor(must(f.client.Tasks(client.Caller{Token: f.tokens.Local(events.DefaultTenant).Assertion()}).Get(t.Context(), cut))(t))
	equal(t, "after a cursor", joined(p.result(mcpwire.MethodListTasks, `{"cursor":"`+after+`"}`).Get("tasks.#.taskId")), id)
	equal(t, "a bad cursor", p.failure(mcpwire.MethodListTasks, `{"cursor":"x"}`).Get("code").Int(), -32602)

	_, reader := f.token(access.Token{Caller: "reader", Role: access.Read})
	refusal := f.connect(mcptest.Legacy, "/mcp/a", bearing(reader)).failure(mcpwire.MethodCallTool, `{"name":"cut","task":{}}`)
	equal(t, "a refusal is an error", strings.Contains(refusal.Get("message").Str, "not run"), true)
}

func TestACallThatBecomesATaskSaysSoToARetryOnAnotherGateway(t *testing.T) {
	t.Parallel()
	a, b, _ := trio(t, Options{})
	a.gateway.http.dispatcher.calls.taskAfter = time.Second // the question must come first
	up := a.add("s", a.serving(mcptest.Legacy, "job"), interactive, markedForTasks)
	finish := make(chan struct{})
	up.Handle("job", func(r *mcptest.Request) *mcptest.Reply {
		_, _ = r.Ask(mcpwire.MethodElicit, `{"message":"?","requestedSchema":{"type":"object"}}`)
		select {
		case <-finish:
		case <-t.Context().Done():
		}
		return mcptest.Result(`{"content":[{"type":"text","text":"done"}]}`)
	})
	p := a.connect(mcptest.Modern, "/mcp", takingTasks)
	asked := p.callAsking("s__job")
	equal(t, "the question", asked.method, mcpwire.MethodElicit)
	p.at(b)
	task := asked.answer(accept("Ann"))
	close(finish)
	if task.Get("resultType").Str != "task" {
		t.Fatalf("the retry gave no task: %s", task.Raw)
	}
	equal(t, "result", textOf(p.taskOutcome(task.Get("taskId").Str, "completed").Get("result")), "done")
}

func TestAListenStreamTellsOfItsCallersTasks(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("a", f.servingTasks(mcptest.Modern, "block", "fail"))
	_, bob := f.token(access.Token{Caller: "bob", Role: access.Admin})
	p := f.connect(mcptest.Modern, "/mcp", takingTasks)
	id, failed := p.startTask("a__block", `{"a":1}`), p.startTask("a__fail", "{}")
	p.awaitTask(failed, "status", "failed")
	listen := func(p *peer, ids ...string) *exchange {
		return p.start(mcpwire.MethodListen, `{"notifications":{"taskIds":["`+strings.Join(ids, `","`)+`"]}}`)
	}
	accepted := func(x *exchange) string {
		return joined(x.expect(mcpwire.NotifyAcknowledged).Get("params.notifications.taskIds"))
	}
	equal(t, "without the extension", listen(f.connect(mcptest.Modern, "/mcp"), id).reply().Get("error.code").Int(), -32021)
	equal(t, "another caller's", accepted(listen(f.connect(mcptest.Modern, "/mcp", bearing(bob), takingTasks), id)), "")

	x := listen(p, failed)
	equal(t, "one that is over", accepted(x), failed)
	equal(t, "its error", x.expect(mcpwire.NotifyTask).Get("params.[status,error.code]").Raw, `["failed",-32050]`)

	x = listen(p, "none", id, id)
	equal(t, "accepted", accepted(x), id)
	told := x.expect(mcpwire.NotifyTask).Get("params")
	equal(t, "the task", told.Get("[taskId,status]").Raw, `["`+id+`","working"]`)
	equal(t, "it names its stream", rawjson.Get(told.Get("_meta"), mcpwire.MetaSubscription).Exists(), true)
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
	up.Unblock()
	for told.Get("status").Str == "working" {
		told = x.expect(mcpwire.NotifyTask).Get("params")
	}
	equal(t, "the result", textOf(told.Get("result")), `{"a":1}`)
}
