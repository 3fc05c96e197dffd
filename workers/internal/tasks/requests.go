package tasks

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/workers/internal/calls"
)

const (
	// waitLimit is how long one request waits for a task to change.
	waitLimit = 20 * time.Second
	// maxAnswersBytes bounds the answers of one request.
	maxAnswersBytes = 32 << 20
)

// requests serves what callers ask about their tasks. Any worker can, for any task.
type requests struct {
	bucket
	stopping context.Context
}

// visibleTo reports whether a task is the caller's own. A token of the same name must
// also be allowed the call itself.
func (r *record) visibleTo(c *access.Caller, now time.Time) bool {
	action, target := access.Use, access.Server(r.Server)
	if r.onDemand() {
		action, target = access.BringServer, access.Target{}
	} else if r.Method == "tools/call" {
		target = access.Tool(r.Server, r.Name)
	}
	return r.Tenant == c.Tenant && r.Caller == c.Name && c.May(action, target) && !r.expired(now)
}

// find returns the task that a request names, as the store's leader has it.
func (s *requests) find(ctx context.Context, in *calls.Request) (*record, error) {
	about := in.Task
	if about == nil {
		return nil, events.Errorf(events.BadRequest, "the request names no task")
	} else if !isID(about.ID) {
		return nil, rpc.ErrNoTask(about.ID)
	} else if err := s.mirror.ready(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	r, err := s.records.read(ctx, about.ID)
	if err == nil && (r == nil || !r.visibleTo(in.Caller, time.Now())) {
		return nil, rpc.ErrNoTask(about.ID)
	}
	return r, err
}

// Get answers with a task, if asked to only once it has changed.
func (s *requests) Get(ctx context.Context, in *calls.Request) rpc.Reply {
	r, err := s.find(ctx, in)
	limit := waitLimit
	if err == nil && in.Task.Attends && r.attended() {
		limit = attendInterval
		r, err = s.records.attend(ctx, r, in.Task.Seen)
	}
	if err == nil && r.Version <= in.Task.Seen && !r.State.Over() {
		wait, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		defer context.AfterFunc(s.stopping, cancel)()
		if next := s.mirror.await(wait, r.ID, func(next *record) bool { return next.Version > r.Version }); next != nil {
			r = next
		}
	}
	if err != nil {
		return calls.Refuse(err)
	}
	return s.show(ctx, in, r)
}

// show answers with a task, its open questions and its outcome.
func (s *requests) show(ctx context.Context, in *calls.Request, r *record) rpc.Reply {
	if r == nil {
		return calls.Refuse(rpc.ErrNoTask(in.Task.ID))
	}
	task, room := r.task(), in.Held().Arguments(ctx) // a refusal for lack of room loses nothing
	task.Error, task.Questions = in.Caller.Failure(task.Error), map[string]events.Question{}
	for key, q := range r.Questions {
		if q.Answer == nil {
			params, err := s.records.appendBody(ctx, nil, q.Params, room)
			if err != nil {
				return calls.Refuse(err)
			}
			task.Questions[key] = events.Question{Method: q.Method, Params: events.Raw(rawjson.Text(params))}
		}
	}
	body, err := rpc.EncodeTask(task, nil)
	if err == nil && r.Outcome != nil {
		body, err = s.records.appendBody(ctx, body, *r.Outcome, room)
	}
	if err != nil {
		return calls.Refuse(err)
	}
	return rpc.Reply{Task: true, Body: body}
}

// Cancel ends a task.
func (s *requests) Cancel(ctx context.Context, in *calls.Request) rpc.Reply {
	r, err := s.find(ctx, in)
	if err == nil {
		write, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		why := "the task was cancelled"
		if r.undecided() {
			why = "the call was withdrawn while it awaited approval"
		}
		r, err = s.cancel(write, r.ID, why)
	}
	if err != nil {
		return calls.Refuse(err)
	}
	return s.show(ctx, in, r)
}

// Answer gives answers to those of a task's questions that are open.
func (s *requests) Answer(ctx context.Context, in *calls.Request) rpc.Reply {
	r, err := s.find(ctx, in)
	if err != nil {
		return calls.Refuse(err)
	}
	data, failure := in.ReadBody(ctx, maxAnswersBytes)
	if failure != nil {
		return calls.Refuse(failure)
	}
	var answers map[string]events.Answer
	if json.Unmarshal(data, &answers) != nil {
		return rpc.Fail(events.BadRequest, "the answers must be an object, with one for each question's key")
	}
	release, failure := s.usage.reserveBody(r.owner(), len(data))
	if failure != nil {
		return calls.Refuse(failure)
	}
	defer release()
	if r, err = s.answer(ctx, r, answers); err != nil {
		return calls.Refuse(err)
	}
	return s.show(ctx, in, r)
}

func (s *requests) answer(ctx context.Context, r *record, answers map[string]events.Answer) (*record, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	// All are checked before any is stored, since a body that no record has counts against nobody.
	for key, a := range answers {
		if q, open := r.Questions[key]; !open || q.Answer != nil {
			delete(answers, key)
		} else if (a.Result == "") == (a.Error == "") || !strings.HasPrefix(string(a.Result+a.Error), "{") {
			return nil, events.Errorf(events.BadRequest, `the answer to %q needs an object as its "result", or as its "error"`, key)
		}
	}
	bodies := map[string]store.TaskBody{}
	for key, a := range answers {
		data, err := rawjson.Marshal(a)
		if err == nil {
			bodies[key], err = s.records.writeBody(ctx, r.ID, data)
		}
		if err != nil {
			return nil, err
		}
	}
	return s.records.change(ctx, r.ID, func(r *record) (changed bool) {
		for key, body := range bodies {
			if q, open := r.Questions[key]; open && q.Answer == nil {
				q.Answer = &body
				r.Questions[key], r.Bytes, changed = q, r.Bytes+body.Size, true
				r.goOn()
			}
		}
		return changed
	})
}

// List answers with the caller's tasks, newest first.
func (s *requests) List(ctx context.Context, in *calls.Request) rpc.Reply {
	if err := s.mirror.ready(ctx); err != nil {
		return calls.Refuse(err)
	}
	s.mirror.catchUp(ctx)
	own, now := []events.Task{}, time.Now()
	for _, r := range s.mirror.all() {
		if r.visibleTo(in.Caller, now) {
			task := r.task()
			task.Error = in.Caller.Failure(task.Error)
			own = append(own, task)
		}
	}
	slices.SortFunc(own, func(a, b events.Task) int {
		if order := b.Created.Compare(a.Created); order != 0 {
			return order
		}
		return strings.Compare(a.ID, b.ID)
	})
	reply, room := calls.Answer(own), in.Held().Arguments(ctx)
	if err := room.TryGrow(len(reply.Body)); err != nil {
		return calls.Refuse(err)
	}
	return reply
}
