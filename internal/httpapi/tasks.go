package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
)

// taskWait is how long a request waits for a task to change. Proxies often allow 30 s.
const taskWait = 25 * time.Second

// Answers are answers to a task's questions.
type Answers struct {
	Answers map[string]events.Answer `json:"answers" jsonschema:"By the keys of the questions"`
}

func (x *exchange) tasks() client.Tasks {
	return x.client.Tasks(client.Caller{Assertion: x.caller.Signed()})
}

func (x *exchange) replyTask(task events.Task, err error) error {
	if err != nil {
		return err
	}
	task.Error = x.caller.Failure(task.Error)
	return x.reply(http.StatusOK, task)
}

func listTasks(ctx context.Context, x *exchange) error {
	tasks, err := x.tasks().List(ctx)
	for i := range tasks {
		tasks[i].Error = x.caller.Failure(tasks[i].Error)
	}
	return replyList(ctx, x, tasks, err)
}

func getTask(ctx context.Context, x *exchange) error {
	ctx = x.held.Attach(ctx)
	if x.query.Has("after") {
		waiting, cancel := context.WithTimeout(ctx, taskWait)
		defer cancel()
		if task, err := x.tasks().Next(waiting, x.r.PathValue("id"), x.query.number("after")); waiting.Err() == nil {
			return x.replyTask(task, err)
		} else if ctx.Err() != nil { // as at a drain, and the task goes on
			return ctx.Err()
		}
	}
	return x.replyTask(x.tasks().Get(ctx, x.r.PathValue("id")))
}

func answerTask(ctx context.Context, x *exchange) error {
	body, err := decode[Answers](ctx, x, x.MaxCallBytes)
	if err != nil {
		return err
	}
	return x.replyTask(x.tasks().Answer(x.held.Attach(ctx), x.r.PathValue("id"), body.Answers))
}

func cancelTask(ctx context.Context, x *exchange) error {
	return x.replyTask(x.tasks().Cancel(x.held.Attach(ctx), x.r.PathValue("id")))
}
