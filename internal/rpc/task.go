package rpc

import (
	"bytes"
	"context"
	"errors"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// TasksFeature is in the heartbeat of a worker that serves the requests below.
const TasksFeature = "tasks"

// The requests about tasks. All but OpTaskList are answered with [EncodeTask].
const (
	// OpTask is OpCall, answered once the call is stored as a task.
	OpTask Op = "task"
	// Any worker with the feature serves these.
	OpTaskGet    Op = "task-get"
	OpTaskCancel Op = "task-cancel"
	// OpTaskAnswer has an [events.Answer] for each question's key in its body.
	OpTaskAnswer Op = "task-answer"
	// OpTaskList is answered with a JSON list of tasks.
	OpTaskList Op = "task-list"
)

// Task is the part of a request that is about a task.
type Task struct {
	// These describe a new task. An OpCall becomes one once it has run for After.
	TTL     events.Duration `json:"ttl,omitempty"`
	After   events.Duration `json:"after,omitempty"`
	Timeout events.Duration `json:"timeout,omitempty"`
	Label   string          `json:"label,omitempty"`

	ID string `json:"id,omitempty"`
	// Seen has an OpTaskGet wait a while for a later version than this.
	Seen uint64 `json:"seen,omitempty"`
	// Attends has an OpTaskGet also say that the caller of a held call still waits for it.
	Attends bool `json:"attends,omitempty"`
}

// EncodeTask lays a task out like a frame. Its outcome is its result, or the error of
// its server, which may be large and must not change by a byte.
func EncodeTask(t events.Task, outcome []byte) ([]byte, error) { return encodeFrame(&t, outcome) }

// DecodeTask undoes EncodeTask. The task shares its memory with data.
func DecodeTask(data []byte) (events.Task, error) {
	var t events.Task
	outcome, err := decodeFrame(data, &t)
	if err != nil || t.ID == "" {
		return t, errors.New("a worker's answer could not be read")
	}
	if t.Error != nil {
		t.Error.Server = events.Raw(rawjson.Text(outcome))
	} else {
		t.Result = events.Raw(rawjson.Text(outcome))
	}
	return t, nil
}

// Uncount takes the body of a reply out of the reservation of the front door that asked for it.
func Uncount(ctx context.Context, body []byte) {
	room := budget.Attached(ctx).Result(ctx)
	room.Shrink(len(body))
}

// ErrNoTask is the one refusal for a task that is unknown, has expired or is another caller's.
func ErrNoTask(id string) *events.Error {
	return events.Errorf(events.UnknownTask, "this caller has no task %.40q; it may have expired", id)
}

// ErrWorkerLacks is the refusal where workers are of a release that has no tasks, or no approvals.
func ErrWorkerLacks(feature string) *events.Error {
	return events.Errorf(events.Unavailable, "the worker is of a release that has no %s; upgrade the fleet's workers, or make an ordinary call", feature)
}

// NewIncoming returns a request that a worker makes of itself, for a task. Held counts
// its body already, and goes on to count its answer.
func NewIncoming(req Request, tenant string, l Listener, held *budget.Reservation) *Incoming {
	return &Incoming{Request: req, Tenant: tenant, Listener: l, shared: held}
}

// Keep returns a body that was read for use after the request has been answered, and
// moves its count to held.
func (in *Incoming) Keep(ctx context.Context, body []byte, held *budget.Reservation) ([]byte, error) {
	if !in.local {
		held.TakeOver(&in.own)
		return body, nil
	}
	in.own.Clear()
	room := held.Arguments(ctx)
	if err := room.Grow(len(body)); err != nil {
		return nil, err
	}
	return bytes.Clone(body), nil // it is the caller's own memory
}
