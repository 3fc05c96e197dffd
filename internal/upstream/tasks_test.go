package upstream

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

var taskWays = []way{legacyHTTP, modernHTTP, legacyStdio, modernStdio}

// dialTasks connects to a server whose tools of those names run only as tasks.
func (r *rig) dialTasks(tools ...string) *Conn {
	support := map[string]string{"sleep": "optional"}
	for _, name := range tools {
		support[name] = "required"
	}
	r.OfferTasks(support)
	c := r.dialStreaming()
	mustList(r.t, c)
	return c
}

type statuses chan string

func (s statuses) Status(message string) { s <- message }

func TestAServersTaskIsAwaited(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		c := r.dialTasks("job", "error", "fail")
		got, err := c.Call(t.Context(), tool("job", `{"n":9007199254740993}`))
		if err != nil || gjson.GetBytes(got.JSON, "structuredContent").Raw != `{"n":9007199254740993}` || strings.Contains(string(got.JSON), "task") {
			t.Errorf("got %s, %v", got.JSON, err)
		}
		if got, err = c.Call(t.Context(), tool("error", "{}")); err != nil || !got.IsError {
			t.Errorf("a tool's error gave %s, %v", got.JSON, err)
		}
		_, err = c.Call(t.Context(), tool("fail", "{}"))
		equal(t, "the server's error", gjson.GetBytes(wantCause(t, err, events.CauseProtocol).Server, "code").Int(), -32050)
		equal(t, "calls sent", r.Requests("tools/call"), 3)
		equal(t, "cancellations", r.Requests("tasks/cancel"), 0)
	})
}

func TestALegacyServerIsAskedForAnOptionalTaskOnlyByATask(t *testing.T) {
	t.Parallel()
	r := newRig(t, legacyHTTP)
	c, request := r.dialTasks(), tool("sleep", "{}")
	text(t, c, request)
	equal(t, "polls for a plain call", r.Requests("tasks/get"), 0)
	request.Task = make(statuses, 1)
	text(t, c, request)
	equal(t, "results fetched for a task", r.Requests("tasks/result"), 1)
}

func TestACallerCanDeclineAModernServersTasks(t *testing.T) {
	t.Parallel()
	request := tool("job", "{}")
	request.Capabilities = mcpwire.DecliningTasks(nil)
	_, err := newRig(t, modernStdio).dialTasks("job").Call(t.Context(), request)
	equal(t, "code", wantCause(t, err, events.CauseProtocol).code, -32021)
}

func TestATasksStatusAndLifeArePassedOn(t *testing.T) {
	each(t, taskWays, func(t *testing.T, r *rig) {
		c := r.dialTasks("block")
		r.Handle("block", func(req *mcptest.Request) *mcptest.Reply { req.SetStatus("digging"); return nil })
		heard, clock := make(statuses, 4), new(countingClock)
		task, plain := tool("block", "{}"), tool("block", "{}")
		task.Task, task.Clock = heard, clock
		plain.Progress, plain.OnNotify = true, func(_ string, params []byte) { heard <- "progress: " + gjson.GetBytes(params, "message").Str }
		outcomes := []<-chan error{background(t.Context(), c, task), background(t.Context(), c, plain)}
		for seen := map[string]bool{}; !seen["digging"] || !seen["progress: digging"]; {
			seen[waittest.Receive(t, heard)] = true
		}
		r.Wait(t, func(mcptest.Counts) bool { return clock.Load() > 2 })
		r.Unblock()
		for _, done := range outcomes {
			equal(t, "error", waittest.Receive(t, done), nil)
		}
	})
}

func TestALegacyTasksProgressReachesItsCaller(t *testing.T) {
	t.Parallel()
	request, reports := tool("progress", `{"steps":2,"ms":20}`), 0
	request.Progress, request.OnNotify = true, func(_ string, params []byte) {
		equal(t, "related task", mcpwire.RelatedTask(gjson.ParseBytes(params)), "")
		reports++
	}
	text(t, newRig(t, legacyStdio).dialTasks("progress"), request)
	equal(t, "reports", reports, 2)
}

func TestGivingUpCancelsTheServersTask(t *testing.T) {
	each(t, taskWays, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		request, made := tool("block", "{}"), make(statuses, 1)
		request.Task = made
		done := background(ctx, r.dialTasks("block"), request)
		waittest.Receive(t, made)
		cancel()
		equal(t, "not run", wantCause(t, waittest.Receive(t, done), events.CauseTransport).NotRun, false)
		r.Wait(t, func(c mcptest.Counts) bool { return c.Cancellations == 1 })
	})
}

func TestEachTasksQuestionsGoToItsOwnCaller(t *testing.T) {
	each(t, taskWays, func(t *testing.T, r *rig) {
		r.endpoint.Interactive = true
		c := r.dialTasks("elicit")
		var callers, asked sync.WaitGroup
		asked.Add(2)
		for _, name := range []string{"Ann", "Bob"} {
			request, made, answer := tool("elicit", "{}"), make(statuses, 1), `{"action":"accept","content":{"name":"`+name+`"}}`
			request.Task, request.OnAsk = made, func(_ context.Context, _ string, params []byte) ([]byte, error) {
				equal(t, "related task", mcpwire.RelatedTask(gjson.ParseBytes(params)), "")
				asked.Done()
				asked.Wait()
				return []byte(answer), nil
			}
			callers.Go(func() {
				got, _ := c.Call(t.Context(), request)
				equal(t, "answer", gjson.GetBytes(got.JSON, "content.0.text").Str, answer)
			})
			waittest.Receive(t, made)
		}
		callers.Wait()
	})
}

func TestAModernTaskThatCannotBeAnsweredIsCancelled(t *testing.T) {
	t.Parallel()
	for want, interactive := range map[string]bool{`"interactive": true`: false, "got none: no": true} {
		r := newRig(t, modernHTTP)
		r.endpoint.Interactive = interactive
		request := tool("elicit", "{}")
		request.OnAsk = func(context.Context, string, []byte) ([]byte, error) { return nil, errors.New("no") }
		_, err := r.dialTasks("elicit").Call(t.Context(), request)
		if e := wantCause(t, err, events.CauseProtocol); e.NotRun || !strings.Contains(e.Message, want) {
			t.Errorf("got %+v, want %s", e, want)
		}
		r.Wait(t, func(c mcptest.Counts) bool { return c.Cancellations == 1 })
	}
}

func TestAFailedPollIsRepeatedAndNeverTheCall(t *testing.T) {
	each(t, []way{legacyHTTP, modernHTTP}, func(t *testing.T, r *rig) {
		c := r.dialTasks("job")
		r.Intercept("tasks/get", mcptest.Times(2, mcptest.Status(http.StatusServiceUnavailable)))
		equal(t, "result", text(t, c, tool("job", "{}")), "{}")

		for _, reply := range []*mcptest.Reply{
			mcptest.Fail(-32602, "unknown task"), mcptest.Status(http.StatusForbidden),
			mcptest.Result(`{"status":"cancelled"}`), mcptest.Result(`{"status":"paused"}`), mcptest.Result(`7`),
		} {
			heal := r.Answer("tasks/get", reply)
			_, err := c.Call(t.Context(), tool("job", "{}"))
			if e, ok := errors.AsType[*Error](err); !ok || e.NotRun || e.Server != nil {
				t.Errorf("after %+v got %#v, want an unknown outcome", reply, err)
			}
			heal()
		}
		equal(t, "calls sent", r.Requests("tools/call"), 6)
	})
}

func TestATasksResultHasTheCallsSizeLimit(t *testing.T) {
	each(t, taskWays, func(t *testing.T, r *rig) {
		r.limits.MaxResultBytes = 1000
		_, err := r.dialTasks("big").Call(t.Context(), tool("big", `{"bytes":1001}`))
		equal(t, "not run", wantCause(t, err, events.CauseSizeCap).NotRun, false)
	})
}
