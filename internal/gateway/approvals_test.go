package gateway

import (
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func holdingAll(s *events.Spec) { s.Rules = []events.Rule{{Then: events.RuleApprove}} }

// awaitHeld returns the calls that await approval, once there are so many.
func awaitHeld(t *testing.T, admin client.Approvals, n int) (held []events.ApprovalRequest) {
	t.Helper()
	waittest.Until(t, "the list of held calls", func() bool {
		held = must(admin.List(t.Context()))(t)
		return len(held) == n
	})
	return held
}

func (f *fleet) approvals() client.Approvals {
	_, bearer := f.token(access.Token{Caller: "bob", Role: access.Admin})
	return f.clientOf(events.DefaultTenant).Approvals(client.Caller{Token: bearer})
}

func TestAClientWaitsForApprovalOrGetsATaskAndWithdrawsByLeaving(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		up, admin := f.add("s", f.serving(era, "echo"), holdingAll), f.approvals()
		p := f.connect(era, "/mcp")
		x := p.start(mcpwire.MethodCallTool, `{"name":"s__echo","arguments":{"n":1},"_meta":{"progressToken":"p"}}`)
		if report := x.expect(mcpwire.NotifyProgress).Raw; !strings.Contains(report, `"progressToken":"p"`) || !strings.Contains(report, "approval") {
			t.Errorf("it is kept waiting with %s", report)
		}
		must(admin.Decide(t.Context(), awaitHeld(t, admin, 1)[0].ID, true, ""))(t)
		equal(t, "the result", textOf(x.reach("").Get("result")), `{"n":1}`)

		taker := f.connect(era, "/mcp", takingTasks)
		id := taker.startTask("s__echo", `{"n":2}`)
		if message := taker.awaitTask(id, "status", "working").Get("statusMessage").Str; !strings.Contains(message, "approval") {
			t.Errorf("the task says %q", message)
		}
		must(admin.Decide(t.Context(), id, true, ""))(t)
		equal(t, "the task's result", textOf(taker.taskOutcome(id, "completed").Get("result")), `{"n":2}`)

		_, _, hangUp := p.background(mcpwire.MethodCallTool, toolCall("s__echo", "{}"))
		awaitHeld(t, admin, 1)
		hangUp()
		awaitHeld(t, admin, 0)
		equal(t, "runs", up.Counts().Executions, 2)
	})
}

func TestTheRoundsOfAnApprovedCallKeepItsArgumentsAndComeOnce(t *testing.T) {
	f := newFleet(t, Options{})
	up, admin := f.add("s", f.serving(mcptest.Modern, "elicit"), holdingAll, interactive), f.approvals()
	p := f.connect(mcptest.Modern, "/mcp", able(`{"elicitation":{}}`))
	_, done, _ := p.background(mcpwire.MethodCallTool, toolCall("s__elicit", `{"id":"shown"}`))
	must(admin.Decide(t.Context(), awaitHeld(t, admin, 1)[0].ID, true, ""))(t)
	asked := waittest.Receive(t, done).reply().Get("result")
	answers := rawjson.Object(rawjson.Set(asked.Get("inputRequests|@keys|0").Str, `{"action":"accept","content":{"name":"Ada"}}`))
	retry := `{"name":"s__elicit","arguments":{"id":"swapped"},"requestState":` + asked.Get("requestState").Raw + `,"inputResponses":` + answers + `}`
	if text := textOf(p.result(mcpwire.MethodCallTool, retry)); !strings.Contains(text, "Ada") {
		t.Errorf("the call gave %q", text)
	}
	p.failure(mcpwire.MethodCallTool, retry)
	equal(t, "the last round's arguments", up.Last(mcpwire.MethodCallTool).Get("arguments.id").Str, "shown")
	equal(t, "requests", up.Requests(mcpwire.MethodCallTool), 2)
}

func TestAStdioClientThatClosesItsInputWithdrawsItsHeldCall(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		up, admin := f.add("s", f.serving(era, "echo"), holdingAll), f.approvals()
		p := f.pipe(era)
		id := p.ask(mcpwire.MethodCallTool, toolCall("s__echo", "{}"))
		awaitHeld(t, admin, 1)
		_ = p.in.Close()
		answer := p.next()
		for answer.Get("id").Raw != id {
			answer = p.next()
		}
		if err := waittest.Receive(t, p.done); err != nil || !strings.Contains(answer.Raw, "withdrawn while it awaited approval") {
			t.Errorf("it ended with %v, after %s", err, answer.Raw)
		}
		awaitHeld(t, admin, 0)
		equal(t, "runs", up.Counts().Executions, 0)
	})
}

func TestADrainWithdrawsTheCallsThatAwaitApproval(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		f.add("s", f.serving(era, "echo"), holdingAll)
		admin := f.approvals()
		_, done, _ := f.connect(era, "/mcp").background(mcpwire.MethodCallTool, toolCall("s__echo", "{}"))
		awaitHeld(t, admin, 1)
		f.gateway.Drain()
		if answer := waittest.Receive(t, done).reply().Raw; !strings.Contains(answer, "withdrawn") || !strings.Contains(answer, "not run. Make it again") {
			t.Errorf("the client got %s", answer)
		}
		awaitHeld(t, admin, 0)
	})
}

func TestTheServerIsNotBlamedForAHeldCallThatIsCancelledOrLosesItsToken(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		f.add("s", f.serving(era, "echo"), holdingAll)
		taker := f.connect(era, "/mcp", takingTasks)
		task := taker.startTask("s__echo", "{}")
		equal(t, "cancelling", taker.about(mcpwire.MethodCancelTask, task).reply().Get("error").Raw, "")
		equal(t, "the task's message", taker.awaitTask(task, "status", "cancelled").Get("statusMessage").Str,
			"the call was withdrawn while it awaited approval. The call was not run. Make it again if it is still wanted.")

		id, token := f.token(access.Token{Caller: "c"})
		x := f.connect(era, "/mcp", bearing(token)).start(mcpwire.MethodCallTool, `{"name":"s__echo","_meta":{"progressToken":"p"}}`)
		x.expect(mcpwire.NotifyProgress)
		must(access.Revoke(t.Context(), f.store, f.key, events.DefaultTenant, id))(t)
		failure := x.reach("").Get("result")
		if text := textOf(failure); !strings.Contains(text, "revoked") || !strings.HasSuffix(text, "will not help.") || !strings.Contains(failure.Raw, `"code":"denied"`) {
			t.Errorf("the client got %s", failure.Raw)
		}
	})
}
