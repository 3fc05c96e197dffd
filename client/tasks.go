package client

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
)

const longerThanAnyID = 64

// TaskOptions make a request a task: a call that outlives its caller, runs at most
// once, and whose outcome is kept for [Client.Tasks].
type TaskOptions struct {
	// TTL is how long the outcome is kept: an hour if zero, and at most seven days.
	TTL time.Duration
	// After, if set, has the request start as an ordinary call, which stores nothing. It
	// becomes a task once it has run for this long, or when its server makes a task of it,
	// or asks a question for which there is no OnAsk.
	After time.Duration
	// Timeout, if set, has the task cancelled if it is not over that long after it was stored.
	Timeout time.Duration
	// Label is a note of up to 1 KiB, which comes back in [events.Task].
	Label string
}

// apply makes a call's request that of a task.
func (o *TaskOptions) apply(req *rpc.Request) {
	req.Task = &rpc.Task{TTL: events.Duration(o.TTL), After: events.Duration(o.After), Timeout: events.Duration(o.Timeout), Label: o.Label}
	if o.After <= 0 {
		req.Op = rpc.OpTask
	}
}

// Tasks are the tasks of one caller, whichever process started them. One that is
// unknown, has expired or is another caller's gives [events.UnknownTask].
type Tasks struct {
	sender *sender
	caller Caller
}

// Tasks returns a caller's tasks, and with the zero Caller the client's own.
func (c *Client) Tasks(of Caller) Tasks { return Tasks{c.sender, of} }

// Get returns a task as it is now, with its result if it has one.
func (t Tasks) Get(ctx context.Context, id string) (events.Task, error) {
	return t.one(ctx, rpc.OpTaskGet, rpc.Task{ID: id}, nil)
}

// Next returns a task once it is past that version, or over. It waits out any outage.
func (t Tasks) Next(ctx context.Context, id string, version uint64) (events.Task, error) {
	for pace := store.Backoff(ctx); ; {
		task, err := t.one(ctx, rpc.OpTaskGet, rpc.Task{ID: id, Seen: version}, nil)
		switch {
		case err == nil && (task.Version > version || task.State.Over()):
			return task, nil
		case err != nil && !t.passing(err):
			return task, err
		case !store.Pause(pace):
			return task, withContext(ctx, errTaskGoesOn(id))
		}
	}
}

// passing reports whether a request that failed so is worth another try.
func (t Tasks) passing(err error) bool {
	return (errors.Is(err, events.Unavailable) || errors.Is(err, events.Busy)) && t.sender.life.Context().Err() == nil
}

// Wait returns a task once it is over. Until then onChange, if set, is told how the task
// stands, and of each change. The end of ctx does not cancel the task.
func (t Tasks) Wait(ctx context.Context, id string, onChange func(events.Task)) (events.Task, error) {
	for version := uint64(0); ; {
		task, err := t.Next(ctx, id, version)
		if err != nil || task.State.Over() {
			return task, err
		}
		if onChange != nil {
			onChange(task)
		}
		version = task.Version
	}
}

// Answer answers some or all of a task's questions, by their keys. It ignores a key
// that awaits no answer.
func (t Tasks) Answer(ctx context.Context, id string, answers map[string]events.Answer) (events.Task, error) {
	body, err := rawjson.Marshal(answers)
	if err != nil {
		return events.Task{}, events.Errorf(events.BadRequest, "an answer is not JSON: %v", err)
	}
	return t.one(ctx, rpc.OpTaskAnswer, rpc.Task{ID: id}, body)
}

// Cancel ends a task, and cancels its call at the server. One that is over stays as it is.
func (t Tasks) Cancel(ctx context.Context, id string) (events.Task, error) {
	return t.one(ctx, rpc.OpTaskCancel, rpc.Task{ID: id}, nil)
}

// List returns the tasks, newest first, without results, questions or servers' own errors.
func (t Tasks) List(ctx context.Context) ([]events.Task, error) {
	body, err := t.request(ctx, rpc.TasksFeature, rpc.Request{Op: rpc.OpTaskList})
	if err != nil {
		return nil, err
	}
	var tasks []events.Task
	if json.Unmarshal(body, &tasks) != nil {
		return nil, events.Errorf(events.Unavailable, "a worker's answer could not be read")
	}
	return tasks, nil
}

func (t Tasks) one(ctx context.Context, op rpc.Op, about rpc.Task, body []byte) (events.Task, error) {
	if len(about.ID) > longerThanAnyID {
		return events.Task{}, rpc.ErrNoTask(about.ID)
	}
	feature := rpc.TasksFeature
	if about.Attends {
		feature = rpc.ApprovalsFeature
	}
	body, err := t.request(ctx, feature, rpc.Request{Op: op, Task: &about, Body: body})
	if failure, ok := errors.AsType[*events.Error](err); ok && failure.Ran {
		// This process had no room for the outcome, which is still in the store.
		return events.Task{}, &events.Error{Code: events.Busy, Message: failure.Message, RetryAfter: events.Duration(time.Second)}
	} else if err != nil {
		return events.Task{}, err
	}
	task, err := rpc.DecodeTask(body)
	if err != nil {
		return task, events.Errorf(events.Unavailable, "%v", err)
	}
	if op == rpc.OpTaskGet && !task.State.Over() { // or a long wait would count every change
		rpc.Uncount(ctx, body)
	}
	return task, nil
}

// request asks a worker that has the feature. Each of these requests is safe to send again.
func (t Tasks) request(ctx context.Context, feature string, req rpc.Request) ([]byte, error) {
	s := t.sender
	for wait := (ownerWait{}); s.life.Context().Err() == nil; {
		req.Token = t.caller.credential(s.token)
		live := s.mirror.roster.Live()
		if worker := pickWorkerWith(feature, live); worker != "" {
			switch reply := s.deliver(ctx, worker, req, rpc.Listener{}); {
			case reply.Error != nil && reply.Error.Code != events.OutcomeUnknown:
				return nil, withContext(ctx, reply.Error)
			case reply.Error == nil && !reply.Moved:
				return reply.Body, nil
			}
		} else if len(live) > 0 {
			return nil, rpc.ErrWorkerLacks(feature)
		}
		if !wait.pause(ctx, 0, nil) {
			return nil, withContext(ctx, events.Errorf(events.Unavailable, "no worker answers for %s", feature))
		}
	}
	return nil, events.Errorf(events.Unavailable, "%v", errClosed)
}

// pickWorkerWith returns any of the workers that have a feature, or "".
func pickWorkerWith(feature string, live []events.Worker) string {
	able := slices.DeleteFunc(slices.Clone(live), func(w events.Worker) bool { return !slices.Contains(w.Features, feature) })
	if len(able) == 0 {
		return ""
	}
	return able[rand.IntN(len(able))].ID
}

// lacksTasks reports whether a worker is known to be of a release without tasks.
func lacksTasks(live []events.Worker, id string) bool {
	return slices.ContainsFunc(live, func(w events.Worker) bool { return w.ID == id && !slices.Contains(w.Features, rpc.TasksFeature) })
}

// taskResult reads the reply to a call that has become a task.
func taskResult(body []byte) (Result, error) {
	task, err := rpc.DecodeTask(body)
	if err != nil {
		return Result{}, events.Errorf(events.OutcomeUnknown, "%v", err)
	}
	return Result{Task: &task}, nil
}

func errTaskGoesOn(id string) *events.Error {
	return events.Errorf(events.OutcomeUnknown, "stopped waiting for task %s, which goes on", id)
}
