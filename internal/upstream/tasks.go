package upstream

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/redact"
	"github.com/toolberth/toolberth/internal/wake"
)

// Task is a call that is one of toolberth's tasks, or may become one.
type Task interface {
	// Status is called when the server has made a task of its own for the call, and
	// again when that task's message changes. The message may be empty.
	Status(message string)
}

// Turn is a call's place among those that run on its server.
type Turn interface {
	// Share is called when the server has made a task of the call, and so is ready
	// for others.
	Share()
}

// longTaskTTL is how long a legacy server is asked to keep a task that no caller waits for.
const longTaskTTL = 24 * time.Hour

// serverTask is the task that a server may make of a call.
type serverTask struct {
	// call stays pending until the task ends, for the sake of its progress and questions.
	call *exchange
	id   atomic.Pointer[string] // nil until the server has made it
	// news cuts the wait for the next poll short.
	news wake.Signal
}

func newServerTask(call *exchange) *serverTask {
	return &serverTask{call: call, news: wake.NewSignal()}
}

// name returns the task's ID, or "" if there is no task.
func (t *serverTask) name() string {
	if t != nil {
		if id := t.id.Load(); id != nil {
			return *id
		}
	}
	return ""
}

func (t *serverTask) wake() {
	t.news.Raise()
}

// tasks waits for the tasks that a server makes of calls, in either form.
type tasks struct {
	life    *lifetime
	session *session
	lister  *lister
	encoder *encoder
	health  *health
	pending *pending
	secrets *redact.Secrets
	roots   roots
	limits  func() events.Limits
}

// offer lets the server make a task of a call, if it makes any. A legacy server must be
// asked: it is for a tool that needs it, and for one that allows it if the caller has a
// use for it.
func (ts *tasks) offer(r *Request) {
	if r.Method != mcpwire.MethodCallTool || !ts.session.profile.Load().tasks {
		return
	}
	if ts.encoder.protocol.modern() {
		r.mayBeTask = rawjson.View(r.Capabilities).Get(mcpwire.ModernTasksPath).Type != gjson.False
		return
	}
	params := rawjson.View(r.Params)
	switch support := ts.lister.taskSupport(r.Name); {
	case params.Get("task").IsObject():
		r.mayBeTask = true
	case support == mcpwire.TaskRequired, support == mcpwire.TaskOptional && r.Task != nil:
		ttl := ts.limits().CallTotal.Std() + time.Minute
		if r.Task != nil {
			ttl = max(ttl, longTaskTTL)
		}
		r.Params = rawjson.AppendWith(nil, params, anyCase("task", `{"ttl":`+strconv.FormatInt(ttl.Milliseconds(), 10)+`}`))
		r.mayBeTask = true
	}
}

// call sends x, which may become a task, and returns its final result.
func (ts *tasks) call(ctx context.Context, x *exchange) (outlined, *Error) {
	got, err := ts.health.request(ctx, x)
	if state, made := createdTask(got, x.modern); err == nil && made {
		got, err = ts.follow(ctx, x, state)
	}
	ts.pending.remove(x, err != nil && err.Server == nil && x.task.name() != "")
	x.callbacks.finish(ctx)
	return got, err
}

// createdTask returns the task in a call's result, if that is one.
func createdTask(got outlined, modern bool) (state gjson.Result, made bool) {
	if outline := rawjson.View(got.outline); modern && outline.Get("resultType").Str == "task" {
		return rawjson.View(got.json), true
	} else if !modern && outline.Get("task.taskId").Exists() {
		return rawjson.View(got.json).Get("task"), true
	}
	return gjson.Result{}, false
}

// follow returns the outcome of the task that x has become. The call has run by now,
// whatever else fails.
func (ts *tasks) follow(ctx context.Context, x *exchange, state gjson.Result) (outlined, *Error) {
	id := strings.Clone(state.Get("taskId").Str)
	if id == "" {
		return outlined{}, errorf(events.CauseProtocol, "the server made a task of the call, and gave it no ID")
	}
	x.task.id.Store(&id)
	if x.call.Turn != nil {
		x.call.Turn.Share()
	}
	f := &follower{tasks: ts, task: x.task, call: x.call, modern: x.modern}
	result, err := f.run(ctx, state)
	if !f.ended {
		ts.cancel(x.task)
	}
	if err != nil {
		return outlined{}, err.unsent(false)
	}
	result = mcpwire.WithoutRelatedTask(result)
	return outlined{result, rawjson.Outline(result)}, nil
}

// request returns a request about a task. Each of them may be repeated.
func (ts *tasks) request(t *serverTask, method string, more ...rawjson.Member) *exchange {
	x := &exchange{method: method, limit: t.call.limit + envelopeBytes, repeatable: true, task: t}
	ts.encoder.encode(x, rawjson.Object(append(more, rawjson.Set("taskId", rawjson.Quote(t.name())))...), gjson.Result{})
	return x
}

// cancel tells the server that nobody waits for a task. Its answer changes nothing.
func (ts *tasks) cancel(t *serverTask) {
	ts.life.spawnBounded(func() {
		ctx, cancel := context.WithTimeout(ts.life.alive, ts.limits().Page.Std())
		defer cancel()
		_, _ = ts.health.sender.send(ctx, ts.request(t, mcpwire.MethodCancelTask))
	})
}
