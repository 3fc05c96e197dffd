package natsapi

import (
	"context"
	"encoding/json"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// taskWait is how long one request waits for a task to change.
const taskWait = 20 * time.Second

// taskRequest has the members that only the verbs of tasks read. To the others they are
// unknown, as they are to a worker of the first release, which does not hear these verbs.
type taskRequest struct {
	// These are for a new task.
	TTL          events.Duration `json:"ttl"`
	Label        string          `json:"label"`
	Capabilities events.Raw      `json:"capabilities"`

	Task    string                   `json:"task"`
	Seen    uint64                   `json:"seen"`
	Wait    bool                     `json:"wait"`
	Answers map[string]events.Answer `json:"answers"`
}

// taskVerb returns a verb that is given those members.
func taskVerb(run func(context.Context, *exchange, taskRequest) (response, error)) func(context.Context, *exchange) (response, error) {
	return func(ctx context.Context, x *exchange) (response, error) {
		var req taskRequest
		if len(x.text) > 0 {
			if err := json.Unmarshal(x.text, &req); err != nil {
				return response{}, unreadable(err)
			}
		}
		return run(ctx, x, req)
	}
}

// aboutTask is taskVerb for a verb that names a task, and answers with it.
func aboutTask(run func(context.Context, client.Tasks, taskRequest) (events.Task, error)) func(context.Context, *exchange) (response, error) {
	return taskVerb(func(ctx context.Context, x *exchange, req taskRequest) (response, error) {
		if req.Task == "" {
			return response{}, badRequest(`the request needs "task", the ID of a task`)
		}
		task, err := run(ctx, x.client.Tasks(x.on()), req)
		return response{Task: &task}, err
	})
}

func startTask(ctx context.Context, x *exchange, asked taskRequest) (response, error) {
	req, err := x.callRequest()
	switch {
	case err != nil:
		return response{}, err
	case asked.TTL < 0:
		return response{}, badRequest(`"ttl" must be a duration above zero, such as "30m"`)
	case asked.Capabilities != "null":
		req.Capabilities = rawjson.Bytes(string(asked.Capabilities))
	}
	req.Task = &client.TaskOptions{TTL: asked.TTL.Std(), Label: asked.Label}
	result, err := x.call(ctx, req, "ttl", "label", "capabilities")
	return response{Task: result.Task}, err
}

// getTask answers with the task as it stands when the wait that was asked for ends.
func getTask(ctx context.Context, tasks client.Tasks, req taskRequest) (events.Task, error) {
	task, err := tasks.Get(ctx, req.Task)
	wait, cancel := context.WithTimeout(ctx, taskWait)
	defer cancel()
	for err == nil && !task.State.Over() && (task.Version <= req.Seen || req.Wait && task.State != events.TaskInputRequired) {
		next, err := tasks.Next(wait, req.Task, task.Version)
		if wait.Err() != nil {
			break
		} else if err != nil {
			return next, err
		}
		task = next
	}
	return task, err
}

func answerTask(ctx context.Context, tasks client.Tasks, req taskRequest) (events.Task, error) {
	for key, a := range req.Answers {
		if a.Result == "null" {
			a.Result = ""
		}
		if a.Error == "null" {
			a.Error = ""
		}
		req.Answers[key] = a
	}
	if len(req.Answers) == 0 {
		return events.Task{}, badRequest(`the request needs "answers", with one for a question's key`)
	}
	return tasks.Answer(ctx, req.Task, req.Answers)
}

func cancelTask(ctx context.Context, tasks client.Tasks, req taskRequest) (events.Task, error) {
	return tasks.Cancel(ctx, req.Task)
}

func listTasks(ctx context.Context, x *exchange) (response, error) {
	tasks, err := x.client.Tasks(x.on()).List(ctx)
	return response{Tasks: tasks}, err
}
