package gateway

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// Tasks are the fleet's, and the gateway keeps nothing of them. This file has what their
// two forms share, and tasks_legacy.go and tasks_modern.go have each one's methods.

// The bounds of the wait that a client is asked to leave between two polls. It grows with
// the task's age.
const minTaskPoll, maxTaskPoll = 250 * time.Millisecond, 5 * time.Second

// shownTask is a task that the request's endpoint shows to its caller.
type shownTask struct {
	events.Task
	to catalog.Target
}

// tasks returns those of the request's caller.
func (r *request) tasks() client.Tasks { return r.view.Client().Tasks(r.identity()) }

// withTask runs a handler on the task that the request names.
func withTask(r *request, handle func(*request, shownTask) reply) reply {
	if r.modern && !r.takesTasks() {
		return needsTasks(r)
	}
	id, refusal := stringParam(r.params, "taskId")
	if refusal != nil {
		return *refusal
	}
	task, err := r.tasks().Get(r.ctx, id)
	to, shown := r.view.TargetOf(task)
	if err == nil && !shown {
		err = events.UnknownTask
	}
	if err != nil {
		return taskFailure(r, err)
	}
	return handle(r, shownTask{task, to})
}

// taskFailure answers a request about a task that could not be served. That says nothing
// of whether the task's call ran.
func taskFailure(r *request, err error) reply {
	if errors.Is(err, events.UnknownTask) {
		return errorf(jsonrpc.CodeInvalidParams, "there is no task %.80q for this caller here; it may have expired", r.params.Get("taskId").Str)
	}
	code, message := int64(jsonrpc.CodeInternalError), err.Error()
	if e, ok := errors.AsType[*events.Error](err); ok {
		message = r.view.Caller.Reason(e.Message)
		if e.Code == events.BadRequest || e.Code == events.TooLarge {
			code = jsonrpc.CodeInvalidParams
		}
	}
	return errorf(code, "%s failed: %s", r.method, message)
}

// outcome returns the reply that the client would have got to the call of a task that is over.
func (t shownTask) outcome(r *request) reply {
	call := &request{scope: r.scope, method: t.Method, modern: r.modern, version: r.version, capabilities: r.capabilities, ctx: r.ctx}
	if t.State == events.TaskCompleted {
		if r.wantsWhole() {
			t.to.SpillOver = 0
		}
		return replyWith(call, t.to, newServerResult(client.Result{JSON: rawjson.Bytes(string(t.Result)), StateLost: t.StateLost}), nil)
	}
	if r.modern {
		call.method = r.method // a modern task that failed has an error, and never a result
	}
	return failureReply(call, taskError(t.Task))
}

// taskError returns why a task that is over has no result.
func taskError(t events.Task) error {
	failure := cmp.Or(t.Error, ranButFailed("the task is %s", t.State))
	if t.State == events.TaskCancelled {
		return errors.Join(failure, client.ErrWithdrawn)
	}
	return failure
}

// taskCreated returns the reply to a call that has become a task.
func taskCreated(r *request, t events.Task) reply {
	// A client must find it working, and learns of all else by asking.
	t.State, t.Error = events.TaskWorking, nil
	if r.modern {
		// The content is for clients that check every answer to tools/call as a tool's result.
		return result(`{"resultType":"task","content":[],` + taskJSON(r, t)[1:])
	}
	return result(`{"task":` + taskJSON(r, t) + `}`)
}

// taskJSON returns a task as the request's era has it.
func taskJSON(r *request, t events.Task) string {
	ttlKey, pollKey := "ttl", "pollInterval"
	if r.modern {
		ttlKey, pollKey = "ttlMs", "pollIntervalMs"
	}
	age := time.Since(t.Created)
	if t.State.Over() {
		age = t.Updated.Sub(t.Created)
	}
	// MCP counts the time from a task's start, and the fleet from its end.
	ttl := t.TTL.Std()
	if age > ttl/2 {
		ttl += age
	}
	message := statusMessage(r, t)
	if message != "" {
		message = rawjson.Quote(message)
	}
	return rawjson.Object(
		rawjson.Set("taskId", rawjson.Quote(t.ID)), rawjson.Set("status", rawjson.Quote(taskStatus(t, r.modern))), rawjson.Set("statusMessage", message),
		rawjson.Set("createdAt", timestamp(t.Created)), rawjson.Set("lastUpdatedAt", timestamp(t.Updated)),
		rawjson.Set(ttlKey, milliseconds(ttl)), rawjson.Set(pollKey, milliseconds(min(max(age/10, minTaskPoll), maxTaskPoll))),
	)
}

func timestamp(t time.Time) string { return t.UTC().Format(`"2006-01-02T15:04:05.000Z"`) }

func milliseconds(d time.Duration) string { return strconv.FormatInt(max(d.Milliseconds(), 1), 10) }

// taskStatus returns MCP's word for a task's state. The forms differ over a tool that
// reports its own failure.
func taskStatus(t events.Task, modern bool) string {
	switch {
	case t.State == events.TaskFailed, t.ToolError && !modern:
		return mcpwire.TaskFailed
	case t.State == events.TaskCompleted:
		return mcpwire.TaskCompleted
	case t.State == events.TaskCancelled:
		return mcpwire.TaskCancelled
	case t.State == events.TaskInputRequired:
		return mcpwire.TaskInputRequired
	}
	return mcpwire.TaskWorking
}

// statusMessage says why a task failed, or how far it has come.
func statusMessage(r *request, t events.Task) string {
	switch {
	case t.Error != nil && t.Error.Code == events.ServerError:
		return r.view.Caller.Reason(t.Error.Message)
	case t.Error != nil:
		_, advice := explain(taskError(t))
		return strings.TrimSuffix(r.view.Caller.Reason(t.Error.Message), ".") + ". " + advice
	case t.State.Over():
		return ""
	}
	progress := gjson.Parse(string(t.Progress))
	done := progress.Get("progress").Raw
	if total := progress.Get("total"); total.Exists() {
		done += " of " + total.Raw
	}
	return cmp.Or(t.Message, progress.Get("message").Str, done)
}
