package upstream

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// The bounds of the wait between two polls, and the wait if the server names none.
const (
	minPoll     = 50 * time.Millisecond
	defaultPoll = time.Second
	maxPoll     = 30 * time.Second
)

// follower polls one of a server's tasks until it ends.
type follower struct {
	tasks  *tasks
	task   *serverTask
	call   *Request
	modern bool

	// helpers ask the caller, or wait for a legacy result. One that fails calls giveUp.
	helpers sync.WaitGroup
	giveUp  context.CancelCauseFunc
	// asked has the modern task's questions that were put to the caller, by key.
	asked map[string]context.CancelFunc
	// fetched gets the answer to tasks/result, and is nil until that is sent.
	fetched chan fetched

	message string // the latest status message
	reports int    // how often one was passed on
	ended   bool   // the server says that the task is over
}

type fetched struct {
	result []byte
	err    *Error
}

func (f *follower) run(ctx context.Context, state gjson.Result) ([]byte, *Error) {
	ctx, f.giveUp = context.WithCancelCause(ctx)
	defer f.helpers.Wait()
	defer f.giveUp(nil)

	f.report(state)
	interval := f.interval(state, defaultPoll)
	// What a task is made with has neither its result nor its questions.
	if state.Get("status").Str != mcpwire.TaskWorking {
		f.task.wake()
	}
	for {
		if !sleep(ctx, minPoll) {
			return nil, givenUp(ctx)
		}
		select {
		case <-time.After(interval - minPoll):
		case <-f.task.news:
		case got := <-f.fetched:
			f.ended = got.err == nil || got.err.Server != nil
			return got.result, got.err
		case <-f.tasks.life.alive.Done():
			return nil, f.tasks.life.died(false)
		case <-ctx.Done():
			return nil, givenUp(ctx)
		}

		raw, err := f.send(ctx, mcpwire.MethodGetTask)
		if err != nil {
			return nil, lostTask(ctx, err)
		}
		state = rawjson.View(raw)
		f.report(state)
		switch status := state.Get("status").Str; status {
		case mcpwire.TaskCompleted, mcpwire.TaskFailed, mcpwire.TaskCancelled:
			f.ended = true
			return f.outcome(ctx, status, state)
		case mcpwire.TaskWorking, mcpwire.TaskInputRequired:
		default:
			return nil, errorf(events.CauseProtocol, "the server's task has the status %q, which is none of MCP's", f.tasks.secrets.Quote(status))
		}
		if f.modern {
			f.ask(ctx, state.Get("inputRequests"))
		} else if state.Get("status").Str == mcpwire.TaskInputRequired {
			f.fetch(ctx) // its questions come while tasks/result waits
		}
		interval = f.interval(state, interval)
		room := f.call.Held.Result(ctx)
		room.Shrink(len(raw))
	}
}

// interval returns the wait that the server asks for. It is short enough for each poll
// to keep the call from timing out.
func (f *follower) interval(state gjson.Result, last time.Duration) time.Duration {
	if ms := cmp.Or(state.Get("pollIntervalMs").Num, state.Get("pollInterval").Num); ms > 0 {
		last = time.Duration(min(ms, float64(maxPoll.Milliseconds())) * float64(time.Millisecond))
	}
	return max(min(last, f.tasks.limits().Call.Std()/3), minPoll)
}

// send sends a request about the task, and again after a failure that may pass. Those
// are no progress, so the call's clock ends the tries.
func (f *follower) send(ctx context.Context, method string, more ...rawjson.Member) ([]byte, *Error) {
	for wait := minPoll; ; wait = min(2*wait, maxPoll) {
		x := f.tasks.request(f.task, method, more...)
		x.room = f.call.Held.Result(ctx)
		got, err := f.try(ctx, x)
		switch {
		case err == nil:
			return got.json, nil
		case err.Cause == events.CauseSizeCap && !err.crowded:
			return nil, oversize(f.task.call.limit)
		case f.tasks.life.failure() != nil, err.rejected(), err.crowded, err.Cause == events.CauseAuth:
			return nil, err
		case !sleep(ctx, max(wait, err.RetryAfter)):
			return nil, givenUp(ctx)
		}
	}
}

func (f *follower) try(ctx context.Context, x *exchange) (outlined, *Error) {
	if x.method != mcpwire.MethodTaskResult { // which waits for the task
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, f.tasks.limits().Page.Std())
		defer cancel()
	}
	return f.tasks.health.request(ctx, x)
}

// report passes on that the task lives, and its message if that is new. A caller with no
// task of its own gets messages as progress, unless the server reports progress itself.
func (f *follower) report(state gjson.Result) {
	call, x := f.call, f.task.call
	if call.Clock != nil {
		call.Clock.Progress()
	}
	message := f.tasks.secrets.Quote(state.Get("statusMessage").Str)
	if f.reports > 0 && message == f.message {
		return
	}
	f.message = message
	f.reports++
	switch {
	case call.Task != nil:
		call.Task.Status(message)
	case message != "" && call.OnNotify != nil && (x.token != "" || call.Progress) && x.heard.Load() == 0:
		x.callbacks.notify(notification{mcpwire.NotifyProgress, []byte(rawjson.Object(
			rawjson.Set(mcpwire.MetaProgressToken, cmp.Or(x.token, strconv.FormatInt(x.id, 10))),
			rawjson.Set("progress", strconv.Itoa(f.reports)), rawjson.Set("message", rawjson.Quote(message)),
		))}, false)
	}
}

// fetch sends the legacy tasks/result, unless it has been.
func (f *follower) fetch(ctx context.Context) {
	if f.fetched != nil {
		return
	}
	f.fetched = make(chan fetched, 1)
	f.helpers.Go(func() {
		result, err := f.send(ctx, mcpwire.MethodTaskResult)
		if len(result) > f.task.call.limit {
			result, err = nil, oversize(f.task.call.limit)
		}
		f.fetched <- fetched{result, err}
	})
}

// outcome returns what the call comes to, once its task has ended.
func (f *follower) outcome(ctx context.Context, status string, state gjson.Result) ([]byte, *Error) {
	result, failure := state.Get("result"), state.Get("error")
	switch {
	case status == mcpwire.TaskCancelled:
		return nil, errorf(events.CauseProtocol, "the server cancelled its task: %s", cmp.Or(f.message, "it gave no reason"))
	case !f.modern:
		f.fetch(ctx)
		got := <-f.fetched
		return got.result, got.err
	case failure.IsObject() && !result.IsObject():
		return nil, serverError([]byte(failure.Raw), f.tasks.secrets)
	case len(result.Raw) > f.task.call.limit:
		return nil, oversize(f.task.call.limit)
	case result.IsObject():
		return rawjson.Bytes(result.Raw), nil
	}
	return nil, errorf(events.CauseProtocol, "the server's task is %s, with no result: %s", status, cmp.Or(f.message, "it gave no reason"))
}

// lostTask words a poll's failure. An error of the server's is about the poll, and must
// not pass for the call's.
func lostTask(ctx context.Context, err *Error) *Error {
	if ctx.Err() != nil {
		return givenUp(ctx)
	}
	if err.Cause == events.CauseSizeCap {
		return err
	}
	err = err.during("the server made a task of the call, which could not be followed")
	err.Server = nil
	return err
}

// givenUp returns why ctx ended: a helper failed, or the caller left.
func givenUp(ctx context.Context) *Error {
	if err, ok := errors.AsType[*Error](context.Cause(ctx)); ok {
		return err
	}
	return interrupted(ctx, false)
}
