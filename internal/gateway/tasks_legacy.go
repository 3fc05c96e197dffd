package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	taskPageSize = 100
	maxKeptToken = 256
)

// withLegacyTasks declares tasks in the result of initialize. The go-sdk has no field for them.
func withLegacyTasks(greeting string) string {
	object, tasks := gjson.Parse(greeting), rawjson.Set("tasks", `{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}`)
	return rawjson.With(object, rawjson.Set("capabilities", rawjson.With(object.Get("capabilities"), tasks)))
}

// asksForTask reports whether the request is a legacy client's call that is to be a task.
func (r *request) asksForTask() bool {
	return !r.modern && r.method == mcpwire.MethodCallTool && !r.predates(mcpwire.LatestLegacy) && r.params.Get("task").IsObject()
}

// startTask serves such a call, given with the server's own names. Its progress token
// holds for as long as the task, which therefore keeps it.
func (c *calls) startTask(r *request, to catalog.Target, params string) reply {
	ms := min(max(r.params.Get("task.ttl").Num, 0), math.MaxInt32)
	req := client.Request{
		Method: r.method, Params: rawjson.Bytes(params), Caller: r.identity(), Task: &client.TaskOptions{TTL: time.Duration(ms) * time.Millisecond},
		Header: r.header,
	}
	if r.progressToken != "" && len(r.progressToken) <= maxKeptToken {
		req.Task.Label = tokenLabel(r) + r.progressToken
	}
	if to.Interactive {
		req.Capabilities = rawjson.Bytes(r.capabilities)
	}
	res, err := c.forwarder.send(r.ctx, r.view, to, req)
	return replyWith(r, to, res, err)
}

// tokenLabel starts the label that holds a progress token, which means something else in
// any other session.
func tokenLabel(r *request) string {
	return fmt.Sprintf("progressToken.v1:%.8x:", sha256.Sum256([]byte(r.identity().Session)))
}

func getLegacyTask(r *request, t shownTask) reply { return result(taskJSON(r, t.Task)) }

// cancelLegacyTask serves tasks/cancel, which is an error for a task that is over.
func cancelLegacyTask(r *request, t shownTask) reply {
	task := t.Task
	if !task.State.Over() {
		var err error
		if task, err = r.tasks().Cancel(r.ctx, t.ID); err != nil {
			return taskFailure(r, err)
		} else if task.State == events.TaskCancelled {
			return result(taskJSON(r, task))
		}
	}
	return errorf(jsonrpc.CodeInvalidParams, "the task cannot be cancelled, as its status is %s", taskStatus(task, false))
}

var taskCursorForm = regexp.MustCompile(`^(v1\.\d{19}\..+)?$`)

// taskCursor names a task's place in the list, and so is good on every gateway.
func taskCursor(t events.Task) string { return fmt.Sprintf("v1.%019d.%s", t.Created.UnixNano(), t.ID) }

// listTasks serves tasks/list, newest first.
func listTasks(r *request) reply {
	cursor := r.params.Get("cursor").String()
	if !taskCursorForm.MatchString(cursor) {
		return errorf(jsonrpc.CodeInvalidParams, "the cursor is not one that this gateway gave; list again without it")
	}
	tasks, err := r.tasks().List(r.ctx)
	if err != nil {
		return taskFailure(r, err)
	}
	tasks = slices.DeleteFunc(tasks, func(t events.Task) bool {
		_, shown := r.view.TargetOf(t)
		return !shown || cursor != "" && taskCursor(t) >= cursor
	})
	slices.SortFunc(tasks, func(a, b events.Task) int { return strings.Compare(taskCursor(b), taskCursor(a)) })
	var page []string
	for _, t := range tasks[:min(len(tasks), taskPageSize)] {
		page = append(page, taskJSON(r, t))
	}
	next := ""
	if len(tasks) > taskPageSize {
		next = rawjson.Quote(taskCursor(tasks[taskPageSize-1]))
	}
	return result(rawjson.Object(rawjson.Set("tasks", rawjson.Array(page)), rawjson.Set("nextCursor", next)))
}

// taskResult serves tasks/result. It waits for the task's end, and until then its stream
// carries the task's questions, progress and changes of status.
func taskResult(r *request, t shownTask) reply {
	ctx, stop := context.WithCancelCause(r.ctx)
	var asking sync.WaitGroup
	asked := map[string]context.CancelFunc{}
	var err error
	for seen := (events.Task{State: t.State, Message: t.Message}); err == nil && !t.State.Over(); {
		notifyTask(r, seen, t.Task)
		for key, withdraw := range asked {
			if _, open := t.Questions[key]; !open {
				withdraw()
				delete(asked, key)
			}
		}
		for key, q := range t.Questions {
			if asked[key] == nil {
				open, withdraw := context.WithCancel(ctx)
				asked[key] = withdraw
				id := t.ID
				asking.Go(func() {
					if err := relayQuestion(open, r, id, key, q); err != nil && open.Err() == nil {
						stop(err)
					}
				})
			}
		}
		seen = t.Task
		if t.Task, err = r.tasks().Next(ctx, t.ID, t.Version); err != nil && ctx.Err() != nil {
			err = fmt.Errorf("%w; the task goes on", context.Cause(ctx))
		}
	}
	stop(nil)
	asking.Wait()
	if err != nil {
		return taskFailure(r, err)
	}
	answer := t.outcome(r)
	if answer.failed {
		return answer
	}
	return result(mcpwire.WithRelatedTask(gjson.Parse(answer.parts[0]), t.ID))
}

// notifyTask tells the client what has changed. One that has gone ends the request's context.
func notifyTask(r *request, before, now events.Task) {
	if token, ours := strings.CutPrefix(now.Label, tokenLabel(r)); ours && now.Progress != before.Progress {
		params := rawjson.With(gjson.Parse(string(now.Progress)), rawjson.Set(mcpwire.MetaProgressToken, token))
		_ = r.out.send(mcpwire.Notification(mcpwire.NotifyProgress, mcpwire.WithRelatedTask(gjson.Parse(params), now.ID)))
	}
	if taskStatus(now, false) != taskStatus(before, false) || now.Message != before.Message {
		_ = r.out.send(mcpwire.Notification(mcpwire.NotifyTaskStatus, taskJSON(r, now)))
	}
}

// relayQuestion gives a task the client's answer to one question, or its refusal.
func relayQuestion(ctx context.Context, r *request, id, key string, q events.Question) error {
	params := mcpwire.WithRelatedTask(gjson.Parse(legacyQuestion(q.Method, gjson.Parse(string(q.Params)))), id)
	text, err := askClient(ctx, r, q.Method, params)
	var answer events.Answer
	if refusal, ok := errors.AsType[*events.Error](err); ok && refusal.Server != "" {
		answer.Error = refusal.Server
	} else if err != nil {
		return fmt.Errorf("a question got no answer: %w", err)
	} else {
		answer.Result = events.Raw(mcpwire.WithoutRelatedTask([]byte(text)))
	}
	_, err = r.tasks().Answer(ctx, id, map[string]events.Answer{key: answer})
	return err
}
